import pytest
from deepsky.model_runtime.errors import ImageReadError, prefix_errors


@pytest.mark.parametrize(
    ("inner_path", "expected"),
    [
        (None, "a/b.jpg: cause"),
        ("a/b.jpg", "a/b.jpg: cause"),
        ("b.jpg", "a/b.jpg: cause"),
        ("new\nline.exr", "a/b.jpg: new\\nline.exr: cause"),
    ],
)
def test_prefix_names_each_file_once_and_keeps_the_class(inner_path, expected):
    with pytest.raises(ImageReadError) as error_info, prefix_errors("a/b.jpg", replaces="b.jpg"):
        raise ImageReadError("cause", inner_path)
    assert str(error_info.value) == expected
    assert error_info.value.path == "a/b.jpg"

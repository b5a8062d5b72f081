import shutil

import pytest
from deepsky.training.evaluation.__main__ import main
from deepsky.training.evaluation.report_writer import write_table


def test_table_is_replaced_and_surrounding_text_is_kept(tmp_path):
    page_path = tmp_path / "page.md"
    page_path.write_text("Before\n<!-- fit (a) -->\nold\n<!-- fit (a) -->\nAfter\n")
    write_table(page_path, "fit (a)", [{"Name": r"\1"}])
    assert page_path.read_text() == "Before\n<!-- fit (a) -->\n| Name |\n| --- |\n| \\1 |\n<!-- fit (a) -->\nAfter\n"


def test_new_models_recompute_estimates_and_reuse_truth(tmp_path, hdris, monkeypatch, pytestconfig):
    def list_cached_files(name):
        return {(path, path.stat().st_mtime_ns) for path in (tmp_path / "work" / name).rglob("*.pickle")}

    (tmp_path / "val").mkdir()
    shutil.copy(hdris / "sunrise.exr", tmp_path / "val")
    arguments = ["shots", str(tmp_path), f"--work={tmp_path / 'work'}", f"--docs={tmp_path}"]
    main(arguments)
    truth = list_cached_files("truth")
    estimates = list_cached_files("estimates")
    assert (len(truth), len(estimates)) == (1, 1)
    assert "| Seven |" in (tmp_path / "shots.md").read_text("utf-8")
    main(arguments)
    assert list_cached_files("estimates") == estimates
    (tmp_path / "models").mkdir()
    shutil.copy(pytestconfig.rootpath / "assets" / "sky_decoder.onnx", tmp_path / "models" / "lift.onnx")
    monkeypatch.setenv("DEEPSKY_MODELS", str(tmp_path / "models"))
    main(arguments)
    assert list_cached_files("truth") == truth
    assert len(list_cached_files("estimates")) == 2


def test_missing_validation_split_is_a_one_line_error(tmp_path, hdris):
    with pytest.raises(SystemExit, match="validation split contains no"):
        main(["shots", str(hdris), f"--work={tmp_path}", f"--docs={tmp_path}"])

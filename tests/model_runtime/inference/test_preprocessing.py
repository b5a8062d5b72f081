import pytest
from deepsky import Camera
from deepsky.model_runtime.inference.preprocessing import decode_camera, encode_camera
from hypothesis import given
from hypothesis import strategies as st


@given(st.floats(0.3, 2), st.floats(-1, 1), st.floats(-0.5, 0.5), st.floats(0.5, 2.4))
def test_camera_code_round_trips(fov, pitch, roll, aspect):
    actual = decode_camera(encode_camera(Camera(fov, pitch, roll), aspect), aspect)
    assert (actual.fov, actual.pitch, actual.roll) == pytest.approx((fov, pitch, roll), abs=1e-5)

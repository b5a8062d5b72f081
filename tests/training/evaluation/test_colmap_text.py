import numpy as np
import pytest
from deepsky.model_runtime.geometry.camera import Camera, Viewpoint
from deepsky.model_runtime.multiview import colmap
from deepsky.training.evaluation.colmap_text import write_text_model
from PIL import Image


@pytest.mark.parametrize("radial_distortion", [0.0, -0.05])
def test_written_model_reads_back(tmp_path, radial_distortion):
    expected = Viewpoint(Camera(1.1, -0.1, 0.05), 1.5, np.array([1, -8, 1.6]), 0.1, 0.0)
    points = np.random.default_rng(0).uniform(-1, 1, (20, 3))
    Image.new("RGB", (150, 100)).save(tmp_path / "a.jpg")
    write_text_model(tmp_path, {"a.jpg": expected}, (150, 100), points, [np.arange(0, 20, 2)], radial_distortion)
    model = colmap.read_model(tmp_path, tmp_path)
    (photo,) = model.photos
    positions = model.points[photo.point_indices]
    assert positions == pytest.approx(points[::2])
    assert photo.viewpoint.pose == pytest.approx(expected.pose, abs=1e-6)
    assert photo.viewpoint.project_points(positions) == pytest.approx(photo.get_undistorted_points(), abs=1e-3)

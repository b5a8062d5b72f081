import bpy
import numpy as np
import pytest
from deepsky.deepsky_blender.plate.camera_conversion import get_heading
from deepsky.model_runtime.reconstruction import main_direction, scene_geometry
from fixtures.blender_scenes import get_lamp_direction, project_to_plate
from fixtures.box_scenes import WALL, BoxScene

TRUE_HEADING = 0.4


@pytest.fixture
def factory_scene(scene, monkeypatch):
    """Blender's factory scene. Every plate shows a wall along the x axis, from `TRUE_HEADING`."""

    def predict_maps(_image, camera):
        return BoxScene((WALL,), camera, heading=TRUE_HEADING).predict_maps()

    monkeypatch.setattr(scene_geometry, "predict_dense_maps", predict_maps)
    monkeypatch.setattr(main_direction, "compute_edge_heading", lambda *_: None)
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    return bpy.context.scene


def get_relative_sun_azimuth(scene):
    x, y, _ = get_lamp_direction(scene)
    return np.angle(np.exp(1j * (np.arctan2(x, y) - get_heading(scene.camera))))


@pytest.mark.parametrize("has_camera", [True, False])
def test_matched_camera_orbits_to_walls_and_user_camera_stays(factory_scene, small_plate_path, has_camera):
    scene = factory_scene
    if not has_camera:
        bpy.data.objects.remove(scene.camera)
    bpy.ops.deepsky.choose_plate(filepath=str(small_plate_path))
    user_camera = scene.camera
    expected_pose = user_camera.matrix_basis.copy()
    bpy.ops.deepsky.estimate_lighting()
    expected_azimuth = get_relative_sun_azimuth(scene)
    for operator in (bpy.ops.deepsky.setup_composite, bpy.ops.deepsky.estimate_lighting) * 2:
        operator()
        assert get_heading(scene.camera) == pytest.approx(TRUE_HEADING, abs=0.1)
        assert get_relative_sun_azimuth(scene) == pytest.approx(expected_azimuth, abs=1e-4)
        assert project_to_plate(scene, (0, 0, 1.6))[0] == pytest.approx(0.5, abs=0.03)
    bpy.ops.deepsky.remove_lighting()
    assert scene.camera == user_camera and user_camera.matrix_basis == expected_pose
    bpy.ops.deepsky.estimate_lighting()
    assert get_relative_sun_azimuth(scene) == pytest.approx(expected_azimuth, abs=1e-4)


@pytest.mark.parametrize("posed_name", ["Camera", "Cube"])
def test_posed_camera_or_object_keeps_the_heading(factory_scene, small_plate_path, posed_name):
    bpy.data.objects[posed_name].location.x += 1
    expected = get_heading(factory_scene.camera)
    bpy.ops.deepsky.choose_plate(filepath=str(small_plate_path))
    bpy.ops.deepsky.setup_composite()
    assert get_heading(factory_scene.camera) == pytest.approx(expected, abs=1e-5)

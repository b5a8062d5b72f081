import bpy
import pytest
from deepsky.deepsky_blender.plate.camera_conversion import apply_viewpoint, get_plate_viewpoint
from deepsky.model_runtime.geometry.equirectangular import angles_to_direction
from fixtures.blender_scenes import PHOTO_NAMES, count_datablocks, get_lamp_direction
from mathutils import Matrix


@pytest.fixture
def imported_scene(scene, colmap_site):
    """A photogrammetry importer's result: one camera for each photo, in the photo's stored orientation."""
    bpy.data.objects.remove(scene.camera)
    for name in PHOTO_NAMES[1:]:
        camera_object = bpy.data.objects.new(name, bpy.data.cameras.new(name))
        scene.collection.objects.link(camera_object)
        quarter_turns = 1 if name == "côté.jpg" else 0
        apply_viewpoint(camera_object, colmap_site.viewpoints[name].rotate_quarter_turns(quarter_turns))
        camera_object.data.background_images.new().image = bpy.data.images.load(str(colmap_site.photo_directory / name))
    return scene


def test_estimate_all_keeps_level_scene_and_skips_missing_photo(imported_scene, colmap_site):
    bpy.data.objects["d 2.png"].data.background_images[0].image.filepath = "//missing.png"
    initial_counts = count_datablocks()
    bpy.ops.deepsky.estimate_all()
    settings = imported_scene.deepsky
    assert [photo.name for photo in settings.photos] == ["c.png", "côté.jpg"]
    assert "Level" not in imported_scene.objects
    for index, photo in enumerate(settings.photos):
        settings.photo = index
        world_azimuth = colmap_site.viewpoints[photo.name].heading + settings.sun_azimuth
        expected = angles_to_direction(world_azimuth, settings.sun_elevation)
        assert get_lamp_direction(imported_scene) == pytest.approx(expected, abs=1e-3)
    bpy.ops.deepsky.setup_composite()
    bpy.ops.deepsky.remove_lighting()
    assert count_datablocks() == initial_counts
    assert (imported_scene.camera.name, imported_scene.world.name) == ("côté.jpg", "Mine")


def test_estimate_all_levels_rotated_scene(imported_scene):
    camera_objects = list(imported_scene.objects)
    for camera_object in camera_objects:
        camera_object.matrix_world = Matrix.Rotation(2, 4, (1, 1, 0)) @ camera_object.matrix_world
    expected_transforms = [camera_object.matrix_basis.copy() for camera_object in camera_objects]
    bpy.ops.deepsky.estimate_all()
    viewpoint = get_plate_viewpoint(imported_scene)
    assert (viewpoint.camera.pitch, viewpoint.camera.roll) == pytest.approx((-0.12, 0.02), abs=0.12)
    assert viewpoint.eye_height == pytest.approx(1.6, abs=0.3)
    assert [camera_object.matrix_basis for camera_object in camera_objects] == expected_transforms


def test_estimating_with_another_camera_preserves_active_photo(imported_scene):
    bpy.ops.deepsky.estimate_all()
    settings = imported_scene.deepsky
    settings.warmth = 0.5
    imported_scene.camera = bpy.data.objects["d 2.png"]
    bpy.ops.deepsky.estimate_lighting()
    assert (settings.photo, settings.warmth) == (1, 0)
    settings.photo = 0
    assert settings.warmth == 0.5

import bpy
import numpy as np
import pytest
from deepsky import Edits
from deepsky.deepsky_blender.data.scene_state import deserialize_edits, get_edits, serialize_edits
from deepsky.deepsky_blender.workflows.shadow_tip import find_shadow_tip
from fixtures.blender_scenes import (
    PLATE_SIZE,
    get_lamp_direction,
    get_lamp_energy,
    get_lighting,
    set_up_sunny_composite,
)
from PIL import Image


def test_keep_exposure_is_on_only_for_new_estimates(scene):
    assert not scene.deepsky.keep_exposure
    assert deserialize_edits('{"sun_elevation": 0.5}') == Edits(sun_elevation=0.5)
    bpy.ops.deepsky.estimate_lighting()
    assert scene.deepsky.keep_exposure
    assert deserialize_edits(serialize_edits(get_edits(scene))) == get_edits(scene)


def test_keep_exposure_holds_ground_irradiance(sunny_scene):
    expected = get_lighting(sunny_scene).irradiance()
    sunny_scene.deepsky.sun_elevation = 0.25
    assert get_lighting(sunny_scene).irradiance() == pytest.approx(expected, rel=0.01)
    kept_energy = get_lamp_energy(sunny_scene)
    sunny_scene.deepsky.keep_exposure = False
    assert (get_lamp_energy(sunny_scene) < 0.7 * kept_energy).all()


@pytest.mark.parametrize(("name", "min_ratio", "max_ratio"), [("make_overcast", 0.98, 1.02), ("make_shaded", 0.1, 0.4)])
def test_one_click_corrections_remove_sun(sunny_scene, name, min_ratio, max_ratio):
    irradiance = get_lighting(sunny_scene).irradiance()
    energy = get_lamp_energy(sunny_scene)
    sunny_scene.deepsky.sun_intensity = 2
    getattr(bpy.ops.deepsky, name)()
    assert min_ratio < get_lighting(sunny_scene).irradiance()[1] / irradiance[1] < max_ratio
    assert (get_lamp_energy(sunny_scene) < 0.02 * energy).all()
    assert sunny_scene.deepsky.sun_intensity == 1


def test_grey_point_sets_exposure_and_tint_under_edited_sun(scene, small_plate_path, read_pixels):
    with Image.open(small_plate_path) as image:
        image.paste((140, 120, 100), (0, 120, 60, PLATE_SIZE[1]))
        image.paste((255, 255, 255), (180, 120, *PLATE_SIZE))
        image.save(small_plate_path)
    set_up_sunny_composite(scene, small_plate_path)
    scene.deepsky.sun_intensity = 2
    scene.deepsky.exposure = 1
    bpy.ops.deepsky.match_grey_point(first=(0.1, 0.9), albedo=0.3)
    expected = read_pixels(small_plate_path)[150, 20]
    assert 0.3 * get_lighting(scene).irradiance() / np.pi == pytest.approx(expected, rel=0.02)
    with pytest.raises(RuntimeError, match="clipped"):
        bpy.ops.deepsky.match_grey_point(first=(0.9, 0.9))


def test_dragged_shadow_tip_aligns_lamp_with_object_top(sunny_scene):
    sunny_scene.deepsky.heading = 0.8
    bpy.ops.mesh.primitive_cube_add(size=2, location=(1, 2, 1))
    for tip in np.random.default_rng(0).uniform(-6, 6, (4, 3)) * (1, 1, 0):
        bpy.ops.deepsky.drag_sun(tip=tip)
        offset = (1, 2, 2) - tip
        assert get_lamp_direction(sunny_scene) == pytest.approx(offset / np.linalg.norm(offset), abs=0.01)
        assert find_shadow_tip(sunny_scene, bpy.context.object)[:] == pytest.approx(tip, abs=1e-3)
    bpy.context.object.location.z = -5
    bpy.context.view_layer.update()
    with pytest.raises(RuntimeError, match="not above the ground"):
        bpy.ops.deepsky.drag_sun(tip=(0, 0, 0))

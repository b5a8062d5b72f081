"""The proxy of a sign in front of a wall. The network's maps are replaced by blurred true ones."""

import bpy
import numpy as np
import pytest
from deepsky.deepsky_blender.builders.occlusion_matte import find_matte
from deepsky.deepsky_blender.builders.shade_mask import is_painted
from deepsky.deepsky_blender.collection.proxy_sequences import assign_proxy_sequences, write_proxy_files
from deepsky.deepsky_blender.plate.plate_reader import get_plate
from deepsky.model_runtime.imaging.image_io import write_image
from deepsky.model_runtime.reconstruction import scene_geometry
from fixtures.blender_scenes import (
    apply_clear_sun,
    assign_material,
    count_datablocks,
    fill_shade_mask,
    project_to_plate,
    sample_colour,
    to_8_bit,
)
from fixtures.box_scenes import SIGN, WALL, BoxScene
from PIL import Image

STEP = ((0.7, 2.6, -1), (1.8, 3.8, -0.7))
BOXES = BoxScene((SIGN, WALL, STEP))
ROW_COUNT = 120
EYE_HEIGHT = 1.6


def to_world(x, y, z):
    return np.array([x, y, z + 1]) * EYE_HEIGHT + (0, -6, 0)


@pytest.fixture
def box_scene(scene, tmp_path, monkeypatch):
    monkeypatch.setattr(scene_geometry, "predict_dense_maps", lambda *_: BOXES.predict_maps())
    Image.fromarray(to_8_bit(BOXES.trace_image(4 * ROW_COUNT).pixels).astype(np.uint8)).save(tmp_path / "boxes.png")
    bpy.ops.deepsky.choose_plate(filepath=str(tmp_path / "boxes.png"))
    bpy.ops.deepsky.estimate_lighting()
    apply_clear_sun(scene, azimuth=2.6, elevation=0.5)
    scene.deepsky.eye_height = EYE_HEIGHT
    scene.deepsky.use_finish = False
    bpy.ops.deepsky.setup_composite()
    fill_shade_mask(scene, 0)
    scene.render.resolution_percentage = 25
    scene.cycles.samples = 8
    return scene


def add_slab(depth):
    """Add an emissive slab that spans the sign, `depth` eye heights from the camera."""
    bpy.ops.mesh.primitive_cube_add(size=EYE_HEIGHT, location=to_world(-0.6, depth, -0.2))
    bpy.context.object.scale = (2, 0.02, 1.6)
    assign_material({"Emission Color": (1, 0, 1, 1), "Emission Strength": 1, "Base Color": (0, 0, 0, 1)})
    return bpy.context.object


def find_slab(pixels):
    return pixels[..., 2] - pixels[..., 1] > 0.55


def get_sign_point(scene):
    return project_to_plate(scene, to_world(*np.mean(SIGN, 0)))


def test_sign_hides_slab_along_its_outline(box_scene, render_scene, render_without_addon):
    add_slab(4)
    actual = find_slab(render_scene())
    assert (find_slab(render_without_addon([1])[0]) == actual).all()
    box_scene.deepsky.use_geometry = False
    unoccluded = find_slab(render_scene())
    hidden = unoccluded & ~actual
    expected = unoccluded & (BOXES.trace_image(ROW_COUNT).depth < 4)
    assert (hidden & expected).sum() / (hidden | expected).sum() > 0.93


def test_slab_in_front_is_whole_and_empty_scene_returns_plate(box_scene, render_scene):
    actual = render_scene()
    box_scene.deepsky.use_geometry = False
    assert np.array_equal(to_8_bit(actual), to_8_bit(render_scene()))
    add_slab(2.55)
    expected = find_slab(render_scene())
    box_scene.deepsky.use_geometry = True
    assert (find_slab(render_scene()) != expected).sum() < 0.003 * expected.sum()


def test_shadow_climbs_wall(box_scene, render_scene):
    centre = to_world(2.5, 6.6, 0.6)
    bpy.ops.mesh.primitive_uv_sphere_add(radius=0.7, location=centre)
    bpy.context.object.visible_camera = False
    sun_direction = np.array([np.sin(2.6) * np.cos(0.5), np.cos(2.6) * np.cos(0.5), np.sin(0.5)])
    shadow_point = project_to_plate(box_scene, centre + sun_direction / sun_direction[1] * 1.4 * EYE_HEIGHT)
    shadowed = sample_colour(render_scene(), shadow_point)
    box_scene.deepsky.use_geometry = False
    assert (shadowed < 0.6 * sample_colour(render_scene(), shadow_point)).all()


def test_proxy_follows_eye_height_and_is_removed(box_scene):
    proxy = box_scene.deepsky.proxy
    before = project_to_plate(box_scene, proxy.matrix_world @ proxy.data.vertices[50].co)
    counts = count_datablocks()
    box_scene.deepsky.eye_height = 5
    bpy.context.view_layer.update()
    assert project_to_plate(box_scene, proxy.matrix_world @ proxy.data.vertices[50].co) == pytest.approx(
        before, abs=1e-4
    )
    assert proxy.scale.x == pytest.approx(5)
    bpy.ops.deepsky.setup_composite()
    assert count_datablocks()["meshes"] == counts["meshes"]
    bpy.ops.deepsky.remove_lighting()
    assert not bpy.data.meshes
    assert not bpy.data.materials


@pytest.mark.parametrize(
    ("clicked", "expected"),
    [
        ((1.2, 3.1, -0.7), (1.2, 3.1, -0.7)),
        ((0.3, 2.4, -1), (0.3, 2.4, -1)),
        ((-0.5, 3, -0.75), (-0.667, 4, -1)),
        ((2, 8, 0.5), (2, 7.75, -1)),
    ],
    ids=["step", "ground", "behind sign", "foot of wall"],
)
def test_object_lands_on_clicked_surface(box_scene, clicked, expected):
    bpy.ops.mesh.primitive_cube_add(size=0.2)
    bpy.ops.deepsky.place_object(first=project_to_plate(box_scene, to_world(*clicked)))
    actual = np.array(bpy.context.object.location) - (0, 0, 0.1)
    assert actual[2] == pytest.approx(to_world(*expected)[2], abs=0.12)
    assert actual[:2] == pytest.approx(to_world(*expected)[:2], abs=0.14 * expected[1])


def test_moved_region_overrides_depth_and_survives_saving(box_scene, render_scene, tmp_path):
    slab = add_slab(2)
    sign_point = get_sign_point(box_scene)
    is_sign = BOXES.trace_image(ROW_COUNT).box_index == 0
    bpy.ops.deepsky.move_region(first=sign_point, side="FRONT")
    assert find_slab(render_scene())[is_sign].mean() < 0.1
    slab.location = to_world(-0.6, 4, -0.2)
    bpy.ops.deepsky.move_region(first=sign_point, side="BEHIND")
    actual = find_slab(render_scene())
    assert actual[:65][is_sign[:65]].all()

    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "saved.blend"))
    bpy.ops.deepsky.setup_composite()
    assert (find_slab(render_scene()) == actual).mean() > 0.999

    matte = find_matte(get_plate(bpy.context.scene))
    matte.pixels.foreach_set(np.ones(len(matte.pixels), np.float32))
    matte.update()
    assert not find_slab(render_scene()).any()
    bpy.ops.deepsky.remove_lighting()
    assert is_painted(matte)


def test_click_on_open_ground_creates_no_matte(box_scene):
    with pytest.raises(RuntimeError, match="No object was found"):
        bpy.ops.deepsky.move_region(first=(0.55, 0.95))
    assert find_matte(get_plate(box_scene)) is None


def test_proxy_loads_from_sequence(box_scene, render_scene, tmp_path):
    add_slab(4)
    expected = find_slab(render_scene())
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
    (path, _) = write_proxy_files(box_scene, tmp_path / "côté {0}", 2)
    assign_proxy_sequences(box_scene, path.parent.relative_to(tmp_path))
    box_scene.frame_set(2)
    assert (find_slab(render_scene()) == expected).mean() > 0.999


def measure_white_ground(scene, render_scene, x, y):
    bpy.ops.mesh.primitive_plane_add(size=1.5, location=to_world(x, y, -0.98))
    assign_material({"Base Color": (0.5, 0.5, 0.5, 1)})
    colour = sample_colour(render_scene(), project_to_plate(scene, bpy.context.object.location))
    bpy.data.objects.remove(bpy.context.object)
    return colour


def test_mirror_shows_sign_at_its_position(box_scene, render_scene):
    # The mirror faces -x. From its centre, the reflected ray meets the sign, and would otherwise reach the ground.
    centre = to_world(0.4, 1.5, -0.25)
    bpy.ops.mesh.primitive_plane_add(size=1, location=centre, rotation=(0, np.pi / 2, 0))
    bpy.context.object.rotation_euler.z = 0.14
    assign_material({"Base Color": (1, 1, 1, 1), "Metallic": 1, "Roughness": 0})
    image_point = project_to_plate(box_scene, centre)
    assert sample_colour(render_scene(), image_point) == pytest.approx((0.6, 0.1, 0.05), abs=0.05)
    box_scene.deepsky.use_geometry = False
    # The ground's brightness there depends on the estimate, but it is never the sign's saturated red.
    red, green, _ = sample_colour(render_scene(), image_point)
    assert red < 2 * green


def test_reflections_keep_ground_light(box_scene, render_scene, hdris):
    box_scene.cycles.samples = 32
    with_proxy = measure_white_ground(box_scene, render_scene, -1, 2.4)
    box_scene.deepsky.use_geometry = False
    expected = measure_white_ground(box_scene, render_scene, -1, 2.4)
    assert with_proxy == pytest.approx(expected, rel=0.1)
    box_scene.deepsky.reflection_image = bpy.data.images.load(str(hdris / "city.exr"))
    assert measure_white_ground(box_scene, render_scene, -1, 2.4) == pytest.approx(expected, rel=0.03)


def test_chosen_hdri_is_reflected(box_scene, render_scene, tmp_path):
    panorama = np.ones((64, 128, 3), np.float32)
    panorama[24:32] = (0, 4, 0)
    write_image(tmp_path / "green.exr", panorama)
    box_scene.deepsky.reflection_image = bpy.data.images.load(str(tmp_path / "green.exr"))
    centre = to_world(0, 2, 0.3)
    bpy.ops.mesh.primitive_plane_add(size=1, location=centre, rotation=(np.pi / 2, 0, 0))
    assign_material({"Base Color": (1, 1, 1, 1), "Metallic": 1, "Roughness": 0})
    red, green, _ = sample_colour(render_scene(), project_to_plate(box_scene, centre))
    assert green > 10 * red


def test_near_wall_tints_object(box_scene, render_scene):
    box_scene.cycles.samples = 32
    box_scene.deepsky.sun_intensity = 0
    centre = to_world(-0.85, 2.8, -0.4)
    bpy.ops.mesh.primitive_plane_add(size=0.7, location=centre, rotation=(0, np.pi / 2, 0))
    assign_material({"Base Color": (0.5, 0.5, 0.5, 1)})
    image_point = project_to_plate(box_scene, centre)
    tinted = sample_colour(render_scene(), image_point)
    box_scene.deepsky.use_geometry = False
    plain = sample_colour(render_scene(), image_point)
    assert tinted[0] / tinted[2] > 1.2 * plain[0] / plain[2]


def test_bounding_boxes_lie_beyond_clip_range(box_scene):
    depsgraph = bpy.context.evaluated_depsgraph_get()
    for mesh_object in (box_scene.deepsky.proxy, box_scene.deepsky.occluder):
        corners = np.array(mesh_object.evaluated_get(depsgraph).bound_box)
        assert np.abs(corners).min() * EYE_HEIGHT > box_scene.camera.data.clip_end

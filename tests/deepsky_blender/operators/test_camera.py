import bpy
import numpy as np
import pytest
from deepsky import Camera
from deepsky.deepsky_blender.plate.camera_conversion import get_plate_viewpoint
from deepsky.model_runtime.geometry.camera import Viewpoint
from fixtures.blender_scenes import assign_material, get_lamp_direction, project_to_plate, to_8_bit
from mathutils import Vector
from PIL import Image

EDGE_COLOURS = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0)])


def test_set_horizon_moves_vanishing_point(composite_scene):
    bpy.ops.deepsky.set_horizon(first=(0.1, 0.3), second=(0.9, 0.34))
    assert project_to_plate(composite_scene, (0, 1e6, 0))[1] == pytest.approx(0.32, abs=2e-3)


def test_set_scale_gives_ground_segment_its_length(composite_scene):
    bpy.ops.deepsky.set_scale(first=(0.2, 0.9), second=(0.7, 0.8), length=5)
    start, end = get_plate_viewpoint(composite_scene).unproject_to_ground([(0.2, 0.9), (0.7, 0.8)])
    assert np.linalg.norm(end - start) == pytest.approx(5, rel=1e-4)


def test_focal_length_keeps_horizon_sun_and_placed_object_in_image(composite_scene):
    scene = composite_scene
    bpy.ops.mesh.primitive_cube_add(size=1)
    cube = bpy.context.object
    bpy.ops.deepsky.place_object(first=(0.4, 0.8))
    scene.deepsky.sun_azimuth = 0.3

    def project_references():
        points = ((0, 1e6, 0), 1e6 * get_lamp_direction(scene), np.subtract(cube.location, (0, 0, 0.5)))
        return np.array([project_to_plate(scene, point) for point in points])

    horizon, *expected = project_references()
    bpy.ops.deepsky.set_focal_length(focal_length=50)
    assert scene.camera.data.lens == pytest.approx(50)
    assert project_references()[0, 1] == pytest.approx(horizon[1], abs=1e-3)
    assert project_references()[1:] == pytest.approx(np.array(expected), abs=0.02)


def test_known_height_sets_eye_height(composite_scene):
    foot, top = (project_to_plate(composite_scene, (0.5, 2, height)) for height in (0, 1))
    eye_height = composite_scene.deepsky.eye_height
    bpy.ops.deepsky.set_known_height(first=foot, second=top, height=2)
    assert composite_scene.camera.location.z == pytest.approx(2 * eye_height, rel=1e-3)


def project_edges(viewpoint, axes):
    directions = dict(zip("XYZ", np.eye(3), strict=True))
    starts = np.array([(2.0, 7, 0), (4, 9, 2.5)])
    edges = [(start, start + directions[axis]) for axis in axes for start in starts]
    return viewpoint.project_points(np.array(edges)).ravel()


@pytest.mark.parametrize("axes", ["YX", "YZ"])
def test_vanishing_lines_recover_known_camera(composite_scene, axes):
    expected = Viewpoint(Camera(0.9, -0.15, 0.03), 1.5, np.array([0, 0, 1.6]), 0.4, 0)
    bpy.ops.deepsky.match_vanishing_lines(axes=axes, lines=project_edges(expected, axes))
    assert composite_scene.camera.data.angle_x == pytest.approx(0.9, abs=np.radians(0.05))
    assert np.array(composite_scene.camera.matrix_world)[:3, :3] == pytest.approx(expected.pose[:3, :3], abs=1e-3)


def add_emissive_edge(centre, axis, colour):
    bpy.ops.mesh.primitive_cylinder_add(radius=0.025, depth=2, location=centre)
    bpy.context.object.rotation_euler = Vector(np.eye(3)["XYZ".index(axis)]).to_track_quat("Z").to_euler()
    assign_material({"Emission Color": (*colour, 1), "Emission Strength": 1, "Base Color": (0, 0, 0, 1)})


def fit_image_line(pixels, colour):
    """Return two image points on the principal axis of the pixels that have this hue."""
    is_edge = ((pixels > 0.01) == colour).all(-1)
    weights = pixels[is_edge].max(-1)
    points = np.argwhere(is_edge)[:, ::-1] + 0.5
    variances, directions = np.linalg.eigh(np.cov(points.T, aweights=weights))
    offset = np.sqrt(variances[-1]) * directions[:, -1]
    return (np.average(points, 0, weights) + [offset, -offset]) / pixels.shape[1::-1]


@pytest.mark.parametrize(
    ("axes", "size", "fov_deg", "rotation_deg", "distance"),
    [
        ("YX", (480, 270), 90, (62, 0, -35), 5.5),
        ("YX", (480, 320), 35, (70, 3, 50), 13),
        ("YZ", (270, 480), 50, (60, -4, 30), 8),
    ],
)
def test_lines_of_cycles_render_recover_its_camera(
    scene, render_scene, tmp_path, axes, size, fov_deg, rotation_deg, distance
):
    first_offsets = np.array([(1.4, 0, 0), (-1.4, 0, 0)])
    second_offsets = np.array([(0, 1.4, 0), (0, -1.4, 0)] if axes == "YX" else [(1, 1.8, 0), (-1, -1.8, 0)])
    for centre, axis, colour in zip([*first_offsets, *second_offsets], np.repeat([*axes], 2), EDGE_COLOURS):
        add_emissive_edge(centre, axis, colour)
    true_camera = scene.camera
    true_camera.rotation_euler = np.radians(rotation_deg)
    expected_rotation = np.array(true_camera.rotation_euler.to_matrix())
    true_camera.location = distance * expected_rotation[:, 2]
    true_camera.data.sensor_fit = "HORIZONTAL"
    true_camera.data.angle_x = np.radians(fov_deg)
    scene.world.use_nodes = True
    scene.world.node_tree.nodes["Background"].inputs["Strength"].default_value = 0
    scene.cycles.max_bounces = 0
    pixels = render_scene(size)
    Image.fromarray(to_8_bit(0.2 + 0.8 * pixels.clip(0, 1)).astype(np.uint8)).save(tmp_path / "edges.png")

    bpy.data.objects.remove(true_camera)
    bpy.ops.deepsky.choose_plate(filepath=str(tmp_path / "edges.png"))
    scene.deepsky.use_geometry = False
    bpy.ops.deepsky.setup_composite()
    lines = np.ravel([fit_image_line(pixels, colour) for colour in EDGE_COLOURS])
    bpy.ops.deepsky.match_vanishing_lines(axes=axes, lines=lines)
    print(f"Field of view: {np.degrees(scene.camera.data.angle_x):.2f}° for {fov_deg}°.")
    assert np.degrees(scene.camera.data.angle_x) == pytest.approx(fov_deg, abs=0.5)
    assert np.array(scene.camera.matrix_world)[:3, :3] == pytest.approx(expected_rotation, abs=0.01)


def test_vanishing_lines_keep_lens_in_one_point_perspective_and_reject_empty_lines(composite_scene):
    expected = Viewpoint(Camera(1.1), 1.5, np.array([0, 0, 1.6]), 0.3, 0)
    bpy.ops.deepsky.match_vanishing_lines(axes="YZ", lines=project_edges(expected, "YZ"))
    assert composite_scene.deepsky.heading == pytest.approx(0.3, abs=1e-3)
    with pytest.raises(RuntimeError, match="no length"):
        bpy.ops.deepsky.match_vanishing_lines()
    assert composite_scene.camera.data.angle_x == pytest.approx(1.1, abs=1e-4)

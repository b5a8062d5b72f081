import bpy
import numpy as np
import pytest
from deepsky.model_runtime.geometry.camera import get_pixel_centres
from deepsky.model_runtime.geometry.equirectangular import compute_irradiance, wrap_azimuth
from fixtures.blender_scenes import add_ground_view, apply_clear_sun, count_datablocks, get_lighting


def test_scene_lighting_matches_api(estimated_scene, estimate):
    expected = estimate.lighting()
    assert get_lighting(estimated_scene).to_map(64) == pytest.approx(expected.to_map(64), rel=2e-3)
    assert estimated_scene.deepsky.sun_azimuth == pytest.approx(estimate.azimuth)
    assert estimated_scene.deepsky.lamp.data.angle == pytest.approx(expected.sun.width)


@pytest.mark.parametrize("heading_deg", [0, 70, -135, 180])
def test_pole_shadow_matches_sun_direction(scene, render_scene, heading_deg):
    scene.camera.rotation_euler.z = -np.radians(heading_deg)
    bpy.ops.deepsky.estimate_lighting()
    apply_clear_sun(scene, azimuth=-1.9, elevation=0.8)
    add_ground_view(scene, 6)
    bpy.ops.mesh.primitive_cylinder_add(radius=0.06, depth=2, location=(0, 0, 1))
    green = render_scene((128, 128))[..., 1]
    ground_points = (get_pixel_centres(128, 128) - 0.5) * (6, -6)
    shadow_points = ground_points[(green < 0.7 * np.median(green)) & (np.linalg.norm(ground_points, axis=-1) > 0.3)]
    actual_azimuth = np.arctan2(*-shadow_points.mean(0))
    assert abs(np.degrees(wrap_azimuth(actual_azimuth + 1.9 - np.radians(heading_deg)))) < 2
    assert np.linalg.norm(shadow_points, axis=1).max() == pytest.approx(2 / np.tan(0.8), abs=0.2)


@pytest.mark.parametrize("edits", [{}, {"sun_intensity": 0}, {"sun_elevation": 0.1, "warmth": 0.5, "softness": 0.3}])
def test_white_plane_receives_map_irradiance_with_and_without_addon(
    sunny_scene, render_scene, render_without_addon, edits
):
    for name, value in edits.items():
        setattr(sunny_scene.deepsky, name, value)
    expected = compute_irradiance(get_lighting(sunny_scene).to_map(256)) / np.pi
    add_ground_view(sunny_scene)
    assert render_scene().mean((0, 1)) == pytest.approx(expected, rel=0.03)
    assert render_without_addon([1])[0].mean((0, 1)) == pytest.approx(expected, rel=0.03)


def test_slider_updates_do_not_grow_memory_or_file(estimated_scene, tmp_path):
    blend_path = tmp_path / "scene.blend"
    counts = []
    file_sizes = []
    for _ in range(2):
        for elevation in np.linspace(0.1, 1.4, 40):
            estimated_scene.deepsky.sun_elevation = elevation
        bpy.ops.wm.save_as_mainfile(filepath=str(blend_path), copy=True, compress=False)
        counts.append(count_datablocks())
        file_sizes.append(blend_path.stat().st_size)
    assert counts[0] == counts[1]
    assert file_sizes[1] == pytest.approx(file_sizes[0], abs=4000)
    bpy.ops.wm.open_mainfile(filepath=str(blend_path))
    assert count_datablocks()["images"] == 4
    bpy.context.scene.deepsky.sun_elevation = 0.5
    assert bpy.context.scene.deepsky.lamp.rotation_euler.x == pytest.approx(0.5 - np.pi / 2, abs=1e-3)

import bpy
import numpy as np
import pytest
from deepsky.deepsky_blender.data.scene_state import get_estimate
from deepsky.model_runtime.imaging.colour import LUMA
from fixtures.blender_scenes import (
    FRAME_COUNT,
    FRAME_GAINS,
    add_ground_view,
    apply_clear_sun,
    assign_material,
    get_lamp_energy,
    get_lighting,
)


def test_keyframed_sliders_render_without_addon(sunny_scene, render_without_addon):
    sunny_scene.frame_end = 9
    settings = sunny_scene.deepsky
    for frame, values in ((1, (0.0, 1.2, 2.0)), (9, (4.0, 0.1, 0.3))):
        for name, value in zip(("sun_azimuth", "sun_elevation", "sun_intensity"), values):
            setattr(settings, name, value)
            settings.keyframe_insert(name, frame=frame)
    add_ground_view(sunny_scene)
    frames = [1, 4, 9]
    for frame, pixels in zip(frames, render_without_addon(frames)):
        sunny_scene.frame_set(frame)
        assert pixels.mean((0, 1)) == pytest.approx(get_lighting(sunny_scene).irradiance() / np.pi, rel=0.03)
        assert settings.lamp.rotation_euler.z == pytest.approx(-settings.sun_azimuth, abs=1e-5)
    sunny_scene.animation_data_clear()
    sunny_scene.frame_set(2)
    assert settings.lamp.animation_data is None


def test_lamp_follows_exposure_drift_across_black_frame(movie_path, scene):
    bpy.ops.deepsky.choose_plate(filepath=str(movie_path))
    assert (scene.frame_end, scene.render.fps) == (FRAME_COUNT, 30)
    scene.deepsky.frames_sampled = 7
    bpy.ops.deepsky.estimate_lighting()
    for exposure in (0, 1):
        scene.deepsky.exposure = exposure
        energies = np.empty((FRAME_COUNT, 3))
        for index in range(FRAME_COUNT):
            scene.frame_set(index + 1)
            energies[index] = get_lamp_energy(scene)
        assert energies / energies[0] == pytest.approx(FRAME_GAINS, rel=0.04)
        assert energies[0] == pytest.approx(get_estimate(scene).lighting().sun.energy * 2**exposure, rel=1e-3)
        assert (np.diff(energies @ LUMA) < 0).all()


def test_drift_and_animated_grain_render_without_addon(sequence_paths, scene, render_without_addon):
    bpy.ops.deepsky.choose_plate(filepath=str(sequence_paths[0]), is_sequence=True)
    scene.deepsky.frames_sampled = 3
    scene.cycles.samples = 4
    bpy.ops.deepsky.estimate_lighting()
    apply_clear_sun(scene)
    bpy.ops.deepsky.setup_composite()
    scene.render.use_motion_blur = True
    bpy.ops.mesh.primitive_uv_sphere_add(radius=1.2, location=(0, -1, 1.2))
    assign_material({"Base Color": (0.15, 0.15, 0.15, 1)})
    grain_inputs = scene.deepsky.compositor.nodes["Grain"].inputs
    grain_inputs[1].default_value = 0.4
    grain_inputs[2].default_value = -0.2
    first, last = (pixels[55:85, 105:135] for pixels in render_without_addon([1, FRAME_COUNT]))
    assert last.mean((0, 1)) / first.mean((0, 1)) == pytest.approx(FRAME_GAINS[-1], rel=0.12)
    assert np.corrcoef(np.diff(first[..., 1]).ravel(), np.diff(last[..., 1]).ravel())[0, 1] < 0.5

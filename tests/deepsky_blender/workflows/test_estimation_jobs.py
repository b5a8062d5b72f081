import bpy
import deepsky
import numpy as np
import pytest
from deepsky.deepsky_blender.plate.footage import get_sampled_frames
from deepsky.model_runtime.geometry.equirectangular import compute_angular_distance, compute_irradiance
from fixtures.blender_scenes import (
    PANNING_CAMERA,
    PANNING_HEADINGS,
    add_ground_view,
    count_datablocks,
    get_lamp_direction,
    get_lamp_energy,
)


@pytest.mark.parametrize(
    ("missing", "message"), [("camera", "no camera"), ("plate", "no background"), ("file", r"missing\.jpg")]
)
@pytest.mark.parametrize("operator", ["estimate_lighting", "setup_composite"])
def test_missing_input_reports_error_and_preserves_scene(scene, missing, message, operator):
    if missing == "camera":
        scene.camera = None
    elif missing == "plate":
        scene.camera.data.background_images.clear()
    else:
        image = scene.camera.data.background_images[0].image
        image.name = "missing.jpg"
        image.filepath = "//missing.jpg"
    initial_counts = count_datablocks()
    with pytest.raises(RuntimeError, match=message):
        getattr(bpy.ops.deepsky, operator)()
    assert (count_datablocks(), scene.world.name) == (initial_counts, "Mine")


def test_tracked_shot_matches_api_and_has_constant_lighting(panning_scene, tmp_path):
    assert panning_scene.deepsky.use_scene_camera
    frames = get_sampled_frames(panning_scene)
    assert frames == list(range(1, 8))
    plates = [deepsky.load_plate(tmp_path / f"pan{frame}.png") for frame in frames]
    expected = deepsky.estimate_shot(plates, [PANNING_CAMERA] * len(frames), PANNING_HEADINGS)[0]
    panning_scene.frame_set(4)
    bpy.ops.deepsky.estimate_lighting()
    energies = []
    for frame in (1, 7):
        panning_scene.frame_set(frame)
        energies.append(get_lamp_energy(panning_scene))
        assert compute_angular_distance(get_lamp_direction(panning_scene), expected.lighting().sun.direction) < 0.05
    assert energies[1] == pytest.approx(energies[0], rel=0.05)


def test_fit_hdri_preserves_irradiance(scene, hdris, render_scene, read_pixels):
    bpy.ops.deepsky.fit_hdri(filepath=str(hdris / "sunrise.exr"))
    add_ground_view(scene)
    expected = compute_irradiance(read_pixels(hdris / "sunrise.exr")) / np.pi
    assert render_scene().mean((0, 1)) == pytest.approx(expected, rel=0.03)

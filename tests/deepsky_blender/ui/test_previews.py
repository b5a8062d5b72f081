import bpy
import numpy as np
import pytest
from deepsky.deepsky_blender.data.addon_state import STATE
from deepsky.deepsky_blender.data.collection_properties import THUMBNAIL_ROWS
from deepsky.deepsky_blender.data.scene_state import get_estimate
from deepsky.deepsky_blender.ui.previews import get_summary, get_thumbnail_icon
from deepsky.model_runtime.lighting.visualization import render_compass_preview, render_sky_preview
from fixtures.blender_scenes import get_lighting


def read_icon(icon):
    """Return a preview's RGBA pixels, top row first."""
    width, height = icon.image_size
    return np.reshape(icon.image_pixels_float[:], (height, width, 4))[::-1]


def test_summary_reports_estimate(estimated_scene, estimate):
    summary = get_summary(estimated_scene)
    assert summary.uncertainty_deg == pytest.approx(np.degrees(estimate.uncertainty))
    assert summary.sun_share == pytest.approx(estimate.lighting().sun_share(), abs=1e-3)


def test_sky_and_compass_icons_follow_sliders(sunny_scene):
    for azimuth in (-1.5, 1.5):
        sunny_scene.deepsky.sun_azimuth = azimuth
        get_summary(sunny_scene)
        lighting = get_lighting(sunny_scene)
        sky = read_icon(STATE.summary_icons["sky"])
        sky = sky[sky[:, 0, 3] > 0, :, :3]
        assert np.abs(sky - render_sky_preview(lighting, len(sky))).max() < 0.01
        distribution = get_estimate(sunny_scene).sun_distribution
        icon = read_icon(STATE.summary_icons["compass"])
        compass = render_compass_preview(distribution, azimuth, lighting.sun.elevation, len(icon))
        assert np.abs(icon - compass * compass[..., 3:]).max() < 0.01


def test_photo_thumbnail_shows_edited_sky_after_reopening(collection_scene, tmp_path):
    collection_scene.deepsky.warmth = 1
    expected = render_sky_preview(get_lighting(collection_scene), THUMBNAIL_ROWS).repeat(2, axis=0)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "scene.blend"))
    get_thumbnail_icon(bpy.context.scene.deepsky.photos[0].thumbnail)
    (icon,) = STATE.thumbnail_icons.values()
    assert np.abs(read_icon(icon)[..., :3] - expected).max() < 0.01

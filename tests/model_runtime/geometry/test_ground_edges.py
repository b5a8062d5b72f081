import numpy as np
import pytest
from deepsky.model_runtime.geometry.camera import Camera, get_pixel_centres
from deepsky.model_runtime.geometry.equirectangular import sample_bilinear
from deepsky.model_runtime.geometry.ground_edges import compute_edge_heading
from hypothesis import given
from hypothesis import strategies as st

SHAPE = (214, 320)
LOG_TEXTURE = np.random.default_rng(0).normal(0, 0.2, (600, 600, 1))


def render_ground(camera, heading, has_kerb):
    """Return the luminance and the mask of textured ground. The kerb and a road marking run along the y axis."""
    rays = camera.get_rays(get_pixel_centres(2 * SHAPE[0], 2 * SHAPE[1]), SHAPE[1] / SHAPE[0], heading)
    x, y, _ = np.moveaxis(1.6 * rays / np.maximum(-rays[..., 2:], 1e-3), -1, 0)
    luminance = np.exp(sample_bilinear(LOG_TEXTURE, 300 + 12 * x, 300 + 12 * y)[..., 0])
    if has_kerb:
        offset = x - 5 * np.sin(heading)
        luminance *= np.where((offset > 0.7) | (np.abs(offset + 1) < 0.1), 2.5, 1)
    return luminance.reshape(SHAPE[0], 2, SHAPE[1], 2).mean((1, 3)), rays[::2, ::2, 2] < 0


@given(st.floats(-1, 1), st.floats(0.9, 1.4), st.floats(-0.4, -0.05), st.floats(-0.1, 0.1))
def test_kerb_gives_its_azimuth_and_texture_gives_none(heading, fov, pitch, roll):
    camera = Camera(fov, pitch, roll)
    assert compute_edge_heading(*render_ground(camera, heading, True), camera) == pytest.approx(
        -heading, abs=np.radians(3)
    )
    assert compute_edge_heading(*render_ground(camera, heading, False), camera) is None


@pytest.mark.parametrize("value", [0.0, 0.5])
def test_uniform_ground_has_no_heading(value):
    assert compute_edge_heading(np.full(SHAPE, value), np.ones(SHAPE, bool), Camera(1.0)) is None

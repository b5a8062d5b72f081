import numpy as np
import pytest
from deepsky.model_runtime.geometry.camera import get_pixel_centres
from deepsky.model_runtime.reconstruction.main_direction import find_main_direction
from fixtures.box_scenes import ASPECT, GROUND, WALL, BoxScene

HEADING = 0.3


@pytest.mark.parametrize(
    ("boxes", "stripe_azimuth", "expected"),
    [((WALL,), None, 0), ((WALL,), 0.15, 0.15), ((WALL,), 0.7, 0), ((), 0.7, 0.7), ((), None, None)],
)
def test_ground_stripes_refine_or_replace_walls_but_do_not_overrule_them(boxes, stripe_azimuth, expected):
    scene = BoxScene(boxes, heading=HEADING)
    image = scene.trace_image()
    if stripe_azimuth is not None:
        rays = scene.camera.get_rays(get_pixel_centres(*image.depth.shape), ASPECT, HEADING - stripe_azimuth)
        is_ground = image.box_index == GROUND
        image.pixels[is_ground] *= np.exp(np.tanh(5 * np.sin(5 * rays[..., 0] * image.depth)))[is_ground, None]
    actual = find_main_direction(image.pixels, scene.reconstruct())
    assert actual is None if expected is None else actual == pytest.approx(expected - HEADING, abs=0.05)

"""Plates cropped from validation panoramas, each with its true lighting."""

from dataclasses import dataclass

import numpy as np

from ...model_runtime.geometry.camera import Camera
from ...model_runtime.imaging.colour import srgb_to_linear
from ...model_runtime.lighting.environment import Lighting
from ..core.workspace import Workspace
from ..data.camera_simulation import simulate_camera
from ..data.panoramas import Panorama
from ..data.sky_transforms import resize_sky

_VIEW_COUNT = 7
_PLATE_SHAPES = ((168, 224), (154, 238), (140, 252))
_TRUTH_ROW_COUNT = 64


@dataclass(frozen=True)
class PlateCase:
    """One view of a panorama.

    Attributes:
        pixels: Linear RGB in [0, 1], (rows, columns, 3).
        truth: In the plate's exposure, with the sun's azimuth relative to the camera.
        heading: The camera's azimuth in the panorama, in radians.
    """

    pixels: np.ndarray
    truth: Lighting
    camera: Camera
    heading: float


def create_panorama_cases(workspace: Workspace, panorama: Panorama) -> list[PlateCase]:
    """Return seven evenly spaced views of an HDR panorama, as in the Deep Sky paper, through the camera simulator."""
    rng = workspace.create_rng("cases", panorama.name)
    image = panorama.read_pixels()
    lighting = resize_sky(Lighting.from_map(image), _TRUTH_ROW_COUNT)
    cases = []
    for heading in rng.uniform(0, 2 * np.pi) + np.arange(_VIEW_COUNT) * 2 * np.pi / _VIEW_COUNT:
        camera = Camera(*np.radians([rng.uniform(50, 85), rng.uniform(-18, 10), rng.normal(0, 1.5)]))
        row_count, column_count = _PLATE_SHAPES[rng.integers(len(_PLATE_SHAPES))]
        encoded, gain = simulate_camera(rng, camera.render_view(image, row_count, column_count, heading))
        truth = lighting.with_sun_azimuth(lighting.sun.azimuth - heading).apply_gain(gain)
        cases.append(PlateCase(srgb_to_linear(encoded), truth, camera, float(heading)))
    return cases

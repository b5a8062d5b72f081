"""The horizontal direction that the world's axes should follow."""

import math

import numpy as np

from ..geometry.ground_edges import compute_edge_heading
from ..imaging.colour import LUMA
from ..imaging.resampling import resize_image
from .scene_geometry import Reconstruction
from .wall_planes import compute_wall_heading

_MAX_DISAGREEMENT = np.radians(20)


def find_main_direction(pixels: np.ndarray, reconstruction: Reconstruction) -> float | None:
    """Return the azimuth, in radians, of the (H, W, 3) linear plate's kerb or walls. None if it has neither."""
    ground = reconstruction.masks[..., 1]
    edge_azimuth = compute_edge_heading(resize_image(pixels, *ground.shape) @ LUMA, ground > 0.5, reconstruction.camera)
    wall_azimuth = compute_wall_heading(reconstruction.walls)
    if edge_azimuth is None or wall_azimuth is None:
        return wall_azimuth if edge_azimuth is None else edge_azimuth
    # Edges are more precise than the network's depth, but those across the walls' axes are probably shadows.
    disagreement = abs(math.remainder(edge_azimuth - wall_azimuth, math.pi / 2))
    return edge_azimuth if disagreement < _MAX_DISAGREEMENT else wall_azimuth

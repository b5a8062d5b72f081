"""The shade on ground that the plate does not show."""

import numpy as np

from ..estimation.intrinsic_decomposition import IntrinsicLayers
from .grid_filters import dilate_grid, fill_holes

_CONTACT_SHADOW_FRACTION = 0.008
"""Of the image's long side. The shade this close to an object says little about the ground behind it."""
_SHADE_RAMP = (0.55, 0.8)


def fill_hidden_shade(layers: IntrinsicLayers) -> np.ndarray:
    """Return the (rows, columns) shade. Hidden ground is shaded if most of the visible ground around it is."""
    is_open = ~dilate_grid(~layers.is_ground, round(_CONTACT_SHADOW_FRACTION * max(layers.shade.shape)))
    surrounding_shade = fill_holes(layers.shade, is_open.astype(np.float32))
    return np.where(layers.is_ground, layers.shade, np.interp(surrounding_shade, _SHADE_RAMP, (0, 1)))

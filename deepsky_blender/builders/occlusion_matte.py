"""The image in which the user overrides the estimated occlusion: white is in front of objects, and black is behind.

Values in between leave the decision to the proxy. They show the plate at low contrast, as a guide for painting.
"""

import bpy
import numpy as np
from bpy.types import Image

from ...model_runtime.imaging.colour import linear_to_srgb
from ...model_runtime.reconstruction.grid_filters import dilate_grid
from ...model_runtime.reconstruction.scene_geometry import GRID_SIZE
from ..bpy_utils.camera_backgrounds import PlateDatablock
from ..bpy_utils.colour_management import create_data_image, read_pixels, write_pixels
from ..bpy_utils.ownership import is_owned
from ..data.composite_properties import MASK_DIGEST_KEY
from .shade_mask import compute_digest, is_painted

FRONT_THRESHOLD = 0.7
"""The opacity of the plate over objects rises from 0 at this value to 1 at white."""
BEHIND_THRESHOLD = 0.3
_GUIDE_RANGE = (0.34, 0.66)
_PLATE_KEY = "deepsky_occlusion_source"
_BEHIND_MARGIN_CELLS = 2


def _list_mattes() -> list[Image]:
    return [image for image in bpy.data.images if image.get(_PLATE_KEY) is not None and is_owned(image)]


def find_matte(plate: PlateDatablock | None) -> Image | None:
    """Return the plate's matte. It belongs to the plate, so it survives Remove and a change of plate or photo."""
    return next((matte for matte in _list_mattes() if matte[_PLATE_KEY] == plate), None)


def ensure_matte(plate: PlateDatablock, pixels: np.ndarray) -> Image:
    """Return the plate's matte. A new one has the size of `pixels`, the (H, W, 3) linear plate."""
    matte = find_matte(plate)
    if matte is None:
        guide = np.interp(linear_to_srgb(pixels), (0, 1), _GUIDE_RANGE)
        matte = create_data_image("Deep Sky Occlusion", guide, is_float=False)
        matte[MASK_DIGEST_KEY] = compute_digest(matte)
        matte[_PLATE_KEY] = plate
        matte.use_fake_user = True
    return matte


def fill_region(matte: Image, coverage: np.ndarray, is_in_front: bool) -> None:
    """Move the pixels with (H, W) `coverage` in front of objects, or behind them."""
    values = read_pixels(matte)
    if is_in_front:
        is_covered = coverage > 0
        front_values = FRONT_THRESHOLD + (1 - FRONT_THRESHOLD) * coverage[is_covered][:, None]
        values[is_covered] = np.maximum(values[is_covered], front_values)
    else:
        # The faces along the region's outline extend beyond it.
        values[dilate_grid(coverage > 0, _BEHIND_MARGIN_CELLS * (max(coverage.shape) // GRID_SIZE + 1))] = 0
    write_pixels(matte, values)
    matte.update_tag()


def release_mattes() -> None:
    """Let the mattes that the user has not changed be purged."""
    for matte in _list_mattes():
        if not is_painted(matte):
            matte.use_fake_user = False

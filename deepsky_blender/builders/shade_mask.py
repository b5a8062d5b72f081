"""The image of the plate's own shadows, which the user may paint on."""

import hashlib

import bpy
import numpy as np
from bpy.types import Image, Scene

from ..bpy_utils.camera_backgrounds import PlateDatablock
from ..bpy_utils.colour_management import create_data_image
from ..bpy_utils.ownership import is_owned
from ..data.composite_properties import MASK_DIGEST_KEY, MASK_PLATE_KEY
from ..data.properties import get_settings


def compute_digest(mask: Image) -> str:
    return hashlib.sha256(mask.packed_file.data).hexdigest() if mask.packed_file else ""


def is_painted(mask: Image | None) -> bool:
    """Return whether the mask differs from the one that the add-on generated."""
    return mask is not None and (mask.is_dirty or compute_digest(mask) != mask.get(MASK_DIGEST_KEY))


def keep_if_painted(mask: Image | None) -> None:
    """Give a painted mask a fake user, so that it stays in the file when nothing references it."""
    if mask is not None and is_painted(mask):
        mask.use_fake_user = True


def release_shade_mask(scene: Scene) -> None:
    settings = get_settings(scene)
    keep_if_painted(settings.shade_mask)
    settings.shade_mask = None


def _find_painted_mask(scene: Scene, plate: PlateDatablock) -> Image | None:
    """Return the scene's mask, or else one that was released earlier, if it was painted for `plate`."""
    current_mask = get_settings(scene).shade_mask
    if is_painted(current_mask) and current_mask.get(MASK_PLATE_KEY, plate) == plate:
        return current_mask
    released_masks = (image for image in bpy.data.images if image.use_fake_user and is_owned(image))
    return next((mask for mask in released_masks if mask.get(MASK_PLATE_KEY) == plate and is_painted(mask)), None)


def ensure_shade_mask(scene: Scene, shade: np.ndarray, plate: PlateDatablock) -> Image:
    """Make the mask that was painted for `plate`, or else a new one, the scene's mask, and return it.

    Args:
        scene: Stores the mask.
        shade: Shape (H, W), in [0, 1], where 1 is shade.
        plate: The image or clip that the user chose.
    """
    settings = get_settings(scene)
    mask = _find_painted_mask(scene, plate)
    if mask is None:
        mask = create_data_image("Deep Sky Shade", shade[..., None], is_float=False)
        mask[MASK_DIGEST_KEY] = compute_digest(mask)
    if mask != settings.shade_mask:
        release_shade_mask(scene)
        settings.shade_mask = mask
    mask[MASK_PLATE_KEY] = plate
    return mask

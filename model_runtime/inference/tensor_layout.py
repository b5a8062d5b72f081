"""The sizes and channel order of the estimator's tensors, shared by training and inference."""

from enum import IntEnum

PatchGrid = tuple[int, int]
"""Rows and columns of patches."""

PATCH_SIZE = 14
DENSE_PIXELS_PER_PATCH = 8
WIDE_ASPECT = 1.52
PATCH_COUNT_KEY = "patch_count"
"""The backbone's ONNX metadata entry for the number of patches that it was trained on."""
REFERENCE_EYE_HEIGHT = 1.6
"""Metres. The camera code holds the log of the eye height over this."""


class DenseChannel(IntEnum):
    """The dense decoder's channels. Normals have x to the right, y along the camera's heading and z up."""

    LOG_DEPTH = 0
    """Depth along the optical axis, in eye heights."""
    NORMAL_X = 1
    NORMAL_Y = 2
    NORMAL_Z = 3
    SKY = 4
    SUNLIT = 5
    GROUND = 6
    LOG_ALBEDO = 7
    LOG_DEPTH_ERROR = 8
    """The log of the expected absolute error of `LOG_DEPTH`, up to the frame's scale."""


NORMAL_CHANNELS = slice(DenseChannel.NORMAL_X, DenseChannel.NORMAL_Z + 1)
MASK_CHANNELS = slice(DenseChannel.SKY, DenseChannel.GROUND + 1)
"""Logits."""


def select_patch_grid(aspect: float, patch_count: int) -> PatchGrid:
    """Return the portrait, landscape or wide grid to which a plate of this width over height is stretched.

    Each has about `patch_count` patches, so every plate takes the same time.
    """
    grid_aspect = 21 / 16 if aspect < WIDE_ASPECT else 12 / 7
    short_side = round((patch_count / grid_aspect) ** 0.5)
    long_side = patch_count // short_side
    return (long_side, short_side) if aspect < 1 else (short_side, long_side)

"""Decomposition of an equirectangular panorama into its sun, its sky and the remainder."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import ValidationError, prefix_errors
from ..geometry.equirectangular import get_upper_hemisphere, resize_map, rotate_map, upsample_map
from ..imaging.image_io import read_image
from ..imaging.resampling import resize_image
from ..inference.inverse_tone_mapping import INPUT_ROW_COUNT, reconstruct_hdr
from ..inference.model_registry import ModelRegistry, get_default_registry
from ..inference.segmentation import predict_panorama_sky_mask
from ..lighting.environment import SKY_ROW_COUNT, Lighting, Sun, extract_sun

MAX_PANORAMA_WIDTH = 4096
_WIDTH_TOLERANCE = 2  # Pixels by which rounding may move the width from twice the height.
_MAX_SEGMENTATION_ROW_COUNT = 512
_MAX_REPLACEMENT_SUN_WIDTH = np.radians(8)


@dataclass(frozen=True)
class DecomposedPanorama:
    """A panorama in its own frame and exposure.

    Attributes:
        image: (rows, 2 * rows, 3) radiance without the sun. `rows` is even.
        sky_mask: (rows / 2, 2 * rows) booleans over the upper hemisphere.
        source: The input, if its row count is odd and `image` has therefore been resampled.
    """

    image: np.ndarray
    sun: Sun
    sky_mask: np.ndarray
    source: np.ndarray | None = None

    def _align_to_sun(self, layer: np.ndarray) -> np.ndarray:
        """Centre a hemisphere on the sun at the sky models' size. Rotating at a higher resolution limits blur."""
        rotated = rotate_map(resize_map(layer, min(len(layer), 4 * SKY_ROW_COUNT)), -self.sun.azimuth)
        return resize_map(rotated, SKY_ROW_COUNT)

    def get_fitting_target(self) -> tuple[Lighting, np.ndarray]:
        """Return the (32, 128, 3) mean radiance of sky pixels with the sun, and each pixel's (32, 128) sky fraction."""
        mask = self.sky_mask[..., None].astype(np.float32)
        masked_sky = self._align_to_sun(get_upper_hemisphere(self.image) * mask)
        sky_fraction = self._align_to_sun(mask)
        return Lighting(masked_sky / np.maximum(sky_fraction, 1e-6), self.sun), sky_fraction[..., 0]

    def replace_sky(self, hemisphere: Lighting) -> np.ndarray:
        """Return the full map with the sky and sun of `hemisphere` substituted for its own."""
        image = self.image.copy()
        sky = hemisphere.to_map(len(self.sky_mask), with_sun=False)
        get_upper_hemisphere(image)[self.sky_mask] = sky[self.sky_mask]
        replace(hemisphere.sun, width=min(hemisphere.sun.width, _MAX_REPLACEMENT_SUN_WIDTH)).add_to_map(image)
        if self.source is not None:
            image = resize_map(image, len(self.source))
            first_ground_row = len(image) // 2 + 1
            image[first_ground_row:] = self.source[first_ground_row:]
        return image


def decompose_panorama(
    image: np.ndarray, is_clipped: bool = False, models: ModelRegistry | None = None
) -> DecomposedPanorama:
    """Decompose (rows, 2 * rows, 3) linear pixels. If `is_clipped`, the sun and highlights are reconstructed first."""
    models = models or get_default_registry()
    row_count, column_count = image.shape[:2]
    if abs(column_count - 2 * row_count) > _WIDTH_TOLERANCE:
        raise ValidationError(f"Image size {column_count}x{row_count} is not 2:1. Use a full equirectangular panorama.")
    if not image.max() > 0:
        raise ValidationError("The panorama is black. Use one that shows the sky.")
    if column_count != 2 * row_count:
        image = resize_image(image, row_count, 2 * row_count)
    source = None
    if row_count % 2:
        # The horizon must lie between two rows.
        source = image
        image = resize_map(source, row_count + 1)
    image = upsample_map(image, max(len(image), INPUT_ROW_COUNT))
    sunless, sun = reconstruct_hdr(image, models) if is_clipped else extract_sun(image)
    downsampled = resize_map(sunless, min(len(image), _MAX_SEGMENTATION_ROW_COUNT))
    sky_probability = upsample_map(predict_panorama_sky_mask(downsampled, models)[..., None], len(image) // 2)[..., 0]
    return DecomposedPanorama(sunless, sun, sky_probability > 0.5, source)


def load_panorama(path: str | Path, models: ModelRegistry | None = None) -> DecomposedPanorama:
    """Read and decompose an HDR or LDR panorama, downscaled to at most `MAX_PANORAMA_WIDTH` columns."""
    with prefix_errors(path):
        image = read_image(Path(path), MAX_PANORAMA_WIDTH)
        return decompose_panorama(image.pixels, not image.is_float, models)

"""A validated plate: the input of the estimator."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import ValidationError, prefix_errors
from ..geometry.camera import Viewpoint
from ..imaging.colour import LUMA
from ..imaging.image_io import DecodedImage, read_image
from ..lens import LensDistortion
from .exif_priors import SunPositionPrior, compute_exif_fov, compute_sun_prior

WORKING_SIZE = 640
MIN_IMAGE_SIZE = 32
_MIN_SIGNAL = 1e-3
_MAX_BAR_LUMINANCE = 0.006
_MAX_BAR_LIT_FRACTION = 0.01
_MAX_BAR_SIZE_FRACTION = 0.4
_PANORAMA_ASPECT_TOLERANCE = 0.01
_MAX_SEAM_GRADIENT_RATIO = 2.5
_MAX_POLE_GRADIENT_RATIO = 0.35
_MIN_PANORAMA_CONTRAST = 0.05


@dataclass(frozen=True)
class Plate:
    """A photo and the priors from its tags.

    Attributes:
        pixels: Upright linear Rec.709 at any size, shaped (rows, columns, 3).
        fov: The horizontal field of view from EXIF, in radians.
        sun: The sun's position from the recorded time, location and heading.
    """

    pixels: np.ndarray
    fov: float | None = None
    sun: SunPositionPrior | None = None

    def __post_init__(self) -> None:
        if self.pixels.ndim != 3 or self.pixels.shape[2] != 3:
            raise ValidationError(f"pixels must be shaped (rows, columns, 3), not {self.pixels.shape}.")
        _check_image_size(self.pixels.shape[1], self.pixels.shape[0])
        if not np.isfinite(self.pixels).all():
            raise ValidationError("its pixels are NaN or infinite. Export it again.")
        if self.pixels.max() < _MIN_SIGNAL or np.ptp(self.pixels @ LUMA) < _MIN_SIGNAL:
            raise ValidationError("it is black or blank. Choose a photo that shows the scene.")

    @property
    def aspect(self) -> float:
        """Width over height."""
        return self.pixels.shape[1] / self.pixels.shape[0]

    @staticmethod
    def from_image(image: DecodedImage) -> "Plate":
        """Validate a decoded image, and read the priors from its tags."""
        width, height = image.header.size
        _check_image_size(width, height)
        if min(image.pixels.shape[:2]) < MIN_IMAGE_SIZE:
            raise ValidationError(
                f"image size {width}×{height} is too narrow: "
                f"the maximum aspect ratio is {WORKING_SIZE // MIN_IMAGE_SIZE}:1. Crop it."
            )
        tags = image.header.tags
        plate = Plate(image.pixels, compute_exif_fov(tags, (width, height)), compute_sun_prior(tags))
        if is_panorama(image.pixels):
            raise ValidationError("it is a 360° panorama, not a plate. Use Fit HDRI, or `deepsky fit`.")
        return plate

    def remove_distortion(self, lens: LensDistortion | None, viewpoint: Viewpoint | None) -> "Plate":
        """Return the plate as a pinhole camera sees it, or unchanged if either argument is None."""
        if lens is None or viewpoint is None:
            return self
        return replace(self, pixels=lens.undistort_image(self.pixels, viewpoint.camera))

    def crop_letterbox(self) -> np.ndarray:
        return crop_letterbox(self.pixels)


def crop_letterbox(pixels: np.ndarray) -> np.ndarray:
    """Return the linear pixels inside any black bars. The crop is symmetric, so it keeps the principal point."""
    is_lit = pixels @ LUMA > _MAX_BAR_LUMINANCE
    top = _measure_bar_size(is_lit.mean(1))
    left = _measure_bar_size(is_lit.mean(0))
    row_count, column_count = is_lit.shape
    return pixels[top : row_count - top, left : column_count - left]


def _check_image_size(width: int, height: int) -> None:
    if min(width, height) < MIN_IMAGE_SIZE:
        raise ValidationError(
            f"image size {width}×{height} is too small: the minimum is {MIN_IMAGE_SIZE} pixels per side."
        )


def _measure_bar_size(lit_fractions: np.ndarray) -> int:
    """Return the number of lines to crop at each end, including the one that blends the bar with the image."""
    is_image = lit_fractions > _MAX_BAR_LIT_FRACTION
    size = int(min(is_image.argmax(), is_image[::-1].argmax()))
    return size + 1 if 0 < size < len(is_image) * _MAX_BAR_SIZE_FRACTION else 0


def is_panorama(pixels: np.ndarray) -> bool:
    """Return whether linear pixels are equirectangular: 2:1, continuous across the seam, and flat at the poles."""
    if abs(pixels.shape[1] / pixels.shape[0] - 2) > _PANORAMA_ASPECT_TOLERANCE:
        return False
    log_luminance = np.log(pixels @ LUMA + 1e-3 * pixels.mean() + 1e-12)
    gradients = np.abs(np.diff(log_luminance, axis=1))
    seam_gradient = np.abs(log_luminance[:, 0] - log_luminance[:, -1]).mean()
    return bool(
        seam_gradient < _MAX_SEAM_GRADIENT_RATIO * gradients.mean()
        and gradients[[0, -1]].mean() < _MAX_POLE_GRADIENT_RATIO * gradients.mean()
        and log_luminance.std(1).mean() > _MIN_PANORAMA_CONTRAST
    )


def load_plate(path: str | Path) -> Plate:
    """Read a plate from an image file."""
    with prefix_errors(path):
        return Plate.from_image(read_image(Path(path), WORKING_SIZE))

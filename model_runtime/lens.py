"""Radial lens distortion, as a polynomial map from plate points to pinhole image points."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .geometry.camera import Camera
from .geometry.equirectangular import sample_bilinear

_NEGLIGIBLE_DISTORTION = 3e-4  # In image widths.
_COEFFICIENT_COUNT = 4
_FIT_ITERATION_COUNT = 8


@dataclass(frozen=True)
class LensDistortion:
    """Scales each point's offset from the principal point. Offsets are measured in image widths.

    Attributes:
        radial: Coefficients of the scale as a polynomial in the squared offset, lowest order first.
        stretch: An additional scale on the vertical component.
    """

    radial: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0)
    stretch: float = 1.0

    def undistort_points(self, points: np.ndarray, camera: Camera, aspect: float) -> np.ndarray:
        """Map (..., 2) plate points to image points of the pinhole `camera`."""
        offsets = points - camera.principal_point
        squared_radii = ((offsets / (1, aspect)) ** 2).sum(-1, keepdims=True)
        return camera.principal_point + offsets * np.polyval(self.radial[::-1], squared_radii) * (1, self.stretch)

    def undistort_image(self, pixels: np.ndarray, camera: Camera) -> np.ndarray:
        """Resample a (rows, columns, channels) plate to the pinhole `camera`, clamping to the plate's edges."""
        return sample_bilinear(pixels, *_compute_source_positions(self, camera.principal_point, pixels.shape[:2]))


@lru_cache(1)
def _compute_source_positions(
    lens: LensDistortion, principal_point: tuple[float, float], shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the plate's row and column for each pinhole pixel. Cached, since set-up resamples a plate repeatedly."""
    row_count, column_count = shape
    plate_radii = np.linspace(0, 1.5, 300)
    # Inversion by table look-up needs a monotonic function.
    pinhole_radii = np.maximum.accumulate(plate_radii * np.polyval(lens.radial[::-1], plate_radii**2))
    origin_x = principal_point[0] * column_count
    origin_y = principal_point[1] * row_count
    x = np.arange(column_count, dtype=np.float32) + np.float32(0.5 - origin_x)
    y = (np.arange(row_count, dtype=np.float32)[:, None] + np.float32(0.5 - origin_y)) / np.float32(lens.stretch)
    radii = np.sqrt(x**2 + y**2) / np.float32(column_count) + np.float32(1e-9)
    scales = np.interp(radii, pinhole_radii, plate_radii).astype(np.float32) / radii
    return np.float32(origin_y) + y * scales, (np.float32(origin_x) + x * scales).clip(0.5, column_count - 0.501)


def fit_lens_distortion(
    points: np.ndarray, tangents: np.ndarray, principal_point: tuple[float, float], aspect: float
) -> tuple[Camera, LensDistortion | None]:
    """Fit a pinhole camera and a distortion to sampled rays.

    Args:
        points: (N, 2) image points that extend to the plate's edges.
        tangents: (N, 2) rightward and downward components of their rays at depth 1.
        principal_point: The image point on the optical axis.
        aspect: Image width over height.

    Returns:
        The narrowest camera that covers the whole plate, and the distortion, or None if it is negligible.
    """
    offsets = (points - principal_point) / (1, aspect)
    slopes = np.abs(tangents).sum(0) / np.abs(offsets).sum(0)
    if np.abs(tangents / slopes[0] - offsets).max() < _NEGLIGIBLE_DISTORTION:
        return Camera(float(2 * np.arctan(slopes[0] / 2)), principal_point=principal_point), None
    powers = (offsets**2).sum(-1)[:, None] ** np.arange(_COEFFICIENT_COUNT)
    stretch = 1.0
    for _ in range(_FIT_ITERATION_COUNT):
        terms = (offsets * (1, stretch))[..., None] * powers[:, None]
        radial = np.linalg.lstsq(terms.reshape(-1, _COEFFICIENT_COUNT), tangents.ravel(), rcond=None)[0]
        ratios = np.abs(tangents).sum(0) / np.abs(terms @ radial).sum(0)
        stretch *= float(ratios[1] / ratios[0])
    edge_distances = np.where(offsets < 0, principal_point, np.subtract(1, principal_point)) / (1, aspect)
    image_width = (np.abs(terms @ radial) / edge_distances).max()
    camera = Camera(float(2 * np.arctan(image_width / 2)), principal_point=principal_point)
    return camera, LensDistortion(tuple((radial / image_width).tolist()), stretch)

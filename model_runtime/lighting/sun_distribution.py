"""A probability distribution over the sun's direction, with Bayesian updates. Angles are in radians."""

from dataclasses import dataclass

import numpy as np

from ..geometry.equirectangular import (
    angles_to_direction,
    build_interpolation_matrix,
    direction_to_angles,
    get_pixel_directions,
    get_row_elevations,
    get_solid_angles,
    rotate_map,
    wrap_azimuth,
)
from .distribution_bins import compute_median

_ROW_COUNT = 45
_COLUMN_COUNT = 180
_CREDIBLE_MASS = 0.8
_MODE_BANDWIDTH = np.radians(20)
_MIN_MODE_SEPARATION = 3 * _MODE_BANDWIDTH
_MIN_RELATIVE_MODE_MASS = 0.15
_MEAN_SHIFT_BANDWIDTH = 1.6 * _MODE_BANDWIDTH
_MEAN_SHIFT_ITERATION_COUNT = 8
_AZIMUTHS = (np.arange(_COLUMN_COUNT) + 0.5) * (2 * np.pi / _COLUMN_COUNT) - np.pi
_AZIMUTH_KERNEL = np.exp((np.cos(_AZIMUTHS[:, None] - _AZIMUTHS) - 1) / _MODE_BANDWIDTH**2)


@dataclass(frozen=True)
class SunDistribution:
    """A discrete distribution over the upper hemisphere.

    Attributes:
        probabilities: (45, 180) equirectangular map of 2° cells that sums to 1, with azimuth 0 at the camera heading.
    """

    probabilities: np.ndarray

    @staticmethod
    def from_log_probabilities(log_probabilities: np.ndarray) -> "SunDistribution":
        """Normalize log probabilities that broadcast to (45, 180)."""
        weights = np.exp(log_probabilities - log_probabilities.max()) * np.ones((_ROW_COUNT, _COLUMN_COUNT))
        return SunDistribution((weights / weights.sum()).astype(np.float32))

    @staticmethod
    def from_logits(logits: np.ndarray) -> "SunDistribution":
        """Interpolate (elevations, azimuths) logits, whose even bins ascend from the horizon and from -π."""
        row_weights = build_interpolation_matrix(logits.shape[0], _ROW_COUNT, periodic=False)
        column_weights = build_interpolation_matrix(logits.shape[1], _COLUMN_COUNT, periodic=True)
        return SunDistribution.from_log_probabilities(row_weights @ logits[::-1] @ column_weights.T)

    @staticmethod
    def create_uniform() -> "SunDistribution":
        """Return the distribution that is uniform in solid angle."""
        return SunDistribution.from_log_probabilities(np.log(get_solid_angles(_ROW_COUNT, _COLUMN_COUNT)))

    @property
    def log_probabilities(self) -> np.ndarray:
        return np.log(self.probabilities + 1e-30)

    def get_azimuth_marginal(self) -> np.ndarray:
        """Return the (180,) probabilities of azimuths from -π to π."""
        return self.probabilities.sum(0)

    def _refine_mode_azimuth(self, azimuth: float) -> float:
        """Return the nearest mode of the azimuth marginal, by circular mean shift."""
        marginal = self.get_azimuth_marginal()
        for _ in range(_MEAN_SHIFT_ITERATION_COUNT):
            weights = marginal * np.exp((np.cos(_AZIMUTHS - azimuth) - 1) / _MEAN_SHIFT_BANDWIDTH**2)
            azimuth = float(np.angle(weights @ np.exp(1j * _AZIMUTHS)))
        return azimuth

    def find_modes(self) -> list[tuple[float, float]]:
        """Return the (azimuth, elevation) of the strongest mode, followed by a distinct second mode if there is one."""
        mass = _AZIMUTH_KERNEL @ self.get_azimuth_marginal()
        is_local_maximum = (mass >= np.roll(mass, 1)) & (mass >= np.roll(mass, -1))
        candidates = np.flatnonzero(is_local_maximum & (mass > _MIN_RELATIVE_MODE_MASS * mass.max()))
        strongest, *weaker = sorted(candidates, key=lambda column: -mass[column])
        distinct = [
            column
            for column in weaker
            if abs(wrap_azimuth(_AZIMUTHS[column] - _AZIMUTHS[strongest])) > _MIN_MODE_SEPARATION
        ]
        ascending_elevations = get_row_elevations(_ROW_COUNT, _COLUMN_COUNT)[::-1]
        modes = []
        for column in (strongest, *distinct[:1]):
            elevation = compute_median(ascending_elevations, (self.probabilities @ _AZIMUTH_KERNEL[column])[::-1])
            modes.append((self._refine_mode_azimuth(_AZIMUTHS[column]), elevation))
        return modes

    def compute_uncertainty(self, azimuth: float, elevation: float) -> float:
        """Return the angular radius around a direction that contains 80% of the probability."""
        cosines = (get_pixel_directions(_ROW_COUNT, _COLUMN_COUNT) @ angles_to_direction(azimuth, elevation)).ravel()
        order = np.argsort(-cosines)
        cumulative_mass = self.probabilities.ravel()[order].cumsum()
        return float(np.arccos(np.interp(_CREDIBLE_MASS, cumulative_mass, cosines[order]).clip(-1, 1)))

    def apply_measurement(
        self,
        azimuth: float | None,
        elevation: float,
        standard_deviations: tuple[float, float],
        outlier_probability: float,
    ) -> "SunDistribution":
        """Return the posterior given a measured sun direction.

        Args:
            azimuth: Radians from the camera heading, or None if unmeasured.
            elevation: Radians above the horizon.
            standard_deviations: (azimuth, elevation), in radians.
            outlier_probability: Weight of the uniform component, in [0, 1].
        """
        azimuth_deviation, elevation_deviation = standard_deviations
        azimuths, elevations = direction_to_angles(get_pixel_directions(_ROW_COUNT, _COLUMN_COUNT))
        squared_residuals = ((elevations - elevation) / elevation_deviation) ** 2
        if azimuth is not None:
            squared_residuals = squared_residuals + 2 * (1 - np.cos(azimuths - azimuth)) / azimuth_deviation**2
        likelihood = np.exp((squared_residuals.min() - squared_residuals) / 2)
        mixture = (1 - outlier_probability) * likelihood / likelihood.mean() + outlier_probability
        return SunDistribution.from_log_probabilities(self.log_probabilities + np.log(mixture + 1e-30))

    def rotate_azimuth(self, offset: float) -> "SunDistribution":
        """Return a copy with `offset` added to every azimuth."""
        return SunDistribution(rotate_map(self.probabilities, offset))

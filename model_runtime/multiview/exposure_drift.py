"""Changes of exposure and white balance over a clip."""

from dataclasses import dataclass

import numpy as np

_MEDIAN_WINDOW = 3


@dataclass(frozen=True)
class ExposureDrift:
    """A piecewise linear RGB gain, constant outside its range.

    Attributes:
        frames: Ascending frame numbers.
        gains: An RGB gain for each frame number.
    """

    frames: list[int]
    gains: list[list[float]]

    @staticmethod
    def from_noisy_gains(frames: list[int], gains: np.ndarray) -> "ExposureDrift":
        """Filter (frames, 3) gains with a running median, which removes a flash but preserves a ramp or a step."""
        log_gains = np.log(gains)
        if len(log_gains) > _MEDIAN_WINDOW:
            interior = np.median([log_gains[:-2], log_gains[1:-1], log_gains[2:]], 0)
            # Tukey's end-point rule: an end value is limited by the extrapolation of its neighbours.
            first = np.median([log_gains[0], interior[0], 3 * interior[0] - 2 * interior[1]], 0)
            last = np.median([log_gains[-1], interior[-1], 3 * interior[-1] - 2 * interior[-2]], 0)
            log_gains = np.vstack([first, interior, last])
        return ExposureDrift(frames, np.exp(log_gains).tolist())

    def normalize_at_frame(self, frame: int) -> "ExposureDrift":
        """Return a copy whose gain is 1 at `frame`."""
        return ExposureDrift(self.frames, (self.gains / self.get_gain(frame)).tolist())

    def get_gain(self, frame: float) -> np.ndarray:
        """Return the (3,) RGB gain at `frame`."""
        return np.array([np.interp(frame, self.frames, channel) for channel in zip(*self.gains, strict=True)])

"""Bin centres of the estimator's categorical outputs, and their decoding. Angles are in radians."""

import numpy as np

AZIMUTH_BINS = (np.arange(72) + 0.5) * (2 * np.pi / 72) - np.pi
ELEVATION_BINS = (np.arange(18) + 0.5) * (np.pi / 2 / 18)
SHARE_BINS = (np.arange(20) + 0.5) / 20
"""The sun disc's fraction of the luminance integral over the upper hemisphere."""
MIN_SUN_SHARE = 0.02
"""Every estimate has at least this share, so that its sun remains editable."""
MIN_SUNNY_SHARE = 0.25
"""A sky with a larger share counts as sunny."""
SHARE_LABEL_WIDTH = 0.04


def compute_median(bin_centres: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the median of a histogram with ascending, evenly spaced bins. It need not be normalized."""
    bin_width = bin_centres[1] - bin_centres[0]
    edges = np.append(bin_centres - bin_width / 2, bin_centres[-1] + bin_width / 2)
    return float(np.interp(0.5 * probabilities.sum(), np.r_[0, probabilities.cumsum()], edges))


def encode_share(share: float) -> np.ndarray:
    """Return the soft label of a sun share over `SHARE_BINS`."""
    weights = np.exp(-0.5 * ((SHARE_BINS - share) / SHARE_LABEL_WIDTH) ** 2) + 1e-12
    return weights / weights.sum()


def decode_share(probabilities: np.ndarray) -> float:
    """Return the share whose soft label has the same median as `probabilities`.

    Labels are truncated at 0, so the median itself overestimates the share of an overcast sky.
    """
    shares = np.linspace(MIN_SUN_SHARE, 1 - MIN_SUN_SHARE, 20)
    label_medians = [compute_median(SHARE_BINS, encode_share(share)) for share in shares]
    return float(np.interp(compute_median(SHARE_BINS, probabilities), label_medians, shares))

"""Scores on held-out real frames, for monitoring a run. `evaluation.accuracy` measures the exported model."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ...model_runtime.lighting.distribution_bins import ELEVATION_BINS, MIN_SUNNY_SHARE, SHARE_BINS
from ..core.tensors import get_constant
from ..datasets.frames import Frames, Label, get_sun_directions
from ..networks.estimator import Estimator
from ..networks.skynet import SkyDecoder
from .pools import FramePools, iterate_batches
from .pseudo_labels import predict_labels

_COVERAGE = 0.8
_MODE_CONCENTRATION = 10


def _find_mode(probabilities: Tensor) -> Tensor:
    """Return (N, 3) directions, by mean shift from the smoothed maximum."""
    directions = get_sun_directions()
    sun = directions[(probabilities @ (_MODE_CONCENTRATION * (directions @ directions.T - 1)).exp()).argmax(1)]
    for _ in range(6):
        sun = F.normalize((probabilities * (_MODE_CONCENTRATION * (sun @ directions.T - 1)).exp()) @ directions, dim=1)
    return sun


def _get_median_share(probabilities: Tensor) -> Tensor:
    return get_constant(*SHARE_BINS)[(probabilities.cumsum(1) < 0.5).sum(1).clamp(max=len(SHARE_BINS) - 1)]


def _compute_errors(actual: Frames, expected: Frames) -> dict[str, Tensor]:
    """Return each measure's errors, for the frames that have its label."""
    sun = _find_mode(actual.sun)
    cosine = (sun * F.normalize(expected.sun @ get_sun_directions(), dim=1)).sum(1).clamp(-1, 1)
    is_covered = (actual.sun * (sun @ get_sun_directions().T > cosine[:, None])).sum(1) < _COVERAGE
    share = _get_median_share(actual.share)
    true_share = _get_median_share(expected.share)
    is_hdr = expected.has_measured_light
    is_sunny = (true_share > MIN_SUNNY_SHARE) & (expected.weights[:, Label.SUN] > 0)
    exif_elevation = get_constant(*ELEVATION_BINS)[expected.elevation_likelihood.argmax(1)]
    is_sunny_photo = (expected.weights[:, Label.ELEVATION] > 0) & (share > MIN_SUNNY_SHARE)
    camera_errors = (actual.camera - expected.camera).abs()[expected.weights[:, Label.CAMERA] > 0]
    return {
        "hdr_sun": cosine.acos().rad2deg()[is_sunny & is_hdr],
        "street_sun": cosine.acos().rad2deg()[is_sunny & ~is_hdr],
        "photo_elevation": (sun[:, 2].asin() - exif_elevation).abs().rad2deg()[is_sunny_photo],
        "covered": is_covered[is_sunny],
        "weather": ((share > MIN_SUNNY_SHARE) == (true_share > MIN_SUNNY_SHARE))[is_hdr],
        "share": (share - true_share).abs()[is_hdr],
        "stops": (actual.log_light - expected.log_light)[is_hdr, 1].abs() / 0.6931,
        "view": camera_errors[:, 0],
        "pitch": camera_errors[:, 1].rad2deg(),
        "outdoor": actual.kind == 0,
    }


def validate(network: Estimator, sky_decoder: SkyDecoder, pools: FramePools, batch_size: int) -> dict[str, float]:
    """Return the median of each error, with angles in degrees, and the mean of each rate."""
    batches = [batch for frames in pools.values() for batch in iterate_batches(frames, batch_size)]
    errors = [_compute_errors(predict_labels(network, sky_decoder, batch, False), batch) for batch in batches]
    scores = {}
    for name in errors[0] if errors else ():
        values = torch.cat([batch_errors[name] for batch_errors in errors])
        scores[name] = round(float(values.float().mean() if values.dtype == torch.bool else values.median()), 3)
    return scores

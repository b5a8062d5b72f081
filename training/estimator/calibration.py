"""The last, closed-form stage: a ridge probe on the training frames, and the sun's calibration on validation frames."""

import logging
from collections.abc import Iterable
from dataclasses import replace

import torch
from torch import Tensor

from ...model_runtime.lighting.distribution_bins import ELEVATION_BINS, MIN_SUNNY_SHARE, SHARE_BINS
from ..core.tensors import get_constant
from ..datasets.frames import Frames, Label, decode_features, get_sun_directions
from ..datasets.image_pipeline import develop_neutrally
from ..networks.estimator import Estimator, create_prior
from ..networks.linear_probe import POOL_COUNT, STATISTIC_COUNT, CalibratedHeads, pool_inputs

_POOL_VARIANCES = (0.3, 1.0, 0.5, 0.5)
"""The prior variance of each pool's part of an output."""
_SUN_RIDGE = 4.0
_LIGHT_RIDGE = 7.0
_CAMERA_RIDGE = 2.0
_MIN_SUN_WEIGHT = 0.25
_PROBE_FRACTIONS = (0.2, 0.6, 0.3)
_SUN_WEIGHT_PENALTY = 0.01
logger = logging.getLogger(__name__)


def _reduce_frames(frames: Frames) -> Frames:
    """Return the labels, with the probe's inputs in place of the features, and no images."""
    image, log_gain = develop_neutrally(frames.radiance, frames.is_raw)
    inputs = torch.cat(pool_inputs(decode_features(frames.features), image), 1)
    empty = inputs.new_zeros(len(frames), 0)
    labels = replace(frames, radiance=empty, log_depth=empty, surfaces=empty, disparity=empty, features=inputs)
    return replace(labels, log_light=frames.log_light + log_gain).map_tensors(torch.clone)


def solve_ridge(inputs: Tensor, targets: Tensor, variances: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
    """Return the (outputs, inputs) weights and the bias, given each standardized input's prior variance."""
    mean = inputs.mean(0)
    scale = variances.sqrt() / (inputs.std(0) + 0.02)
    scaled = (inputs - mean) * scale
    gram = scaled @ scaled.T
    gram.diagonal().add_(ridge)
    coefficients = torch.cholesky_solve(targets - targets.mean(0), torch.linalg.cholesky(gram))
    weights = coefficients.T @ scaled * scale
    return weights, targets.mean(0) - weights @ mean


@torch.no_grad()
def fit_probe(calibrated: CalibratedHeads, batches: Iterable[Frames]) -> None:
    """Fit the probe to training frames that have cached features and no pseudo-labels.

    A probe that is already fitted, to other frames, is averaged with the new one.
    """
    frames = Frames.concatenate([_reduce_frames(batch) for batch in batches])
    width = (frames.features.shape[1] - STATISTIC_COUNT) // POOL_COUNT
    feature_variances = get_constant(*_POOL_VARIANCES).repeat_interleave(width) / width
    problems = (
        (frames.weights[:, Label.SUN] > _MIN_SUN_WEIGHT, frames.sun @ get_sun_directions(), 0.0, _SUN_RIDGE),
        (frames.has_measured_light, frames.log_light, 1.0, _LIGHT_RIDGE),
        (frames.weights[:, Label.CAMERA] > 0, frames.camera[:, :3], 0.0, _CAMERA_RIDGE),
    )
    solutions = []
    for is_labelled, targets, statistic_variance, ridge in problems:
        variances = torch.cat([feature_variances, feature_variances.new_full((STATISTIC_COUNT,), statistic_variance)])
        solutions.append(solve_ridge(frames.features[is_labelled], targets[is_labelled], variances, ridge))
    new_fraction = 0.5 if calibrated.probe_fractions.any() else 1.0
    calibrated.probe.weight.lerp_(torch.cat([weights for weights, _ in solutions]), new_fraction)
    calibrated.probe.bias.lerp_(torch.cat([bias for _, bias in solutions]), new_fraction)
    calibrated.probe_fractions.copy_(get_constant(*_PROBE_FRACTIONS))


@torch.no_grad()
@torch.compiler.set_stance("force_eager")
def _predict_sunny_frames(calibrated: CalibratedHeads, network: Estimator, frames: Frames) -> list[Tensor]:
    """Return the heads' logits, the probe's direction, and the two kinds of sun label, of the sunny frames."""
    image, _ = develop_neutrally(frames.radiance, frames.is_raw)
    features = decode_features(frames.features) if frames.has_features else network.backbone(image)["features"]
    is_known = torch.zeros_like(frames.is_raw, dtype=torch.bool)
    outputs = calibrated.heads(features, image, create_prior(frames.log_aspect, frames.camera, is_known, is_known))
    direction = calibrated.probe(torch.cat(pool_inputs(features, image), 1))[:, :3]
    is_photo = frames.weights[:, Label.ELEVATION] > 0
    share = torch.where(is_photo[:, None], outputs["share"].softmax(1), frames.share) @ get_constant(*SHARE_BINS)
    is_selected = (share > MIN_SUNNY_SHARE) & (is_photo | (frames.weights[:, Label.SUN] > 0))
    return [values[is_selected] for values in (outputs["sun"], direction, frames.sun, frames.elevation_likelihood)]


def calibrate_sun(calibrated: CalibratedHeads, network: Estimator, batches: Iterable[Frames]) -> None:
    """Fit `sun_weights` by maximum likelihood on sunny validation frames."""
    predictions = [_predict_sunny_frames(calibrated, network, batch) for batch in batches]
    columns = [torch.cat(column) for column in zip(*predictions)]
    if not columns or not len(columns[0]):
        logger.warning("No validation frame is sunny, so the sun's uncertainty is not calibrated")
        return
    logits, direction, sun, elevation_likelihood = columns
    optimizer = torch.optim.LBFGS([calibrated.sun_weights], max_iter=50, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        log_probabilities = calibrated.combine_sun(logits, direction).log_softmax(1)
        elevation = log_probabilities.exp().unflatten(1, (len(ELEVATION_BINS), -1)).sum(2)
        losses = -(sun * log_probabilities).sum(1) - (elevation * elevation_likelihood).sum(1).log()
        loss = losses.mean() + _SUN_WEIGHT_PENALTY * calibrated.sun_weights[1:].square().sum()
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    logger.info("Sun weights from %d frames: %s", len(logits), calibrated.sun_weights.tolist())

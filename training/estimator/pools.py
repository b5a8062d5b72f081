"""Pools of frames in device memory, one for each patch grid, from which batches are drawn."""

import logging
import math
import time
from collections.abc import Iterator

import torch
from torch import Tensor

from ...model_runtime.inference.tensor_layout import PatchGrid, select_patch_grid
from ...model_runtime.lighting.distribution_bins import ELEVATION_BINS
from ..core.device import DEVICE
from ..core.tensors import get_constant
from ..datasets.archive import Source, SourceKind
from ..datasets.camera_sampling import get_grid_probabilities
from ..datasets.frames import Frames, Label
from ..datasets.real_frames import crop_panorama, crop_photo
from ..rendering.frame_source import NIGHT_BATCH_INTERVAL, FrameSource
from .config import EstimatorConfig

_BALANCE_EXPONENT = 0.7
_BALANCE_RANGE = (0.5, 3.0)
logger = logging.getLogger(__name__)

type FramePools = dict[PatchGrid, Frames]


def iterate_batches(frames: Frames, batch_size: int) -> Iterator[Frames]:
    """Yield consecutive batches. They are views, so writing into their tensors changes `frames`."""
    return (frames[start : start + batch_size] for start in range(0, len(frames), batch_size))


class RenderPool:
    """A fixed set of renders."""

    def __init__(self, frames: FramePools) -> None:
        self.frames = frames

    @property
    def rendered_frame_count(self) -> int:
        return sum(map(len, self.frames.values()))

    def renew(self, seconds: float) -> None:
        """Spend this much time on new renders, if the pool has a source of them."""

    def sample(self, grid: PatchGrid, count: int) -> Frames:
        frames = self.frames[grid]
        return frames[_sample_indices(frames.weights[:, Label.DENSE] + 1e-6, count)]


class RenewingRenderPool(RenderPool):
    """A ring buffer of renders for each grid."""

    def __init__(self, source: FrameSource, config: EstimatorConfig) -> None:
        super().__init__({})
        batch_size = config.render_batch_size
        self._source = source
        self._batch_size = batch_size
        self._probabilities = get_grid_probabilities(config.patch_count)
        self._batch_counts = dict.fromkeys(self._probabilities, 0)
        self._unspent_seconds = 0.0
        for grid, probability in self._probabilities.items():
            frame_count = math.ceil(config.render_pool_size * probability / batch_size) * batch_size
            template = source.render(1, grid)
            self.frames[grid] = template[torch.zeros(frame_count, dtype=torch.int64, device=DEVICE)]
        start_time = time.monotonic()
        for grid, frames in self.frames.items():
            for _ in range(len(frames) // batch_size):
                self._replace_oldest(grid)
        # Reading a value waits for the device.
        usable_fraction = float(frames.weights[:, Label.DENSE].mean())
        self._seconds_per_batch = (time.monotonic() - start_time) * batch_size / self.rendered_frame_count
        logger.info("%.0f renders a second, %.0f%% usable", batch_size / self._seconds_per_batch, 100 * usable_fraction)

    @property
    def rendered_frame_count(self) -> int:
        return sum(self._batch_counts.values()) * self._batch_size

    def renew(self, seconds: float) -> None:
        self._unspent_seconds += seconds
        while self._unspent_seconds > self._seconds_per_batch:
            self._unspent_seconds -= self._seconds_per_batch
            self._replace_oldest(
                min(self.frames, key=lambda grid: self._batch_counts[grid] / self._probabilities[grid])
            )

    def _replace_oldest(self, grid: PatchGrid) -> None:
        start = self._batch_counts[grid] * self._batch_size % len(self.frames[grid])
        self._batch_counts[grid] += 1
        is_night = self._batch_counts[grid] % NIGHT_BATCH_INTERVAL == 0
        self.frames[grid][start : start + self._batch_size] = self._source.render(self._batch_size, grid, is_night)


def _sample_indices(weights: Tensor, count: int) -> Tensor:
    # torch.multinomial validates its input on the host, which would stall the device.
    cumulative = weights.cumsum(0)
    return torch.searchsorted(cumulative, torch.rand(count, device=DEVICE) * cumulative[-1]).clamp(max=len(weights) - 1)


def crop_sources(sources: list[Source], config: EstimatorConfig) -> FramePools:
    """Return crops of the panoramas and photos among `sources`. A validation photo is not cropped."""
    probabilities = get_grid_probabilities(config.patch_count)
    batches: dict[PatchGrid, list[Frames]] = {grid: [] for grid in probabilities}
    for source in sources:
        labels = source.labels
        if labels.kind == SourceKind.PHOTO:
            grid = select_patch_grid(source.pixels.shape[2] / source.pixels.shape[1], config.patch_count)
            batches[grid].append(crop_photo(source, 1 if labels.is_validation else config.photo_crop_count, grid))
        elif labels.kind == SourceKind.PANORAMA:
            training_count = config.hdr_crop_count if labels.is_hdr else config.ldr_crop_count
            count = config.validation_crop_count if labels.is_validation else training_count
            for grid, probability in probabilities.items():
                batches[grid].append(crop_panorama(source, max(round(count * probability), 1), grid))
    return {grid: Frames.concatenate(batches.pop(grid)) for grid in probabilities if batches[grid]}


def _get_elevation_probabilities(frames: Frames) -> Tensor:
    """Return (N, elevations) probabilities, or zeros where the elevation is unknown."""
    from_direction = frames.sun.unflatten(1, (len(ELEVATION_BINS), -1)).sum(2)
    from_exif = frames.elevation_likelihood / frames.elevation_likelihood.sum(1, True)
    has_direction = frames.weights[:, Label.SUN, None] > 0
    return torch.where(has_direction, from_direction, from_exif * (frames.weights[:, Label.ELEVATION, None] > 0))


class RealSampler:
    """Draws real frames in proportion to how much is known of them, with the rare sun elevations more often."""

    def __init__(self, pools: FramePools) -> None:
        self._pools = pools
        elevations = {grid: _get_elevation_probabilities(frames) for grid, frames in pools.items()}
        frequencies = torch.cat(list(elevations.values())).sum(0) + 1e-6
        # Suns near the zenith are rare in any set of plates, so the target distribution tapers there.
        target = get_constant(*ELEVATION_BINS).cos().clamp(max=0.5)
        ratios = target / target.sum() / (frequencies / frequencies.sum())
        balance = (ratios**_BALANCE_EXPONENT).clamp(*_BALANCE_RANGE)
        self._weights = {}
        for grid, frames in pools.items():
            information = frames.weights[:, : Label.LIGHT + 1].sum(1) + 0.6 * frames.weights[:, Label.DISPARITY]
            information += 0.15 * (frames.weights[:, Label.CAMERA] + frames.weights[:, Label.VIEW])
            information = (information + (frames.kind > 0)).clamp(max=1) + 1e-6
            self._weights[grid] = information * (elevations[grid] @ (balance - 1) + 1)

    def sample(self, grid: PatchGrid, count: int) -> Frames:
        return self._pools[grid][_sample_indices(self._weights[grid], count)]

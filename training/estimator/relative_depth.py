"""Relative depth for real frames, from a DPT model."""

import math
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from ..core.device import DEVICE, enable_mixed_precision
from ..datasets.frames import Frames, Label
from ..datasets.image_pipeline import develop_neutrally
from .config import EstimatorConfig
from .pools import FramePools

_BATCH_SIZE = 32
_PHOTO_PREFERENCE = 5.0


class DepthLabeller:
    """The configuration's depth model, which is loaded on first use."""

    def __init__(self, config: EstimatorConfig) -> None:
        self._config = config

    @cached_property
    def _model(self) -> torch.nn.Module:
        from transformers import DPTForDepthEstimation

        model: torch.nn.Module = DPTForDepthEstimation.from_pretrained(self._config.depth_model)
        return model.to(DEVICE).eval()

    @torch.no_grad()
    def label_frames(self, frames: Frames, indices: Tensor | slice) -> None:
        """Write the disparity of the frames at `indices`, and its weight."""
        image, _ = develop_neutrally(frames.radiance[indices], frames.is_raw[indices])
        resized = F.interpolate(image, self._config.depth_model_size, mode="bicubic")
        with enable_mixed_precision():
            disparity = self._model(resized * 2 - 1).predicted_depth
        reduced = F.interpolate(disparity[:, None].float(), frames.disparity.shape[2:], mode="area")
        frames.disparity[indices] = (reduced / (reduced.mean((2, 3), True) + 1e-6)).half()
        frames.weights[indices, Label.DISPARITY] = 1


def add_relative_depth(pools: FramePools, config: EstimatorConfig) -> None:
    """Label about `config.disparity_frame_count` frames, most of them photos."""
    labeller = DepthLabeller(config)
    fraction = min(config.disparity_frame_count / sum(map(len, pools.values())), 1)
    for frames in pools.values():
        preference = torch.where(frames.weights[:, Label.CAMERA] > 0, 1.0, _PHOTO_PREFERENCE)
        for indices in torch.multinomial(preference, math.ceil(fraction * len(frames))).split(_BATCH_SIZE):
            labeller.label_frames(frames, indices)

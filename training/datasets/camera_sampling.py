"""Random cameras, distributed like those of plates."""

import math

import torch
from torch import Tensor

from ...model_runtime.inference.tensor_layout import WIDE_ASPECT, PatchGrid, select_patch_grid
from ..core.tensors import angles_to_direction, sample_mask, sample_normal, sample_uniform


def get_grid_probabilities(patch_count: int) -> dict[PatchGrid, float]:
    """Return the landscape, wide and portrait grids, each with its fraction of the frames."""
    return {
        select_patch_grid(aspect, patch_count): fraction for aspect, fraction in ((1.3, 0.5), (2, 0.32), (0.7, 0.18))
    }


def _get_aspect_range(grid: PatchGrid) -> tuple[float, float]:
    if grid[1] < grid[0]:
        return 0.52, 1.0
    return (0.98, 1.55) if grid[1] / grid[0] < WIDE_ASPECT else (1.5, 2.3)


def sample_cameras(count: int, grid: PatchGrid, min_view_code: float = -1.5) -> tuple[Tensor, Tensor]:
    """Return log aspects and camera codes, as `Frames` has them. `min_view_code` limits the longest lens."""
    low_aspect, high_aspect = _get_aspect_range(grid)
    log_aspect = sample_uniform(math.log(low_aspect), math.log(high_aspect), count)
    is_standard_lens = sample_mask(0.75, count)
    view_code = torch.where(is_standard_lens, sample_normal(0.22, count) - 0.24, sample_uniform(-1.5, 0.5, count))
    view_code = torch.where(view_code < min_view_code, sample_uniform(min_view_code, 0, count), view_code)
    pitch = (sample_normal(0.13, count) - 0.04) * (view_code + 0.25).clamp(max=0).exp()
    pitch = torch.where(sample_mask(0.22, count), pitch + sample_normal(0.35, count) - 0.12, pitch).clamp(-1.2, 1.0)
    # A panorama's sky is segmented in wide views that point upward.
    is_skyward = sample_mask(0.03, count)
    pitch = torch.where(is_skyward, sample_uniform(0.3, 1.3, count), pitch)
    view_code = torch.where(is_skyward, sample_uniform(-0.3, 0.7, count), view_code)
    roll = sample_normal(0.025, count) * torch.where(sample_mask(0.1, count), 4, 1)
    unusual_height = (sample_normal(0.8, count) + 0.1).clamp(-1.7, 2.6)
    log_height = torch.where(sample_mask(0.3, count), unusual_height, 0) + sample_normal(0.12, count)
    return log_aspect, torch.stack([view_code, pitch, roll, log_height], 1)


def get_camera_axes(log_aspect: Tensor, camera: Tensor, heading: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return (N, 3) right and up vectors that reach the image's edges at depth 1, and the unit forward vector."""
    forward = angles_to_direction(heading, camera[:, 1])
    level_right = angles_to_direction(heading + math.pi / 2, torch.zeros_like(heading))
    level_up = torch.linalg.cross(level_right, forward)
    roll = camera[:, 2:3]
    aspect = log_aspect.exp()[:, None]
    half_height = camera[:, :1].exp() / (1 + aspect**2).sqrt()
    right = (level_right * roll.cos() + level_up * roll.sin()) * half_height * aspect
    up = (level_up * roll.cos() - level_right * roll.sin()) * half_height
    return right, up, forward

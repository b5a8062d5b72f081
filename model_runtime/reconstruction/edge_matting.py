"""The position of a grid's depth edges in a larger image, to a fraction of its pixels.

A cell is the square between four of the grid's pixel centres. In the cells on and beside an edge, coverage is the sum
of two scores: the blurred outline, which has no stair steps, and a local linear discriminant of the two sides' colours.
"""

from dataclasses import dataclass, fields

import numpy as np

from ..imaging.guided_filter import apply_box_filter
from .edge_snapping import encode_colours
from .grid_filters import dilate_grid, get_cell_corners, get_corner_offsets
from .surface_grid import DEPTH_EDGE_STEP

# In cells.
_WINDOW_OFFSETS = np.arange(-3, 5)
_OUTLINE_SIGMA = 1.15
_COLOUR_SIGMA = 2.5
_PURITY_SIGMA = 0.8

_NEIGHBOUR_PENALTY = 0.4
_COLOUR_VARIANCE = 0.02**2
"""Added to the covariance of the encoded colours."""
_HALF_CONFIDENCE_SEPARATION = 3.0
"""The Mahalanobis distance between the sides' mean colours at which colour has half its weight."""
_COLOUR_WEIGHT = 0.9
_CHOKE = 0.12
"""Subtracted from the score. A pixel that mixes both sides would otherwise draw the background as a halo."""
_MIN_GAIN = 1.2
_GAIN_PER_TEXEL = 0.35


@dataclass(frozen=True)
class EdgeCells:
    """The (N,) cells that a depth edge crosses or adjoins.

    Attributes:
        is_cut: Whether the edge crosses the cell.
        nearest: The flat index of a pixel on the edge's near side.
        farthest: The same for its far side.
        thresholds: The log depth that separates the sides.
    """

    rows: np.ndarray
    columns: np.ndarray
    is_cut: np.ndarray
    nearest: np.ndarray
    farthest: np.ndarray
    thresholds: np.ndarray

    def select(self, is_selected: np.ndarray) -> "EdgeCells":
        return EdgeCells(*(getattr(self, field.name)[is_selected] for field in fields(self)))


@dataclass(frozen=True)
class EdgeCoverage:
    """The (P,) pixels of a large image that lie in edge cells.

    Attributes:
        pixels: Their flat indices.
        cells: The index of each one's cell.
        coverage: The fraction of each that the near side covers.
    """

    pixels: np.ndarray
    cells: np.ndarray
    coverage: np.ndarray


def find_edge_cells(log_depth: np.ndarray, is_flat: np.ndarray) -> EdgeCells:
    """Return the cells that an edge crosses, and their neighbours. Each takes the largest edge in or beside it."""
    corners = get_cell_corners(log_depth)
    is_cut = (np.ptp(corners, axis=0) > DEPTH_EDGE_STEP) & ~get_cell_corners(is_flat).all(0)
    rows, columns = np.nonzero(dilate_grid(is_cut, 1))
    down, right = np.mgrid[-1:2, -1:2].reshape(2, 9, 1)
    disparity_steps = np.ptp(np.exp(-corners), axis=0) * is_cut
    neighbour_steps = np.pad(disparity_steps, 1)[rows + 1 + down, columns + 1 + right]
    choices = (neighbour_steps / (1 + _NEIGHBOUR_PENALTY * np.hypot(down, right))).argmax(0)
    column_count = log_depth.shape[1]
    origins = (rows + down[choices, 0]) * column_count + columns + right[choices, 0]
    offsets = get_corner_offsets(column_count)
    edge_corners = log_depth.take(origins + offsets[:, None])
    nearest = origins + offsets[edge_corners.argmin(0)]
    farthest = origins + offsets[edge_corners.argmax(0)]
    thresholds = -np.log((np.exp(-edge_corners.min(0)) + np.exp(-edge_corners.max(0))) / 2)
    return EdgeCells(rows, columns, is_cut[rows, columns], nearest, farthest, thresholds)


def _create_kernels(centres: np.ndarray, sigma: float) -> np.ndarray:
    """Return (window pixels, K) normalized Gaussians at (K, 2) rows and columns from a cell's first corner."""
    profiles = np.exp(-0.5 * ((_WINDOW_OFFSETS[:, None, None] - centres) / sigma) ** 2)
    kernels = (profiles[:, None, :, 0] * profiles[None, :, :, 1]).reshape(-1, len(centres))
    return (kernels / kernels.sum(0)).astype(np.float32)


def _gather_windows(values: np.ndarray, cells: EdgeCells) -> np.ndarray:
    """Return (N, ..., window pixels) from (rows, columns, ...) values."""
    widths = [(-_WINDOW_OFFSETS[0], _WINDOW_OFFSETS[-1])] * 2 + [(0, 0)] * (values.ndim - 2)
    size = len(_WINDOW_OFFSETS)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, widths, "edge"), (size, size), (0, 1))
    return windows[cells.rows, cells.columns].reshape(len(cells.rows), *values.shape[2:], size**2)


def _fit_discriminants(is_near: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Return (N, 5) colour models from (N, window pixels) sides and (N, 3, window pixels) colours.

    The first four values are an affine function of colour that is `c` on the near side and `-c` on the far side. The
    last is the confidence `c`.
    """
    window_pixels = np.stack(np.meshgrid(_WINDOW_OFFSETS, _WINDOW_OFFSETS, indexing="ij"), -1).reshape(-1, 2)
    near_share = is_near @ _create_kernels(window_pixels, _PURITY_SIGMA)
    falloff = _create_kernels(np.full((1, 2), 0.5), _COLOUR_SIGMA)[:, 0]
    # Pixels beside the edge mix both colours, or are on the wrong side. They count only where a side has no others.
    weights = np.stack([is_near * near_share, (1 - is_near) * (1 - near_share)], -1)
    for _ in range(3):
        weights *= weights
    weights = weights * falloff[:, None] + np.float32(1e-12)
    weights /= weights.sum(1, keepdims=True)
    means = colours @ weights
    second_moments = (colours * (weights[:, None, :, 0] + weights[:, None, :, 1])) @ colours.transpose(0, 2, 1)
    covariance = (second_moments - means @ means.transpose(0, 2, 1)) / 2 + _COLOUR_VARIANCE * np.eye(3)
    difference = means[..., 0] - means[..., 1]
    direction = np.linalg.solve(covariance, difference[..., None])[..., 0]
    squared_separation = (direction * difference).sum(1)
    slopes = 2 * direction / (squared_separation + _HALF_CONFIDENCE_SEPARATION**2)[:, None]
    confidence = (slopes * difference).sum(1) / 2
    return np.column_stack([slopes, -(slopes * means.mean(2)).sum(1), confidence])


def _list_pixels(
    cells: EdgeCells, grid_shape: tuple[int, ...], shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the (P,) flat index and cell of each pixel in `cells`, and its offsets down and right within that cell."""
    starts = []
    counts = []
    fractions = []
    for size, grid_size, indices in zip(shape, grid_shape, (cells.rows, cells.columns)):
        coordinates = (np.arange(size) + 0.5) * grid_size / size - 0.5
        owners = np.floor(coordinates).astype(int).clip(0, grid_size - 2)
        fractions.append((coordinates - owners).clip(0, 1).astype(np.float32))
        starts.append(np.searchsorted(owners, indices))
        counts.append(np.searchsorted(owners, indices, "right") - starts[-1])
    areas = counts[0] * counts[1]
    ranks = np.arange(areas.sum()) - (areas.cumsum() - areas).repeat(areas)
    rows, columns = np.divmod(ranks.astype(np.int32), counts[1].astype(np.int32).repeat(areas))
    rows += starts[0].repeat(areas)
    columns += starts[1].repeat(areas)
    pixel_indices = rows.astype(np.intp) * shape[1] + columns
    return pixel_indices, np.arange(len(areas)).repeat(areas), fractions[0].take(rows), fractions[1].take(columns)


def _fit_colour_models(
    cells: EdgeCells, is_near: np.ndarray, grid_shape: tuple[int, ...], pixels: np.ndarray
) -> np.ndarray:
    """Return the (N, 5) colour models of all `cells`: the means of those fitted to the cut cells around each."""
    rows, columns = (
        ((np.arange(count) + 0.5) * size / count).astype(int) for count, size in zip(grid_shape, pixels.shape)
    )
    # Point samples keep the texture's variance, which a resized image would hide from the discriminant.
    grid_colours = encode_colours(pixels[rows][:, columns])
    cut_cells = cells.select(cells.is_cut)
    models = np.zeros((*grid_shape[:2], 6), np.float32)
    models[cut_cells.rows, cut_cells.columns, :5] = _fit_discriminants(
        is_near[cells.is_cut], _gather_windows(grid_colours, cut_cells)
    )
    models[cut_cells.rows, cut_cells.columns, 5] = 1
    models = apply_box_filter(models, 1)[cells.rows, cells.columns]
    return models[:, :5] / np.maximum(models[:, 5:], np.float32(1e-6))


def compute_edge_coverage(cells: EdgeCells, log_depth: np.ndarray, pixels: np.ndarray) -> EdgeCoverage:
    """Locate the edges of (rows, columns) `log_depth` in `pixels`, the (H, W, 3) linear plate."""
    is_near = (_gather_windows(log_depth, cells) <= cells.thresholds[:, None]).astype(np.float32)
    pixel_indices, cell_indices, down, right = _list_pixels(cells, log_depth.shape, pixels.shape)
    corner_kernels = _create_kernels(np.array([(0, 0), (0, 1), (1, 0), (1, 1)]), _OUTLINE_SIGMA)
    top_left, top_right, bottom_left, bottom_right = (2 * (is_near @ corner_kernels) - 1).T.take(cell_indices, 1)
    top = top_left + right * (top_right - top_left)
    outline_scores = top + down * (bottom_left + right * (bottom_right - bottom_left) - top)

    models = _fit_colour_models(cells, is_near, log_depth.shape, pixels).take(cell_indices, 0)
    colours = encode_colours(pixels.reshape(-1, 3).take(pixel_indices, 0))
    colour_scores = (np.einsum("ij,ij->i", colours, models[:, :3]) + models[:, 3]).clip(-models[:, 4], models[:, 4])
    texel_count = len(pixels) / len(log_depth)
    if radius := round(texel_count / 4):
        image = np.zeros(pixels.shape[0] * pixels.shape[1], np.float32)
        image[pixel_indices] = colour_scores
        offsets = radius * np.array([-1, 1, -pixels.shape[1], pixels.shape[1]])
        colour_scores = (2 * colour_scores + sum(image.take(pixel_indices + step, mode="clip") for step in offsets)) / 6
    # Colour fades out towards the cells' border, so that a highlight or a shadow beside the edge makes no hole.
    scores = outline_scores + _COLOUR_WEIGHT * (1 - np.square(outline_scores**2)) * colour_scores - _CHOKE
    gain = max(_MIN_GAIN, _GAIN_PER_TEXEL * texel_count)
    return EdgeCoverage(pixel_indices, cell_indices, np.clip(0.5 + gain * scores, 0, 1))

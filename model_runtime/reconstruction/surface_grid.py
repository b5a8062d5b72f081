"""The record that the reconstruction's steps pass on. Lengths are in eye heights, and the camera is at the origin."""

from dataclasses import dataclass

import numpy as np

MAX_DEPTH = 1000.0
"""In eye heights. The sky has this depth."""
MAX_LOG_DEPTH = float(np.log(MAX_DEPTH))
DEPTH_EDGE_STEP = 0.12
"""Neighbouring pixels whose log depths differ by more than this lie on different surfaces."""
UP = np.array([0, 0, 1], np.float32)


@dataclass(frozen=True)
class SurfaceGrid:
    """(rows, columns) maps of the visible surfaces. Vectors have x to the right, y along the heading and z up.

    Attributes:
        rays: (rows, columns, 3) vectors through the pixel centres, with depth 1 along the optical axis.
        log_depth: Along the optical axis.
        error: The expected absolute error of `log_depth`.
        normal: (rows, columns, 3) unit vectors.
        is_flat: Whether the pixel lies on the ground plane, z = -1.
    """

    rays: np.ndarray
    log_depth: np.ndarray
    error: np.ndarray
    normal: np.ndarray
    is_flat: np.ndarray

    @property
    def is_standing(self) -> np.ndarray:
        """Whether each pixel is neither the ground plane nor the sky."""
        return ~self.is_flat & (self.log_depth < MAX_LOG_DEPTH - DEPTH_EDGE_STEP)

    @property
    def height(self) -> np.ndarray:
        """Above the ground plane."""
        return 1 + self.rays[..., 2] * np.exp(self.log_depth)


def compute_plane_log_depth(rays: np.ndarray) -> np.ndarray:
    """Return the log depth at which (..., 3) rays meet the ground plane, or `MAX_LOG_DEPTH` if they miss it."""
    return -np.log(np.maximum(-rays[..., 2], 1 / MAX_DEPTH))


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("...k,...k->...", vectors, vectors) + 1e-18)[..., None]


def create_surface_grid(
    rays: np.ndarray, log_depth: np.ndarray, error: np.ndarray, normal: np.ndarray, is_flat: np.ndarray
) -> SurfaceGrid:
    """Return a grid whose flat pixels lie exactly on the ground plane."""
    plane_log_depth = compute_plane_log_depth(rays)
    is_flat = is_flat & (rays[..., 2] < -1 / MAX_DEPTH)
    log_depth = np.where(is_flat, plane_log_depth, np.minimum(log_depth, MAX_LOG_DEPTH)).astype(np.float32)
    normal = normalize_vectors(normal).astype(np.float32, copy=False)
    for axis in range(3):
        normal[..., axis][is_flat] = UP[axis]
    return SurfaceGrid(rays, log_depth, error, normal, is_flat)


def move_surfaces(grid: SurfaceGrid, log_depth: np.ndarray) -> SurfaceGrid:
    """Return the grid with new depths for its standing pixels. Those that end up beneath the ground become ground."""
    log_depth = np.where(grid.is_standing, log_depth, grid.log_depth)
    is_flat = grid.is_flat | (log_depth >= compute_plane_log_depth(grid.rays))
    return create_surface_grid(grid.rays, log_depth, grid.error, grid.normal, is_flat)


def compute_normal_steps(grid: SurfaceGrid, axis: int) -> np.ndarray:
    """Return the change of log depth from each pixel to the next along `axis`, as the normals imply it."""
    rays = np.moveaxis(grid.rays, axis, 0)
    normal = np.moveaxis(grid.normal, axis, 0)
    mean_normal = normal[:-1] + normal[1:]
    # The limit keeps a surface that is seen edge-on, or from behind, finite.
    incidences = [np.maximum(-np.einsum("ijk,ijk->ij", mean_normal, part), 0.1) for part in (rays[:-1], rays[1:])]
    return np.moveaxis(np.log(incidences[0] / incidences[1]), 0, axis)


def compute_unexplained_steps(grid: SurfaceGrid, axis: int) -> np.ndarray:
    """Return the change of log depth to the next pixel along `axis`, less the part that the normals explain."""
    steps = np.diff(grid.log_depth, axis=axis)
    slope_steps = compute_normal_steps(grid, axis)
    return steps - np.clip(steps, np.minimum(slope_steps, 0), np.maximum(slope_steps, 0))

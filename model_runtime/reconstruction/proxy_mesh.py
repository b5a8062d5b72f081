"""The proxy: a mesh of what stands on the ground, cut at depth edges, and a rim that carries those edges' matte."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.camera import get_pixel_centres
from ..imaging.guided_filter import apply_box_filter
from ..imaging.resampling import resize_image
from .edge_matting import compute_edge_coverage, find_edge_cells
from .grid_filters import get_cell_corners, get_corner_offsets, label_components
from .scene_geometry import Reconstruction
from .surface_grid import DEPTH_EDGE_STEP, MAX_LOG_DEPTH, SurfaceGrid, move_surfaces

_MARGIN_ERROR_MULTIPLE = 0.3
"""Surfaces recede by this many expected errors, so that an object near one is shown rather than cut."""
_UNSURE_ERROR = 0.35
_UNSURE_ERROR_MULTIPLE = 1.0
"""The further multiple of the error in excess of `_UNSURE_ERROR`."""
_MAX_PROXY_LOG_DEPTH = np.log(100)
_MIN_FRAGMENT_FRACTION = 5e-4
_MIN_TEXELS_PER_CELL = 3
_COVERAGE_TOLERANCE = 0.005


@dataclass(frozen=True)
class QuadMesh:
    """Quadrilaterals that face the camera.

    Attributes:
        positions: (V, 3) vertices.
        image_points: (V, 2) their (u, v) in the plate, from the top left.
        faces: (F, 4) vertex indices.
    """

    positions: np.ndarray
    image_points: np.ndarray
    faces: np.ndarray

    @staticmethod
    def concatenate(meshes: Sequence["QuadMesh"]) -> "QuadMesh":
        offsets = np.cumsum([0, *(len(mesh.positions) for mesh in meshes)])
        return QuadMesh(
            np.concatenate([mesh.positions for mesh in meshes]),
            np.concatenate([mesh.image_points for mesh in meshes]),
            np.concatenate([mesh.faces + offset for mesh, offset in zip(meshes, offsets)]),
        )

    def select_faces(self, is_selected: np.ndarray) -> "QuadMesh":
        indices, faces = np.unique(self.faces[is_selected], return_inverse=True)
        return QuadMesh(self.positions[indices], self.image_points[indices], faces.reshape(-1, 4))


@dataclass(frozen=True)
class Proxy:
    """Meshes in eye heights, with the camera at the origin, y along its heading and z up. They omit the level ground.

    Attributes:
        surface: Opaque. Where a depth edge crosses a cell, it holds the far side.
        rim: The near side of those cells.
        matte: (H, W) the opacity of `rim`.
    """

    surface: QuadMesh
    rim: QuadMesh
    matte: np.ndarray


def _apply_safety_margin(grid: SurfaceGrid) -> SurfaceGrid:
    """Move surfaces away by their uncertainty, and remove fragments and distant surfaces."""
    weights = grid.is_standing / np.maximum(grid.error, 1e-3) ** 2
    # The error peaks along every outline, where the edge's position is unsure but its surface's depth is not.
    error = apply_box_filter(weights * grid.error, 4) / np.maximum(apply_box_filter(weights, 4), 1e-9)
    margin = _MARGIN_ERROR_MULTIPLE * error + _UNSURE_ERROR_MULTIPLE * np.maximum(error - _UNSURE_ERROR, 0)
    log_depth = grid.log_depth + margin
    labels = label_components(grid.is_standing, grid.log_depth, DEPTH_EDGE_STEP)
    is_fragment = np.bincount(labels.ravel())[labels] < _MIN_FRAGMENT_FRACTION * labels.size
    is_enclosed = apply_box_filter(grid.is_standing.astype(np.float32), 3) > 0.7
    log_depth[(is_fragment & ~is_enclosed) | (log_depth > _MAX_PROXY_LOG_DEPTH)] = MAX_LOG_DEPTH
    return move_surfaces(grid, log_depth)


def _build_mesh(
    reconstruction: Reconstruction, rows: np.ndarray, columns: np.ndarray, corner_log_depths: np.ndarray
) -> QuadMesh:
    """Return a face for each of F cells, given (4, F) depths. Corners with the same pixel and depth share a vertex."""
    shape = reconstruction.grid.log_depth.shape
    pixel_indices = ((rows * shape[1] + columns)[:, None] + get_corner_offsets(shape[1])).ravel()
    log_depths = corner_log_depths.T.ravel().astype(np.float32)
    keys = (pixel_indices.astype(np.int64) << 32) | log_depths.view(np.uint32)
    _, vertices, faces = np.unique(keys, return_index=True, return_inverse=True)
    image_points = get_pixel_centres(*shape)
    # The outer vertices move from their pixel centres to the frame's border.
    image_points[:, [0, -1], 0] = (0, 1)
    image_points[[0, -1], :, 1] = ((0,), (1,))
    image_points = image_points.reshape(-1, 2)[pixel_indices[vertices]]
    rays = reconstruction.camera.get_rays(image_points, reconstruction.aspect)
    return QuadMesh(rays * np.exp(log_depths[vertices])[:, None], image_points, faces.reshape(-1, 4))


def build_proxy(reconstruction: Reconstruction, pixels: np.ndarray) -> Proxy:
    """Mesh a reconstruction. The matte has the edges of `pixels`, the (H, W, 3) linear plate, and at least its size."""
    grid = _apply_safety_margin(reconstruction.grid)
    shape = grid.log_depth.shape
    if len(pixels) < _MIN_TEXELS_PER_CELL * shape[0]:
        pixels = resize_image(pixels, *(_MIN_TEXELS_PER_CELL * size for size in shape))
    cells = find_edge_cells(grid.log_depth, grid.is_flat)
    cells = cells.select(grid.is_standing.take(cells.nearest))
    edges = compute_edge_coverage(cells, grid.log_depth, pixels)
    mean_coverage = np.bincount(edges.cells, edges.coverage, len(cells.rows)) / np.bincount(edges.cells)
    is_opaque = mean_coverage > 1 - _COVERAGE_TOLERANCE
    is_rim = ~is_opaque & (mean_coverage > _COVERAGE_TOLERANCE)

    sources = get_cell_corners(np.arange(grid.log_depth.size).reshape(shape))
    corners = sources[:, cells.rows, cells.columns]
    is_near = grid.log_depth.take(corners) <= cells.thresholds
    near_sources = np.where(is_near, corners, cells.nearest)
    sources[:, cells.rows, cells.columns] = np.where(
        is_opaque, near_sources, np.where(is_near, cells.farthest, corners)
    )
    log_depths = grid.log_depth.take(sources)
    is_surface = grid.is_standing.take(sources).any(0) & (log_depths.max(0) < _MAX_PROXY_LOG_DEPTH + DEPTH_EDGE_STEP)

    matte = np.zeros(pixels.shape[:2], np.float32)
    # Texture filtering reads a texel beyond the rim's cells, so the matte continues there.
    is_rim_pixel = is_rim[edges.cells] & (edges.coverage > 0)
    rim_pixels = edges.pixels[is_rim_pixel]
    rim_coverage = edges.coverage[is_rim_pixel]
    for down, right in ((-1, -1), (-1, 1), (1, -1), (1, 1), (-1, 0), (1, 0), (0, -1), (0, 1)):
        matte.put(rim_pixels + (down * matte.shape[1] + right), rim_coverage, mode="clip")
    matte.put(edges.pixels, edges.coverage)
    surface_rows, surface_columns = np.nonzero(is_surface)
    return Proxy(
        _build_mesh(reconstruction, surface_rows, surface_columns, log_depths[:, is_surface]),
        _build_mesh(
            reconstruction, cells.rows[is_rim], cells.columns[is_rim], grid.log_depth.take(near_sources[:, is_rim])
        ),
        matte,
    )

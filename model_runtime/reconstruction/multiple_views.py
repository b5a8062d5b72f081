"""Reconstructions in a shared world: alignment to a point cloud, and fusion of a clip's frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..geometry.camera import Camera, Viewpoint
from ..imaging.guided_filter import apply_box_filter
from .edge_snapping import encode_colours
from .grid_filters import dilate_grid, fill_holes, open_mask, resize_grid
from .proxy_mesh import Proxy, QuadMesh
from .scene_geometry import Reconstruction
from .surface_grid import move_surfaces

_MIN_POINT_COUNT = 12
_OUTLIER_RESIDUAL = 0.3
"""In log depth, from the median. A point beyond it is hidden in this view, or is a mismatch."""
_CORRECTION_CELL_SIZE = 4
"""In grid samples. The correction is smooth, so it is solved on cells of this size, three by three."""
_LAYER_SPACING = 0.25
"""In log depth. Points correct the surfaces within about this of their own predicted depth."""
_ALIGNED_ERROR = 0.03
_TRANSIENT_COLOUR_DISTANCE = 0.12
_MAX_TRANSIENT_FRACTION = 0.2
_MIN_MEDIAN_FRAME_COUNT = 3
_DISTINCT_DISTANCE = 0.5
"""In eye heights. Viewpoints are distinct if they are this far apart, or turned by `_DISTINCT_FOV_FRACTION`."""
_DISTINCT_FOV_FRACTION = 0.15


@dataclass(frozen=True)
class PosedReconstruction:
    reconstruction: Reconstruction
    viewpoint: Viewpoint

    def to_world(self, positions: np.ndarray) -> np.ndarray:
        """Convert (..., 3) positions from the reconstruction's frame to the world's."""
        viewpoint = self.viewpoint
        return viewpoint.position + positions @ _get_level_axes(viewpoint) * viewpoint.eye_height

    def from_world(self, positions: np.ndarray) -> np.ndarray:
        viewpoint = self.viewpoint
        return (positions - viewpoint.position) @ _get_level_axes(viewpoint).T / viewpoint.eye_height

    def get_standing_points(self) -> np.ndarray:
        """Return the (N, 3) world positions of the pixels that are neither level ground nor sky."""
        grid = self.reconstruction.grid
        return self.to_world(grid.rays[grid.is_standing] * np.exp(grid.log_depth[grid.is_standing])[:, None])


def _get_level_axes(viewpoint: Viewpoint) -> np.ndarray:
    return Camera(1.0).get_axes(viewpoint.heading)


def _is_in_frame(viewpoint: Viewpoint, positions: np.ndarray) -> np.ndarray:
    return (np.abs(viewpoint.project_points(positions) - 0.5) < 0.5).all(-1)


def _project_points(view: PosedReconstruction, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat pixel indices and log depths of those (N, 3) world positions that fall on standing pixels."""
    grid = view.reconstruction.grid
    row_count, column_count = grid.log_depth.shape
    positions = positions[_is_in_frame(view.viewpoint, positions)]
    columns, rows = (view.viewpoint.project_points(positions) * (column_count, row_count)).astype(int).T
    indices = rows * column_count + columns
    depths = view.from_world(positions) @ view.viewpoint.camera.get_axes()[1]
    is_kept = grid.is_standing.take(indices) & (depths > 0)
    return indices[is_kept], np.log(depths[is_kept])


def align_to_points(view: PosedReconstruction, positions: np.ndarray, trust: float = 1.0) -> PosedReconstruction:
    """Move the standing surfaces towards (N, 3) world `positions`, by a smooth field that respects depth edges.

    Args:
        view: Returned unchanged if too few points fall on it.
        positions: May include points that the view does not see.
        trust: The share of the correction to apply. At 1, the points also reduce the expected error.
    """
    grid = view.reconstruction.grid
    shape = grid.log_depth.shape
    indices, log_depths = _project_points(view, positions)
    residuals = log_depths - grid.log_depth.take(indices)
    if len(residuals) < _MIN_POINT_COUNT:
        return view
    offset = np.quantile(residuals, 0.5, method="lower")
    is_inlier = np.abs(residuals - offset) < _OUTLIER_RESIDUAL
    indices = indices[is_inlier]
    residuals = residuals[is_inlier] - offset
    correction = np.full(shape, offset)
    support = np.zeros(shape)
    layers = grid.log_depth / _LAYER_SPACING
    point_layers = layers.take(indices)
    coarse_shape = np.maximum(np.array(shape) // _CORRECTION_CELL_SIZE, 1)
    rows, columns = np.divmod(indices, shape[1])
    cells = rows * coarse_shape[0] // shape[0] * coarse_shape[1] + columns * coarse_shape[1] // shape[1]
    for layer in range(int(np.floor(point_layers.min())), int(np.ceil(point_layers.max())) + 1):
        point_weights = np.maximum(1 - np.abs(point_layers - layer), 0)
        weights, sums = (
            9 * apply_box_filter(np.bincount(cells, values, coarse_shape.prod()).reshape(coarse_shape), 1)
            for values in (point_weights, point_weights * residuals)
        )
        density = np.minimum(weights / 2, 1)
        membership = np.maximum(1 - np.abs(layers - layer), 0)
        correction += membership * resize_grid(fill_holes(sums / np.maximum(weights, 1e-12), density), shape)
        support += membership * resize_grid(density, shape)
    log_depth = grid.log_depth + trust * correction
    error = grid.error
    if trust == 1:
        error = error + support * (np.minimum(error, _ALIGNED_ERROR) - error)
    grid = move_surfaces(replace(grid, error=error), log_depth)
    return replace(view, reconstruction=replace(view.reconstruction, grid=grid))


def remove_transients(key_pixels: np.ndarray, frames: Sequence[np.ndarray]) -> np.ndarray:
    """Return a static camera's (H, W, 3) key frame, with the median of `frames` where something passes through it.

    If much of the image differs, the camera or the light has changed, and the key frame is returned as it is.
    """
    if len(frames) < _MIN_MEDIAN_FRAME_COUNT:
        return key_pixels
    median = np.median(frames, 0)
    distances = np.linalg.norm(encode_colours(median) - encode_colours(key_pixels), axis=-1)
    is_transient = dilate_grid(open_mask(distances > _TRANSIENT_COLOUR_DISTANCE, 1), 4)
    if is_transient.mean() > _MAX_TRANSIENT_FRACTION:
        return key_pixels
    return np.where(is_transient[..., None], median, key_pixels)


def select_distinct_views(viewpoints: Sequence[Viewpoint], max_count: int) -> list[int]:
    """Return the indices of up to `max_count` viewpoints, from 0, each the farthest from those before it."""
    positions = np.array([viewpoint.position for viewpoint in viewpoints]) / viewpoints[0].eye_height
    axes = np.array([viewpoint.camera.get_axes(viewpoint.heading)[1] for viewpoint in viewpoints])
    poses = np.hstack([positions / _DISTINCT_DISTANCE, axes / (_DISTINCT_FOV_FRACTION * viewpoints[0].camera.fov)])
    distances = np.linalg.norm(poses[:, None] - poses, axis=-1)
    indices = [0]
    while len(indices) < max_count and (gaps := distances[indices].min(0)).max() > 1:
        indices.append(int(gaps.argmax()))
    return indices


def reconcile_views(views: Sequence[PosedReconstruction]) -> list[PosedReconstruction]:
    """Move each view's surfaces to the mean of all the views that see them."""
    if len(views) == 1:
        return list(views)
    clouds = [view.get_standing_points()[::4] for view in views]
    return [
        align_to_points(view, np.concatenate(clouds[:index] + clouds[index + 1 :]), 1 - 1 / len(views))
        for index, view in enumerate(views)
    ]


def fuse_proxies(views: Sequence[PosedReconstruction], proxies: Sequence[Proxy]) -> Proxy:
    """Return one proxy in the first view's frame. Each view adds the faces that no earlier view has in its frame.

    The mattes, which have one size, are stacked from top to bottom, and the image points refer to that stack.
    """

    def convert_mesh(index: int, mesh: QuadMesh) -> QuadMesh:
        positions = views[index].to_world(mesh.positions)
        is_new = np.ones(len(mesh.faces), bool)
        for earlier_view in views[:index]:
            is_new &= ~_is_in_frame(earlier_view.viewpoint, positions)[mesh.faces].all(1)
        image_points = (mesh.image_points + np.array([0, index])) / (1, len(views))
        converted = QuadMesh(views[0].from_world(positions), image_points, mesh.faces)
        return converted.select_faces(is_new) if index else converted

    return Proxy(
        QuadMesh.concatenate([convert_mesh(index, proxy.surface) for index, proxy in enumerate(proxies)]),
        QuadMesh.concatenate([convert_mesh(index, proxy.rim) for index, proxy in enumerate(proxies)]),
        np.concatenate([proxy.matte for proxy in proxies]),
    )

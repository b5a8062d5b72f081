"""The geometry of one plate, and its estimation."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ValidationError
from ..estimation.lighting_estimate import Estimate
from ..estimation.plate import Plate, crop_letterbox
from ..geometry.camera import Camera, get_pixel_centres
from ..imaging.guided_filter import upsample_guided
from ..imaging.resampling import downscale_image, resize_image
from ..inference.estimator import DenseMaps, encode_image, predict_dense_maps
from ..inference.preprocessing import normalize_exposure
from .edge_matting import compute_edge_coverage, find_edge_cells
from .edge_snapping import remove_slivers, snap_edges
from .grid_filters import label_components, resize_grid
from .ground_anchoring import anchor_to_ground
from .ground_plane import flatten_doubtful_objects, flatten_ground
from .surface_grid import DEPTH_EDGE_STEP, MAX_LOG_DEPTH, UP, SurfaceGrid, create_surface_grid, move_surfaces
from .wall_planes import Wall, compute_wall_heading, fit_walls

GRID_SIZE = 320
"""The number of samples on the long side of a reconstruction, and so of its proxy mesh."""
_DETAILED_PATCH_COUNT = 768
"""At this size the network resolves posts, railings and stair risers, which are narrower than a patch at 192."""
_MASK_SIZE = 1024
_HALF_CONFIDENCE_ERROR = 0.15
_REGION_STEP = 0.04
_REGION_DEPTH_RANGE = 0.25
"""In log depth, either side of a picked point."""


def _get_rays(camera: Camera, aspect: float, shape: tuple[int, ...]) -> np.ndarray:
    return camera.get_rays(get_pixel_centres(*shape[:2]), aspect).astype(np.float32)


def _get_pixel_index(image_point: ArrayLike, shape: tuple[int, ...]) -> tuple[int, int]:
    u, v = np.asarray(image_point, float)
    if not (0 <= u <= 1 and 0 <= v <= 1):
        raise ValidationError(f"Image point ({u:g}, {v:g}) is off the plate. Both run from 0 to 1, from its top left.")
    return min(int(v * shape[0]), shape[0] - 1), min(int(u * shape[1]), shape[1] - 1)


@dataclass(frozen=True)
class Geometry:
    """(rows, columns) maps in a plate's shape. Vectors have x to the right, y along the camera's heading and z up.

    Attributes:
        depth: Metres along the camera's axis. The sky and black bars are 1000 eye heights away.
        normal: (rows, columns, 3) unit vectors.
        sky: A probability, like `ground` and `sunlit`.
        confidence: Of `depth`: 1 on level ground, 0.5 at an expected error of 15%, and 0 in the sky.
        camera: The camera that the maps agree with.
        eye_height: Its height above the level ground, in metres.
        wall_heading: The azimuth in [-π/4, π/4] that the main walls are parallel or normal to, if there is one.
    """

    depth: np.ndarray
    normal: np.ndarray
    sky: np.ndarray
    ground: np.ndarray
    sunlit: np.ndarray
    confidence: np.ndarray
    camera: Camera
    eye_height: float
    wall_heading: float | None

    def pick_point(self, image_point: ArrayLike) -> np.ndarray:
        """Return the (3,) position that image point (u, v) shows, in metres from the ground under the camera."""
        row, column = _get_pixel_index(image_point, self.depth.shape)
        if not self.confidence[row, column]:
            raise ValidationError("The image point is in the sky. Pick a point on a surface.")
        row_count, column_count = self.depth.shape
        centre = np.array([(column + 0.5) / column_count, (row + 0.5) / row_count])
        return self.camera.get_rays(centre, column_count / row_count) * self.depth[row, column] + self.eye_height * UP


@dataclass(frozen=True)
class Reconstruction:
    """A plate's surfaces at up to `GRID_SIZE`, in eye heights.

    Attributes:
        masks: (rows, columns, 3) the sky, ground and sunlit probabilities, at the size of `grid`.
        aspect: The plate's width over its height.
    """

    grid: SurfaceGrid
    masks: np.ndarray
    walls: tuple[Wall, ...]
    camera: Camera
    aspect: float

    def to_geometry(self, pixels: np.ndarray, eye_height: float) -> Geometry:
        """Return metric maps with the size and the edges of `pixels`, the (H, W, 3) linear plate."""
        grid = self.grid
        shape = pixels.shape[:2]
        log_depth = -np.log(resize_grid(np.exp(-grid.log_depth), shape))
        attributes = np.dstack([grid.error, grid.is_flat, grid.normal]).astype(np.float32)
        resampled = resize_image(attributes, *shape)
        cells = find_edge_cells(grid.log_depth, grid.is_flat)
        guide = normalize_exposure(pixels)[0]
        edges = compute_edge_coverage(cells, grid.log_depth, guide)
        sources = np.where(edges.coverage > 0.5, *(side[edges.cells] for side in (cells.nearest, cells.farthest)))
        log_depth.put(edges.pixels, grid.log_depth.take(sources))
        resampled.reshape(-1, 5)[edges.pixels] = attributes.reshape(-1, 5)[sources]
        rays = _get_rays(self.camera, self.aspect, shape)
        full = create_surface_grid(rays, log_depth, resampled[..., 0], resampled[..., 2:], resampled[..., 1] > 0.5)
        full = move_surfaces(full, full.log_depth)
        confidence = np.where(full.is_standing, 1 / (1 + (full.error / _HALF_CONFIDENCE_ERROR) ** 2), full.is_flat)
        masks = upsample_guided(self.masks, downscale_image(guide, _MASK_SIZE))
        sky, ground, sunlit = np.moveaxis(resize_image(masks, *shape).clip(0, 1), -1, 0)
        depth = np.exp(full.log_depth) * np.float32(eye_height)
        heading = compute_wall_heading(self.walls)
        return Geometry(depth, full.normal, sky, ground, sunlit, confidence, self.camera, eye_height, heading)

    def select_region(self, image_point: ArrayLike, pixels: np.ndarray) -> np.ndarray:
        """Return the (H, W) coverage of the object at image point (u, v), with the linear `pixels`' edges."""
        grid = self.grid
        index = _get_pixel_index(image_point, grid.log_depth.shape)
        if not grid.is_standing[index]:
            raise ValidationError("No object was found at that point. Click its middle, or paint the matte.")
        is_in_range = grid.is_standing & (np.abs(grid.log_depth - grid.log_depth[index]) < _REGION_DEPTH_RANGE)
        labels = label_components(is_in_range, grid.log_depth, _REGION_STEP)
        is_selected = labels == labels[index]
        layers = np.where(is_selected, 0, 2 * DEPTH_EDGE_STEP)
        edges = compute_edge_coverage(find_edge_cells(layers, np.zeros_like(is_selected)), layers, pixels)
        coverage = resize_grid(is_selected, pixels.shape).round()
        coverage.put(edges.pixels, edges.coverage)
        return coverage


def refine_maps(maps: DenseMaps, pixels: np.ndarray, camera: Camera, aspect: float) -> Reconstruction:
    """Make the network's `maps` agree with `camera`, the ground plane and the edges of the linear plate `pixels`."""
    guide = downscale_image(pixels, GRID_SIZE)
    rays = _get_rays(camera, aspect, maps.log_depth.shape)
    grid = remove_slivers(snap_edges(flatten_ground(maps, rays), guide, rays, radius=3))
    grid, walls = fit_walls(flatten_doubtful_objects(anchor_to_ground(grid), maps.ground))
    grid = remove_slivers(snap_edges(grid, guide, _get_rays(camera, aspect, guide.shape), radius=2))
    masks = resize_image(np.dstack([maps.sky, maps.ground, maps.sunlit]), *guide.shape[:2])
    return Reconstruction(move_surfaces(grid, grid.log_depth), masks, walls, camera, aspect)


def _add_bars(inner: Reconstruction, fractions: np.ndarray, camera: Camera, aspect: float) -> Reconstruction:
    """Pad the reconstruction of the central (2,) `fractions` of a plate's height and width with empty pixels."""
    bar_sizes = np.round(np.array(inner.masks.shape[:2]) * (1 / fractions - 1) / 2).astype(int)

    def pad_map(values: np.ndarray, fill_value: float = 0) -> np.ndarray:
        widths = [(size, size) for size in bar_sizes] + [(0, 0)] * (values.ndim - 2)
        return np.pad(values, widths, constant_values=fill_value)

    grid = inner.grid
    log_depth = pad_map(grid.log_depth, MAX_LOG_DEPTH)
    rays = _get_rays(camera, aspect, log_depth.shape)
    grid = create_surface_grid(
        rays, log_depth, pad_map(grid.error), pad_map(grid.normal - UP) + UP, pad_map(grid.is_flat)
    )
    return Reconstruction(grid, pad_map(inner.masks), inner.walls, camera, aspect)


def reconstruct_plate(
    plate_pixels: np.ndarray, estimate: Estimate, camera: Camera, is_detailed: bool = True
) -> Reconstruction:
    """Run the network on the (H, W, 3) linear plate inside any black bars, and refine its maps.

    Unless `is_detailed`, the network runs at the light estimate's size, whose backbone features are usually cached.
    """
    pixels = normalize_exposure(crop_letterbox(plate_pixels))[0]
    fractions = np.array(pixels.shape[:2]) / plate_pixels.shape[:2]
    u, v = 0.5 + (np.array(camera.principal_point) - 0.5) / fractions[::-1]
    fov = float(2 * np.arctan(np.tan(camera.fov / 2) * fractions[1]))
    cropped_camera = replace(camera, fov=fov, principal_point=(float(u), float(v)))
    image = encode_image(pixels, estimate.models, _DETAILED_PATCH_COUNT if is_detailed else None)
    reconstruction = refine_maps(predict_dense_maps(image, cropped_camera), pixels, cropped_camera, image.aspect)
    return _add_bars(reconstruction, fractions, camera, plate_pixels.shape[1] / plate_pixels.shape[0])


def estimate_geometry(
    plate: Plate, estimate: Estimate, eye_height: float | None = None, pixels: np.ndarray | None = None
) -> Geometry:
    """Estimate a plate's depth, normals and masks.

    Args:
        plate: The image.
        estimate: Its lighting estimate, whose camera the maps agree with.
        eye_height: The camera's height in metres, if it is known better than the estimate's.
        pixels: The (H, W, 3) linear plate at the size that the maps should have. Defaults to `plate.pixels`.
    """
    eye_height = estimate.eye_height if eye_height is None else eye_height
    if not 0 < eye_height < np.inf:
        raise ValidationError(f"eye_height must be a positive number of metres, not {eye_height:g}.")
    reconstruction = reconstruct_plate(plate.pixels, estimate, estimate.camera)
    return reconstruction.to_geometry(plate.pixels if pixels is None else pixels, eye_height)

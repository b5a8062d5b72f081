"""The continuation of tall walls outside the frame, for reflections."""

import numpy as np

from .grid_filters import get_cell_corners
from .proxy_mesh import QuadMesh
from .scene_geometry import Reconstruction
from .wall_planes import Wall

_PLANE_TOLERANCE = 0.02
_BORDER_COLUMN_COUNT = 4
_MIN_BORDER_FRACTION = 0.1
# In eye heights.
_MIN_HEIGHT = 1.5
_MAX_TILE_LENGTH = 6.0
_TILE_COUNT = 4
_CELLS_PER_SIDE = 12


def _extend_wall(reconstruction: Reconstruction, wall: Wall) -> list[QuadMesh]:
    grid = reconstruction.grid
    positions = grid.rays[..., :2] * np.exp(grid.log_depth)[..., None]
    is_wall = grid.is_standing & (np.abs(positions @ wall.normal / wall.distance + 1) < _PLANE_TOLERANCE)
    if not is_wall.any() or (height := np.quantile(grid.height[is_wall], 0.95)) < _MIN_HEIGHT:
        return []
    meshes = []
    for side, border in ((-1, slice(_BORDER_COLUMN_COUNT)), (1, slice(-_BORDER_COLUMN_COUNT, None))):
        if is_wall[:, border].mean() < _MIN_BORDER_FRACTION:
            continue
        outward = side * np.array([-wall.normal[1], wall.normal[0]])
        offsets = positions @ outward
        start = np.median(offsets[:, border][is_wall[:, border]])
        tile_length = min(start - np.quantile(offsets[is_wall], 0.05), _MAX_TILE_LENGTH)
        tiles, heights = np.meshgrid(
            np.linspace(0, _TILE_COUNT, _TILE_COUNT * _CELLS_PER_SIDE + 1), np.linspace(height, 0, _CELLS_PER_SIDE + 1)
        )
        vertices, sources = (
            np.dstack(
                [(start + distances * tile_length)[..., None] * outward - wall.distance * wall.normal, heights - 1]
            )
            for distances in (tiles, -_mirror_repeat(tiles))
        )
        vertex_points, source_points = (
            reconstruction.camera.project_directions(points, reconstruction.aspect) for points in (vertices, sources)
        )
        faces = get_cell_corners(np.arange(tiles.size).reshape(tiles.shape)).reshape(4, -1).T
        mesh = QuadMesh(vertices.reshape(-1, 3), _mirror_repeat(source_points).reshape(-1, 2), faces)
        is_in_frame = (np.abs(vertex_points - 0.5) < 0.5).all(-1).ravel()
        meshes.append(mesh.select_faces(~is_in_frame[faces].any(1)))
    return meshes


def _mirror_repeat(coordinates: np.ndarray) -> np.ndarray:
    return 1 - np.abs(coordinates % 2 - 1)


def extend_walls(reconstruction: Reconstruction) -> list[QuadMesh]:
    """Continue each tall wall that reaches a side of the frame, with mirrored copies of its visible part."""
    return [mesh for wall in reconstruction.walls for mesh in _extend_wall(reconstruction, wall)]

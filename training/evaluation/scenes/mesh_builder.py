"""Accumulation of a scene's triangles from primitives. Lengths are in metres, and Z is up."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

type Vector = Sequence[float] | np.ndarray


class Material(IntEnum):
    """The value is the index of the mesh's material slot."""

    GROUND = 0
    TURF = 1
    PAVING = 2
    SNOW = 3
    WALL = 4
    MASONRY = 5
    ROUGH = 6
    MATTE = 7
    GLOSS = 8
    LEAF = 9
    WATER = 10


@dataclass(frozen=True)
class Surface:
    """A material, and the mean linear RGB albedo that its texture modulates."""

    material: Material
    colour: Vector


@dataclass(frozen=True)
class MeshPart:
    """`vertices` is (V, 3) in world space, and `triangles` is (T, 3) indices into it."""

    vertices: np.ndarray
    triangles: np.ndarray
    surface: Surface
    is_smooth: bool


def _triangulate_quads(quads: np.ndarray) -> np.ndarray:
    return np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]])


_BOX_VERTICES = np.array([(x, y, z) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (0, 1)])
_BOX_TRIANGLES = _triangulate_quads(
    np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (1, 5, 7, 3), (0, 2, 6, 4)])
)


@cache
def _triangulate_rings(ring_count: int, side_count: int) -> np.ndarray:
    """Return the triangles that join successive closed rings of vertices."""
    indices = np.arange(ring_count * side_count).reshape(ring_count, side_count)
    neighbours = np.roll(indices, -1, 1)
    return _triangulate_quads(np.stack([indices[:-1], neighbours[:-1], neighbours[1:], indices[1:]], -1).reshape(-1, 4))


class MeshBuilder:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.parts: list[MeshPart] = []
        self._rotation = np.eye(3)
        self._origin = np.zeros(3)

    @contextmanager
    def use_local_frame(self, x: float, y: float, yaw: float | None = None) -> Iterator[None]:
        """Translate the current frame by (x, y), and rotate it by `yaw` radians, or at random if None."""
        parent_rotation = self._rotation
        parent_origin = self._origin
        if yaw is None:
            yaw = self.rng.uniform(0, 2 * np.pi)
        rotation = np.array([[np.cos(yaw), np.sin(yaw), 0], [-np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])
        self._origin = parent_origin + np.array([x, y, 0]) @ parent_rotation
        self._rotation = rotation @ parent_rotation
        yield
        self._rotation = parent_rotation
        self._origin = parent_origin

    def _add_part(self, vertices: np.ndarray, triangles: np.ndarray, surface: Surface, is_smooth: bool = False) -> None:
        world_vertices = vertices.reshape(-1, 3) @ self._rotation + self._origin
        self.parts.append(MeshPart(world_vertices, triangles, surface, is_smooth))

    def add_box(self, base_centres: ArrayLike, size: Vector, surface: Surface, top_scale: Vector = (1, 1)) -> None:
        """Add one box at each of the (..., 3) `base_centres`. `top_scale` scales the upper face in X and Y."""
        vertices = _BOX_VERTICES * size
        vertices[1::2, :2] *= top_scale
        offsets = np.reshape(base_centres, (-1, 1, 3))
        triangles = _BOX_TRIANGLES + len(vertices) * np.arange(len(offsets))[:, None, None]
        self._add_part(offsets + vertices, triangles.reshape(-1, 3), surface)

    def add_tube(self, start: Vector, end: Vector, radius: float, surface: Surface, taper: float = 1) -> None:
        """Add a capped cone frustum, whose radius at `end` is `taper * radius`."""
        axis = np.subtract(end, start)
        perpendicular_axes = np.linalg.svd(axis[None])[2][1:]
        angles = np.arange(8) * np.pi / 4
        ring = radius * np.column_stack([np.cos(angles), np.sin(angles)]) @ perpendicular_axes
        rings = np.stack([0 * ring, ring, ring, axis + taper * ring, axis + taper * ring, axis + 0 * ring])
        self._add_part(rings + start, _triangulate_rings(*rings.shape[:2]), surface, True)

    def add_ellipsoid(
        self, centre: Vector, radii: Vector, surface: Surface, displacement: float = 0, is_smooth: bool = True
    ) -> None:
        """Add an ellipsoid. `displacement` is the amplitude of random radial waves, relative to the radius."""
        latitude, longitude = np.meshgrid(np.linspace(-1, 1, 8) * np.pi / 2, np.arange(12) * np.pi / 6, indexing="ij")
        ring_radius = np.cos(latitude)
        sphere = np.dstack([ring_radius * np.cos(longitude), ring_radius * np.sin(longitude), np.sin(latitude)])
        waves = np.sin(sphere @ self.rng.normal(0, 2.5, (3, 6)) + self.rng.uniform(0, 7, 6)).mean(-1, keepdims=True)
        vertices = sphere * (1 + 2 * displacement * waves) * radii + centre
        self._add_part(vertices, _triangulate_rings(*sphere.shape[:2]), surface, is_smooth)

    def add_triangles(self, centres: np.ndarray, size: Vector, surface: Surface) -> None:
        """Add a random triangle at each of the (N, 3) `centres`, for leaves and grass."""
        vertices = centres[:, None] + self.rng.normal(size=(len(centres), 3, 3)) * size
        self._add_part(vertices, np.arange(3 * len(centres)).reshape(-1, 3), surface)

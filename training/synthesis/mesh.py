"""A triangle mesh with four material slots, and its primitives. Units are metres, z is up and the ground is z = 0."""

from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

# Random choices are NumPy scalars.
Integer = int | np.integer
Real = float | np.number

SLOT_COUNT = 4
CUBE_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
CUBE_QUADS = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
QUAD_TRIANGLES = np.array([[0, 1, 2], [0, 2, 3]])
UP = np.array([0.0, 0.0, 1.0])
HORIZONTAL = np.array([1.0, 1.0, 0.0])


def normalize_vectors(vectors: ArrayLike) -> np.ndarray:
    """Scale (..., n) vectors to unit length. A zero vector stays zero."""
    array = np.asarray(vectors, float)
    return array / (np.linalg.norm(array, axis=-1, keepdims=True) + 1e-12)


def get_rotation(axis: int, angle: float) -> np.ndarray:
    """Return the (3, 3) right-handed rotation by `angle` radians about coordinate axis `axis`."""
    i = (axis + 1) % 3
    j = (axis + 2) % 3
    matrix = np.eye(3)
    matrix[[i, i, j, j], [i, j, i, j]] = np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)
    return matrix


def stack_points(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> np.ndarray:
    """Broadcast three coordinates to (..., 3) points."""
    return np.stack(np.broadcast_arrays(x, y, z), -1).astype(float)


def triangulate_grid(values: np.ndarray) -> np.ndarray:
    """Convert (rows, columns, 3) vertex values to (n, 3, 3), two consecutive triangles for each cell."""
    quads = np.stack([values[:-1, :-1], values[1:, :-1], values[1:, 1:], values[:-1, 1:]], 2)
    return quads[:, :, QUAD_TRIANGLES].reshape(-1, 3, 3)


class Mesh:
    """Accumulates two-sided triangles, each with a material slot and a tint that multiplies its albedo.

    `footprint` is (min x, min y, max x, max y) for collision tests; None derives it from the low triangles.
    """

    def __init__(self) -> None:
        self.parts: list[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]] = []
        self.footprint: tuple[float, float, float, float] | None = None

    def get_arrays(self) -> tuple[np.ndarray, ...]:
        """Return corners (n, 3, 3), vertex normals (n, 3, 3), slots (n,) and tints (n,), without zero-area faces."""
        arrays = [np.concatenate(column) for column in zip(*self.parts)]
        edges = arrays[0][:, 1:] - arrays[0][:, :1]
        has_area = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) > 1e-9
        return tuple(array[has_area] for array in arrays)

    def add_triangles(
        self, corners: np.ndarray, slot: ArrayLike = 0, tint: ArrayLike = 1.0, normals: np.ndarray | None = None
    ) -> None:
        """Add (n, 3, 3) `corners`, flat-shaded unless vertex `normals` are given."""
        face_normals = normalize_vectors(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
        vertex_normals = np.repeat(face_normals[:, None], 3, 1)
        if normals is not None:
            vertex_normals = np.where(np.linalg.norm(normals, axis=-1, keepdims=True) > 0.99, normals, vertex_normals)
        count = len(corners)
        self.parts.append((corners, vertex_normals, np.broadcast_to(slot, count), np.broadcast_to(tint, count)))

    def add_quads(self, corners: ArrayLike, slot: Integer = 0, tint: ArrayLike = 1.0) -> None:
        """Add (..., 4, 3) quadrilaterals, with one `tint` or one for each."""
        quads = np.reshape(corners, (-1, 4, 3)).astype(float)
        tints = np.repeat(np.broadcast_to(tint, len(quads)), 2)
        self.add_triangles(quads[:, QUAD_TRIANGLES].reshape(-1, 3, 3), slot, tints)

    def add_boxes(
        self,
        centers: ArrayLike,
        size: ArrayLike,
        slot: Integer = 0,
        tint: ArrayLike = 1.0,
        rotation: np.ndarray | None = None,
    ) -> None:
        """Add a box of `size` at each of the (..., 3) `centers`, rotated about its own center."""
        corners = CUBE_CORNERS * np.asarray(size)
        if rotation is not None:
            corners = corners @ rotation.T
        quads = corners[CUBE_QUADS] + np.reshape(centers, (-1, 1, 1, 3))
        self.add_quads(quads, slot, np.repeat(np.broadcast_to(tint, len(quads)), len(CUBE_QUADS)))

    def add_grid(self, points: np.ndarray, slot: ArrayLike = 0, tint: ArrayLike = 1.0, is_smooth: bool = True) -> None:
        """Add a surface through (rows, columns, 3) `points`. `slot` and `tint` broadcast over its cells."""
        cell_shape = (points.shape[0] - 1, points.shape[1] - 1)
        slots, tints = (np.repeat(np.broadcast_to(values, cell_shape), 2) for values in (slot, tint))
        normals = normalize_vectors(np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1)))
        self.add_triangles(triangulate_grid(points), slots, tints, triangulate_grid(normals) if is_smooth else None)

    def add_tube(
        self,
        path: ArrayLike,
        radii: ArrayLike,
        slot: Integer = 0,
        side_count: Integer = 6,
        tint: Real = 1.0,
        is_smooth: bool = True,
    ) -> None:
        """Add rings of `radii` at the (n, 3) `path` points, perpendicular to the line between its ends."""
        points = np.array(path, float)
        axis = normalize_vectors(points[-1] - points[0])
        tangent = normalize_vectors(np.cross(axis, [0.31, 0.95, 0.02]))
        angles = np.linspace(0, 2 * np.pi, side_count + 1)[:, None]
        ring = np.cos(angles) * tangent + np.sin(angles) * np.cross(axis, tangent)
        self.add_grid(
            points[:, None] + np.broadcast_to(radii, len(points))[:, None, None] * ring, slot, tint, is_smooth
        )

    def add_lathe(
        self,
        center: ArrayLike,
        profile: ArrayLike,
        slot: Integer = 0,
        side_count: Integer = 14,
        tint: Real = 1.0,
        axis: int = 2,
    ) -> None:
        """Revolve (n, 2) `profile` rows of (radius, offset) about `axis`, with sharp edges between the rows."""
        radii, offsets = np.asarray(profile, float).T[..., None]
        angles = np.linspace(0, 2 * np.pi, side_count + 1) + np.pi / side_count
        points = np.roll(stack_points(radii * np.cos(angles), radii * np.sin(angles), offsets), axis - 2, -1)
        for row in range(len(points) - 1):
            self.add_grid(points[row : row + 2] + np.asarray(center), slot, tint, int(side_count) > 8)

    def add_superellipsoid(
        self,
        center: ArrayLike,
        radii: ArrayLike,
        slot: Integer = 0,
        power: Real = 1.0,
        tint: Real = 1.0,
        row_count: int = 8,
    ) -> None:
        """Add an ellipsoid for `power` 1, which tends to a box as `power` tends to 0."""
        points = get_sphere_grid(row_count)
        self.add_grid(np.sign(points) * np.abs(points) ** power * np.asarray(radii) + np.asarray(center), slot, tint)

    def add_mesh(
        self, other: Self, offset: ArrayLike = 0.0, rotation: np.ndarray | None = None, scale: float = 1.0
    ) -> None:
        """Add a copy of `other`, scaled, then rotated, then translated."""
        matrix = np.eye(3) if rotation is None else rotation.T
        for corners, normals, slots, tints in other.parts:
            self.parts.append((corners @ matrix * scale + np.asarray(offset), normals @ matrix, slots, tints))


def get_sphere_grid(row_count: int) -> np.ndarray:
    """Return (row_count, 2 * row_count - 1, 3) points of the unit sphere, from pole to pole."""
    polar = np.linspace(0, np.pi, row_count)[:, None]
    azimuth = np.linspace(0, 2 * np.pi, 2 * row_count - 1)
    return stack_points(np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)).round(12)


def get_rough_sphere_grid(rng: np.random.Generator, row_count: int, roughness: float, power: Real = 1.0) -> np.ndarray:
    """Return a unit superellipsoid's grid, displaced radially by ridged noise of amplitude `roughness`."""
    points = get_sphere_grid(row_count)
    points = np.sign(points) * np.abs(points) ** power
    frequencies = np.array([1, 1.5, 2, 3, 5, 8, 12])
    waves = np.abs(np.sin(points @ (rng.normal(size=(3, 7)) * frequencies) + rng.uniform(0, 6, 7))) / frequencies
    return points * (1 + roughness * (waves.sum(-1, keepdims=True) - 1.9))

"""Collects a scene's instances, puts them on the ground, and drops those that collide."""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .catalog import FAMILIES, MeshLibrary
from .collisions import Collision, reject_overlaps
from .packing import CAMERA_COUNT, Scene, encode_kinds
from .props import FENCE_LENGTH
from .terrain import interpolate_heights
from .vegetation import HEDGE_LENGTH

Option = TypeVar("Option")

CAMERA_CLEARANCE = 0.7
MIN_HEADROOM_SCALE = 0.8
ROW_REACH = 70.0
SLAB_DEPTH = 0.3
SEED_LIMIT = 1 << 20
INSTANCE_DTYPE = np.dtype([
    ("x", float), ("y", float), ("z", float), ("scale", float, 3), ("heading", float), ("mesh", int), ("seed", int),
    ("kinds", int), ("collision", int), ("follows_slope", bool), ("avoids_paving", bool),
])  # fmt: skip


class SceneBuilder:
    """A scene under construction. Layouts set the (CAMERA_COUNT, 2) `cameras` and any `water_level`."""

    def __init__(self, library: MeshLibrary, rng: np.random.Generator, terrain: str, ground_kind: str) -> None:
        self.library = library
        self.rng = rng
        self.ground_kind = ground_kind
        self.cameras = rng.normal(0, 4, (CAMERA_COUNT, 2))
        self.water_level = -np.inf
        self.is_indoor = False
        self.groups: list[np.ndarray] = []
        self.pavings: list[tuple[float, float, float, float, float]] = []
        mesh = self.choose_meshes(terrain, 1)[0]
        self.heights = library.heights[mesh]
        self.add_instances(terrain, 0, 0, heading=0, z=0, kinds=ground_kind, meshes=mesh)

    def sample_flag(self, probability: float) -> bool:
        """Return True with `probability`."""
        return self.rng.random() < probability

    def choose_option(self, *options: Option) -> Option:
        """Return one of `options`, uniformly."""
        return options[self.rng.integers(len(options))]

    def choose_meshes(self, family: str, count: int) -> np.ndarray:
        """Return `count` random mesh indices of `family`."""
        indices = self.library.indices[family]
        return indices[self.rng.integers(len(indices), size=count)]

    def add_instances(
        self,
        family: str,
        x: ArrayLike,
        y: ArrayLike,
        *,
        heading: ArrayLike | None = None,
        scale: ArrayLike = 1.0,
        z: ArrayLike = np.nan,
        kinds: str | None = None,
        meshes: ArrayLike | None = None,
        style_count: int = 0,
        avoids_paving: bool = False,
        collision: Collision | None = None,
    ) -> None:
        """Add an instance of `family` at each `x`, `y`.

        `heading` is in radians about z, and random by default. `scale` is a scalar, (n,) or (n, 3). A NaN `z` puts
        the instance on the ground. A positive `style_count` limits the number of distinct meshes and materials.
        """
        count = np.broadcast(x, y).size
        defaults = FAMILIES[family]
        rows = np.empty(count, INSTANCE_DTYPE)
        styles = self.rng.integers(style_count, size=count) if style_count else np.arange(count)
        rows["x"] = x
        rows["y"] = y
        rows["z"] = z
        rows["scale"] = scale if np.ndim(scale) == 2 else np.reshape(scale, (-1, 1))
        rows["heading"] = self.rng.uniform(0, 2 * np.pi, count) if heading is None else heading
        rows["mesh"] = self.choose_meshes(family, style_count or count)[styles] if meshes is None else meshes
        rows["seed"] = self.rng.integers(SEED_LIMIT) + styles
        rows["kinds"] = encode_kinds(kinds or defaults.kinds)
        rows["collision"] = defaults.collision if collision is None else collision
        rows["follows_slope"] = defaults.follows_slope
        rows["avoids_paving"] = avoids_paving
        self.groups.append(rows)

    def scatter_instances(
        self,
        family: str,
        mean_count: float,
        radii: tuple[float, float],
        scales: tuple[float, float] = (0.95, 1.05),
        *,
        kinds: str | None = None,
        style_count: int = 0,
        avoids_paving: bool = True,
    ) -> None:
        """Add about `mean_count` instances in the annulus between `radii`, denser towards its center."""
        count = int(mean_count * self.rng.uniform(0.4, 1.5))
        distances = radii[0] + (radii[1] - radii[0]) * self.rng.random(count) ** 0.7
        angles = self.rng.uniform(0, 2 * np.pi, count)
        scale = scales[0] * (scales[1] / scales[0]) ** self.rng.random(count)
        self.add_instances(
            family,
            distances * np.cos(angles),
            distances * np.sin(angles),
            scale=scale,
            kinds=kinds,
            style_count=style_count,
            avoids_paving=avoids_paving,
        )

    def add_row(
        self, family: str, x: float, step: float, heading: float | None, occupancy: float, style_count: int = 0
    ) -> None:
        """Add instances every `step` metres along y at `x`, each with probability `occupancy`."""
        y = np.arange(-ROW_REACH, ROW_REACH, step) + self.rng.uniform(0, step)
        self.add_instances(family, x, y[self.rng.random(len(y)) < occupancy], heading=heading, style_count=style_count)

    def add_boundary(self, x: float) -> None:
        """Add a hedge, a fence or a wall with a few gaps, along y at `x`."""
        family, length = self.choose_option(("fence", FENCE_LENGTH), ("fence", FENCE_LENGTH), ("hedge", HEDGE_LENGTH))
        self.add_row(family, x, length, 0, 0.88, self.choose_option(1, 1, 3))

    def add_boxes(
        self, x: ArrayLike, y: ArrayLike, z: ArrayLike, size: ArrayLike, kind: str, heading: float = 0.0
    ) -> None:
        """Add boxes of one material, centered on `x`, `y`, `z`, with a (3,) or (n, 3) `size`."""
        self.add_instances("slab", x, y, z=z, scale=np.atleast_2d(size), heading=heading, kinds=kind, style_count=1)

    def add_paving(self, x: ArrayLike, y: ArrayLike, width: float, length: float, top: float, kind: str) -> None:
        """Add axis-aligned slabs on level terrain, which objects and cameras stand on at height `top`."""
        self.add_boxes(x, y, top - SLAB_DEPTH / 2, [width, length, SLAB_DEPTH], kind)
        self.pavings.extend((a, b, width / 2, length / 2, top) for a, b in np.broadcast(x, y))

    def share_materials(self, kind: str, first_group: int) -> None:
        """Give one material seed to all instances of `kind` from `groups[first_group]` onwards."""
        seed = self.rng.integers(SEED_LIMIT)
        code = encode_kinds(kind)
        for rows in self.groups[first_group:]:
            rows["seed"][rows["kinds"] == code] = seed

    def get_paving_heights(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the top of the highest paving at each point, or -inf."""
        center_x, center_y, half_width, half_length, top = np.reshape(self.pavings, (-1, 5)).T[..., None]
        is_inside = (np.abs(x - center_x) <= half_width) & (np.abs(y - center_y) <= half_length)
        return np.where(is_inside, top, -np.inf).max(0, initial=-np.inf)

    def get_ground_heights(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the height of the terrain or of the paving on it."""
        return np.maximum(interpolate_heights(self.heights, x, y), self.get_paving_heights(x, y))

    def select_instances(self, rows: np.ndarray) -> np.ndarray:
        """Return the `rows` that are clear of the cameras, the water, each other and any paving that they avoid."""
        is_accepted = ~(rows["avoids_paving"] & np.isfinite(self.get_paving_heights(rows["x"], rows["y"])))
        is_accepted &= ~(
            np.isnan(rows["z"]) & (interpolate_heights(self.heights, rows["x"], rows["y"]) < self.water_level)
        )
        footprints = self.library.footprints[rows["mesh"]].reshape(-1, 2, 2) * rows["scale"][:, None, :2]
        # Scaling down brings a crown or a roof to eye level, so all of the mesh then counts.
        is_low = rows["scale"][:, 2] < MIN_HEADROOM_SCALE
        footprints[is_low] = self.library.bounds[rows["mesh"][is_low], :, :2] * rows["scale"][is_low, None, :2]
        offset_x, offset_y = footprints.mean(1).T
        cos = np.cos(rows["heading"])
        sin = np.sin(rows["heading"])
        x = rows["x"] + cos * offset_x - sin * offset_y
        y = rows["y"] + sin * offset_x + cos * offset_y
        half_extents = (footprints[:, 1] - footprints[:, 0]) / 2
        dx = self.cameras[:, :1] - x
        dy = self.cameras[:, 1:] - y
        gaps = np.maximum(
            np.abs(dx * cos + dy * sin) - half_extents[:, 0], np.abs(dy * cos - dx * sin) - half_extents[:, 1]
        )
        is_accepted &= (gaps.min(0) > CAMERA_CLEARANCE) | (rows["collision"] == Collision.NONE)
        reject_overlaps(np.column_stack([x, y, half_extents, cos, sin]), rows["collision"].copy(), is_accepted)
        return rows[is_accepted]

    def build_scene(self) -> Scene:
        """Resolve the collisions and the heights, and return the instances' transforms."""
        rows = self.select_instances(np.concatenate(self.groups, dtype=INSTANCE_DTYPE))
        x = rows["x"]
        y = rows["y"]
        matrices = np.zeros((len(rows), 3, 4))
        matrices[:, 0, 0] = np.cos(rows["heading"])
        matrices[:, 1, 0] = np.sin(rows["heading"])
        matrices[:, 0, 1] = -matrices[:, 1, 0]
        matrices[:, 1, 1] = matrices[:, 0, 0]
        matrices[:, 2, 2] = 1
        matrices[..., :3] *= rows["scale"][:, None]
        matrices[..., 3] = np.column_stack(
            [x, y, np.where(np.isnan(rows["z"]), self.get_ground_heights(x, y), rows["z"])]
        )
        sheared = np.flatnonzero(rows["follows_slope"])
        for axis in range(2):
            reach = np.abs(self.library.bounds[rows["mesh"][sheared], :, axis]).max(1) * 0.7
            dx, dy = matrices[sheared, :2, axis].T * reach
            ahead = interpolate_heights(self.heights, x[sheared] + dx, y[sheared] + dy)
            behind = interpolate_heights(self.heights, x[sheared] - dx, y[sheared] - dy)
            matrices[sheared, 2, axis] = (ahead - behind) / (2 * reach)
        camera_heights = np.maximum(self.get_ground_heights(*self.cameras.T), self.water_level)
        cameras = np.column_stack([self.cameras, camera_heights])
        return Scene(rows["mesh"], matrices, rows["kinds"], rows["seed"], cameras, self.is_indoor)

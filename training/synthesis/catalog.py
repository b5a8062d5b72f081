"""The families of meshes, and the library of their variants that layouts choose from."""

from collections.abc import Callable
from dataclasses import dataclass
from types import MappingProxyType
from zlib import crc32

import numpy as np

from . import buildings, furniture, people, props, terrain, vegetation, vehicles
from .collisions import Collision
from .mesh import Mesh
from .packing import PackedMesh, pack_mesh

# Geometry that is entirely above this height, in metres, is not part of a footprint.
HEADROOM = 2.3


@dataclass(frozen=True)
class MeshFamily:
    """A mesh generator, with its slots' default material `kinds`. `follows_slope` shears instances onto the terrain."""

    generate: Callable[[np.random.Generator], Mesh]
    variant_count: int
    kinds: str
    collision: Collision = Collision.SOLID
    follows_slope: bool = False


FAMILIES = MappingProxyType({
    "plain": MeshFamily(terrain.make_plain, 10, "soil", Collision.NONE),
    "hills": MeshFamily(terrain.make_hills, 14, "soil", Collision.NONE),
    "coast": MeshFamily(terrain.make_coast, 8, "sand", Collision.NONE),
    "tree": MeshFamily(vegetation.make_tree, 44, "bark leaf", Collision.SOFT),
    "bare_tree": MeshFamily(vegetation.make_bare_tree, 16, "bark", Collision.SOFT),
    "conifer": MeshFamily(vegetation.make_conifer, 18, "bark needle", Collision.SOFT),
    "palm": MeshFamily(vegetation.make_palm, 8, "bark leaf", Collision.SOFT),
    "bush": MeshFamily(vegetation.make_bush, 28, "bark leaf petal", Collision.SOFT),
    "hedge": MeshFamily(vegetation.make_hedge, 10, "bark leaf", follows_slope=True),
    "grass": MeshFamily(vegetation.make_grass, 24, "bark blade", Collision.NONE, True),
    "flowers": MeshFamily(vegetation.make_flowers, 10, "bark leaf petal", Collision.SOFT, True),
    "litter": MeshFamily(vegetation.make_litter, 4, "soil", Collision.NONE, True),
    "grove": MeshFamily(vegetation.make_grove, 8, "bark canopy", Collision.NONE, True),
    "slab": MeshFamily(props.make_slab, 1, "paving", Collision.NONE),
    "rock": MeshFamily(props.make_rock, 40, "rock", Collision.SOFT),
    "pebbles": MeshFamily(props.make_pebbles, 12, "rock", Collision.NONE, True),
    "stain": MeshFamily(props.make_stain, 20, "asphalt", Collision.NONE),
    "manhole": MeshFamily(props.make_manhole, 4, "asphalt", Collision.NONE),
    "building": MeshFamily(buildings.make_building, 200, "wall trim glass roof"),
    "house": MeshFamily(buildings.make_house, 100, "wall trim glass roof"),
    "tower": MeshFamily(buildings.make_tower, 30, "wall trim glass roof"),
    "gate": MeshFamily(buildings.make_gate, 8, "stone", Collision.NONE),
    "bridge": MeshFamily(buildings.make_bridge, 12, "stone"),
    "shop_front": MeshFamily(buildings.make_shop_front, 50, "sign trim glass cloth", Collision.NONE),
    "car": MeshFamily(vehicles.make_car, 70, "gloss metal windscreen reflector", follows_slope=True),
    "heavy_vehicle": MeshFamily(vehicles.make_heavy_vehicle, 12, "gloss metal windscreen reflector"),
    "bicycle": MeshFamily(vehicles.make_bicycle, 8, "gloss metal", follows_slope=True),
    "person": MeshFamily(people.make_person, 160, "cloth trousers skin dark"),
    "street_lamp": MeshFamily(props.make_street_lamp, 24, "post sign lamp reflector"),
    "pole": MeshFamily(props.make_pole, 50, "post sign lamp reflector"),
    "bollard": MeshFamily(props.make_bollard, 16, "post"),
    "signboard": MeshFamily(props.make_signboard, 40, "post sign"),
    "bin": MeshFamily(props.make_bin, 20, "post paint"),
    "bench": MeshFamily(props.make_bench, 12, "post wood", follows_slope=True),
    "fence": MeshFamily(props.make_fence, 60, "trim stone", follows_slope=True),
    "steps": MeshFamily(props.make_steps, 16, "stone"),
    "terrace": MeshFamily(props.make_terrace, 60, "paving"),
    "prop": MeshFamily(props.make_prop, 120, "post stone paint"),
    "table": MeshFamily(furniture.make_table, 16, "wood cloth trim sign"),
    "wall_furniture": MeshFamily(furniture.make_wall_furniture, 40, "wood cloth trim sign"),
})  # fmt: skip


@dataclass(frozen=True)
class MeshLibrary:
    """What layouts need of the meshes: each family's mesh `indices`, (n, 2, 3) `bounds`, (n, 4) `footprints` as
    (min x, min y, max x, max y), and the terrains' `heights` by mesh index."""

    indices: dict[str, np.ndarray]
    bounds: np.ndarray
    footprints: np.ndarray
    heights: dict[int, np.ndarray]


def get_footprint(mesh: Mesh) -> np.ndarray:
    """Return (min x, min y, max x, max y) of the triangles that reach below HEADROOM, unless `mesh` sets its own."""
    if mesh.footprint is not None:
        return np.array(mesh.footprint)
    corners = np.concatenate([part[0] for part in mesh.parts])
    low_corners = corners[corners[..., 2].min(1) < HEADROOM, :, :2]
    return np.concatenate([low_corners.min((0, 1)), low_corners.max((0, 1))])


def build_variant(key: tuple[str, int]) -> tuple[PackedMesh, np.ndarray, np.ndarray | None]:
    """Return the packed mesh, the footprint and any terrain heights for `key`, a family name and a variant index."""
    name, variant = key
    mesh = FAMILIES[name].generate(np.random.default_rng([variant, crc32(name.encode())]))
    return pack_mesh(mesh), get_footprint(mesh), mesh.heights if isinstance(mesh, terrain.Terrain) else None


def build_library(variant_limit: int, map_function: Callable = map) -> tuple[MeshLibrary, list[PackedMesh]]:
    """Generate at most `variant_limit` meshes of each family."""
    keys = [
        (name, index) for name, family in FAMILIES.items() for index in range(min(family.variant_count, variant_limit))
    ]
    meshes, footprints, heights = zip(*map_function(build_variant, keys))
    names = np.array([name for name, _ in keys])
    library = MeshLibrary(
        indices={name: np.flatnonzero(names == name) for name in FAMILIES},
        bounds=np.array([mesh.bounds for mesh in meshes]),
        footprints=np.array(footprints),
        heights={index: grid for index, grid in enumerate(heights) if grid is not None},
    )
    return library, list(meshes)

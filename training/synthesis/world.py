"""Builds the meshes and the scenes of a World, in parallel."""

from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from .bvh import build_bvh
from .catalog import MeshLibrary, build_library
from .layouts import make_scene
from .mesh import Mesh
from .packing import PackedScene, Scene, World, concatenate_world, pack_mesh, pack_scene

__all__ = ["World", "assemble_world", "build_world"]

# Each task pickles the mesh library, so tasks must be large.
SCENES_PER_TASK = 125


def assemble_world(meshes: Sequence[Mesh], scenes: Sequence[Scene]) -> World:
    """Pack explicit `scenes`, whose mesh indices refer to `meshes`."""
    packed_meshes = [pack_mesh(mesh) for mesh in meshes]
    bounds = np.array([mesh.bounds for mesh in packed_meshes])
    return concatenate_world(packed_meshes, [pack_scene(scene, bounds) for scene in scenes])


def build_scenes(library: MeshLibrary, seeds: range) -> list[PackedScene]:
    """Lay out and pack one scene for each of `seeds`."""
    return [pack_scene(make_scene(library, seed), library.bounds) for seed in seeds]


def generate_world(map_function: Callable, seeds: range, variant_limit: int) -> World:
    """Build a World, distributing the work through the order-preserving `map_function`."""
    library, meshes = build_library(variant_limit, map_function)
    batches = [seeds[start : start + SCENES_PER_TASK] for start in range(0, len(seeds), SCENES_PER_TASK)]
    scenes = [scene for batch in map_function(partial(build_scenes, library), batches) for scene in batch]
    return concatenate_world(meshes, scenes)


def build_world(scene_count: int, variant_limit: int = 1000, first_seed: int = 0, worker_count: int = 1) -> World:
    """Build the scenes of consecutive seeds from `first_seed`, with at most `variant_limit` meshes in each family.

    The result does not depend on `worker_count`. With more than 1 worker, the main module must be safe to import.
    """
    for name, value in (("scene_count", scene_count), ("variant_limit", variant_limit), ("worker_count", worker_count)):
        if value < 1:
            raise ValueError(f"{name} must be at least 1, got {value}")
    seeds = range(first_seed, first_seed + scene_count)
    if worker_count == 1:
        return generate_world(map, seeds, variant_limit)
    # Compiling here fills Numba's cache once for all workers.
    build_bvh(np.zeros((1, 3)), np.ones((1, 3)), 1)
    with ProcessPoolExecutor(worker_count) as pool:
        return generate_world(pool.map, seeds, variant_limit)

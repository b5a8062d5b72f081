"""The arrays that the path tracer reads, and their assembly from meshes and instances."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .bvh import build_bvh, concatenate_bvhs
from .materials import KIND_INDICES
from .mesh import SLOT_COUNT, Mesh

CAMERA_COUNT = 6
TRIANGLES_PER_LEAF = 3
ROOT_COLUMN = 12
MESH_COLUMN = 15


@dataclass(frozen=True)
class World:
    """Meshes, and scenes that instance them. Units are metres and z is up. `bvh` describes the nodes.

    Attributes:
        mesh_nodes: int32 (n, 8), the hierarchies over `triangles`.
        triangles: float32 (n, 12): origin, material slot, first edge, tint, second edge, material slot.
        normals: float32 (n, 3, 3), the vertex normals.
        scene_nodes: int32 (n, 8), the hierarchies over `instances`, with one instance in each leaf.
        instances: int32 (n, 16): the bits of the float32 (3, 4) object-from-world matrix, the root in `mesh_nodes`, the
            material seed, a material kind in each of 4 bytes, and the mesh index.
        scene_roots: int32 (scenes,), indices into `scene_nodes`.
        camera_positions: float32 (scenes, CAMERA_COUNT, 3), the ground point under each camera.
        is_indoor: bool (scenes,).
    """

    mesh_nodes: np.ndarray
    triangles: np.ndarray
    normals: np.ndarray
    scene_nodes: np.ndarray
    instances: np.ndarray
    scene_roots: np.ndarray
    camera_positions: np.ndarray
    is_indoor: np.ndarray


@dataclass(frozen=True)
class Scene:
    """Instances: (n,) `mesh_indices`, (n, 3, 4) `world_from_object`, (n,) `kind_codes` and (n,) material `seeds`."""

    mesh_indices: np.ndarray
    world_from_object: np.ndarray
    kind_codes: np.ndarray
    seeds: np.ndarray
    camera_positions: np.ndarray
    is_indoor: bool = False


@dataclass(frozen=True)
class PackedMesh:
    """One mesh's rows of World, and its (2, 3) minimum and maximum corners."""

    nodes: np.ndarray
    triangles: np.ndarray
    normals: np.ndarray
    bounds: np.ndarray


@dataclass(frozen=True)
class PackedScene:
    """One scene's rows of World, without the mesh roots."""

    nodes: np.ndarray
    instances: np.ndarray
    camera_positions: np.ndarray
    is_indoor: bool


def encode_kinds(kinds: str) -> int:
    """Pack space-separated material kind names, repeated to fill the slots, into the bytes of one integer."""
    names = kinds.split()
    return sum(KIND_INDICES[names[slot % len(names)]] << 8 * slot for slot in range(SLOT_COUNT))


def pack_mesh(mesh: Mesh) -> PackedMesh:
    """Build the hierarchy of `mesh` and sort its triangles into leaf order."""
    corners, normals, slots, tints = mesh.get_arrays()
    nodes, order = build_bvh(corners.min(1), corners.max(1), TRIANGLES_PER_LEAF)
    origins = corners[:, 0]
    triangles = np.column_stack([origins, slots, corners[:, 1] - origins, tints, corners[:, 2] - origins, slots])
    bounds = np.array([corners.min((0, 1)), corners.max((0, 1))])
    return PackedMesh(nodes, triangles[order].astype(np.float32), normals[order].astype(np.float32), bounds)


def pack_scene(scene: Scene, mesh_bounds: np.ndarray) -> PackedScene:
    """Build the hierarchy of `scene`, given the (meshes, 2, 3) bounds of all meshes."""
    linear = scene.world_from_object[..., :3]
    positions = scene.world_from_object[..., 3]
    low, high = mesh_bounds[scene.mesh_indices].transpose(1, 0, 2)
    centers = positions + np.einsum("nij,nj->ni", linear, (low + high) / 2)
    extents = np.einsum("nij,nj->ni", np.abs(linear), (high - low) / 2)
    nodes, order = build_bvh(centers - extents, centers + extents, 1)
    inverse = np.linalg.inv(linear)
    matrices = np.concatenate([inverse, -inverse @ positions[..., None]], 2).reshape(-1, 12).astype(np.float32)
    roots = np.zeros(len(order), int)
    instances = np.column_stack([matrices.view(np.int32), roots, scene.seeds, scene.kind_codes, scene.mesh_indices])
    return PackedScene(nodes, instances[order].astype(np.int32), scene.camera_positions, scene.is_indoor)


def concatenate_world(meshes: Sequence[PackedMesh], scenes: Sequence[PackedScene]) -> World:
    """Join packed meshes and scenes, and resolve the indices between them."""
    mesh_nodes, mesh_roots = concatenate_bvhs([mesh.nodes for mesh in meshes], [len(mesh.triangles) for mesh in meshes])
    scene_nodes, scene_roots = concatenate_bvhs(
        [scene.nodes for scene in scenes], [len(scene.instances) for scene in scenes]
    )
    instances = np.concatenate([scene.instances for scene in scenes])
    instances[:, ROOT_COLUMN] = mesh_roots[instances[:, MESH_COLUMN]]
    return World(
        mesh_nodes=mesh_nodes,
        triangles=np.concatenate([mesh.triangles for mesh in meshes]),
        normals=np.concatenate([mesh.normals for mesh in meshes]),
        scene_nodes=scene_nodes,
        instances=instances,
        scene_roots=scene_roots,
        camera_positions=np.array([scene.camera_positions for scene in scenes], np.float32),
        is_indoor=np.array([scene.is_indoor for scene in scenes]),
    )

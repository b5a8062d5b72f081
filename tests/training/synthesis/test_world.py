from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pytest
from deepsky.training.synthesis import world as world_module
from deepsky.training.synthesis.materials import KIND_INDICES, KINDS
from deepsky.training.synthesis.mesh import Mesh, get_rotation
from deepsky.training.synthesis.packing import CAMERA_COUNT, Scene, encode_kinds
from deepsky.training.synthesis.world import assemble_world, build_world

SCENE_COUNT = 130


@pytest.fixture(scope="module")
def world():
    return build_world(SCENE_COUNT, variant_limit=1)


def find_primitives(nodes, root, low, high):
    """Return the primitives in the leaves under `root` that overlap the box from `low` to `high`."""
    primitives = []
    frontier = np.array([root])
    while len(frontier):
        bounds = nodes[frontier].view(np.float32)
        rows = nodes[frontier][(bounds[:, :3] <= high).all(1) & (bounds[:, 4:7] >= low).all(1)]
        for first, count in rows[rows[:, 7] > 0][:, [3, 7]]:
            primitives.extend(range(first, first + count))
        frontier = (rows[rows[:, 7] == 0, 3:4] + [0, 1]).ravel()
    return primitives


def intersect_segment(world, scene, start, end):
    """Return the fraction of the segment, and the material kind, at each triangle that it crosses, nearest first."""
    ends = np.array([start, end], float)
    hits = []
    for index in find_primitives(world.scene_nodes, world.scene_roots[scene], ends.min(0), ends.max(0)):
        instance = world.instances[index]
        matrix = instance[:12].view(np.float32).reshape(3, 4)
        local = ends @ matrix[:, :3].T + matrix[:, 3]
        rows = world.triangles[find_primitives(world.mesh_nodes, instance[12], local.min(0), local.max(0))]
        systems = np.stack(np.broadcast_arrays(rows[:, 4:7], rows[:, 8:11], local[0] - local[1]), -1)
        is_regular = np.abs(np.linalg.det(systems)) > 1e-14
        u, v, t = np.linalg.solve(systems[is_regular], (local[0] - rows[is_regular, :3])[..., None])[..., 0].T
        is_hit = (u >= 0) & (v >= 0) & (u + v <= 1) & (t >= 0) & (t <= 1)
        kinds = instance[14:15].view(np.uint8)[rows[is_regular, 3].astype(int)]
        hits.extend(zip(t[is_hit], kinds[is_hit]))
    return sorted(hits)


def test_arrays_have_the_tracers_layouts(world):
    expected = {
        "mesh_nodes": (np.int32, (8,)),
        "triangles": (np.float32, (12,)),
        "normals": (np.float32, (3, 3)),
        "scene_nodes": (np.int32, (8,)),
        "instances": (np.int32, (16,)),
        "scene_roots": (np.int32, ()),
        "camera_positions": (np.float32, (CAMERA_COUNT, 3)),
        "is_indoor": (bool, ()),
    }
    assert {name: (array.dtype, array.shape[1:]) for name, array in vars(world).items()} == expected
    assert all(array.flags.c_contiguous for array in vars(world).values())
    assert len(world.scene_roots) == SCENE_COUNT
    assert np.isfinite(world.instances[:, :12].view(np.float32)).all()
    assert world.instances[:, 14:15].copy().view(np.uint8).max() < len(KINDS)
    np.testing.assert_allclose(np.linalg.norm(world.normals, axis=-1), 1, atol=0.01)


def test_camera_positions_are_on_the_ground(world):
    for scene, positions in enumerate(world.camera_positions):
        for position in positions[:3]:
            hits = intersect_segment(world, scene, position + [0, 0, 0.01], position - [0, 0, 0.01])
            assert hits, f"No surface at {position} in scene {scene}"


def test_cameras_are_clear_of_geometry(world):
    for scene, positions in enumerate(world.camera_positions):
        for position in positions[:3]:
            for offset in (np.array([0.25, 0.25, 0.5]), np.array([0.25, -0.25, -0.5])):
                eye = position + [0, 0, 1.5]
                assert not intersect_segment(world, scene, eye - offset, eye + offset), f"{eye} in scene {scene}"


def test_rooms_cover_their_cameras_and_leave_the_lamp_clear(world):
    rooms = np.flatnonzero(world.is_indoor)
    assert 0 < len(rooms) < 0.1 * SCENE_COUNT
    lamp = np.array([0, 0, 2.2])
    for scene in rooms:
        for instance in world.instances[
            find_primitives(world.scene_nodes, world.scene_roots[scene], lamp - 0.3, lamp + 0.3)
        ]:
            matrix = instance[:12].view(np.float32).reshape(3, 4)
            center = matrix @ [*lamp, 1]
            extent = 0.3 * np.abs(matrix[:, :3]).sum(1)
            assert not find_primitives(world.mesh_nodes, instance[12], center - extent, center + extent)
        for position in world.camera_positions[scene]:
            fraction, kind = intersect_segment(world, scene, position + [0, 0, 1], position + [0, 0, 11])[0]
            assert 1 + 10 * fraction >= 2.6
            assert kind == KIND_INDICES["plaster"]


def test_spawned_workers_build_the_same_world(world, monkeypatch):
    monkeypatch.setattr(
        world_module, "ProcessPoolExecutor", partial(ProcessPoolExecutor, mp_context=get_context("spawn"))
    )
    monkeypatch.setattr(world_module, "SCENES_PER_TASK", 50)
    parallel = build_world(SCENE_COUNT, variant_limit=1, worker_count=2)
    for name, expected in vars(world).items():
        np.testing.assert_array_equal(getattr(parallel, name), expected, err_msg=name)


def test_assembled_instances_have_their_transforms_and_kinds():
    plane = Mesh()
    plane.add_quads([[-9, -9, 0], [9, -9, 0], [9, 9, 0], [-9, 9, 0]])
    box = Mesh()
    box.add_boxes([0, 0, 0.5], [4, 1, 1], slot=1)
    transforms = np.array([np.eye(3, 4), np.column_stack([2 * get_rotation(2, np.pi / 2), [5, 0, 0]])])
    kinds = np.array([encode_kinds("lawn"), encode_kinds("wall roof")])
    scene = Scene(np.arange(2), transforms, kinds, np.zeros(2, int), np.zeros((CAMERA_COUNT, 3)))
    world = assemble_world([plane, box], [scene, scene])
    assert intersect_segment(world, 1, [5.1, 3, 4], [5.1, 3, 1]) == [(pytest.approx(2 / 3), KIND_INDICES["roof"])]
    assert intersect_segment(world, 1, [7, 0, 3], [7, 0, -1]) == [(pytest.approx(0.75), KIND_INDICES["lawn"])]


@pytest.mark.parametrize("name", ["scene_count", "variant_limit", "worker_count"])
def test_counts_below_one_are_rejected(name):
    with pytest.raises(ValueError, match=f"{name} must be at least 1, got 0"):
        build_world(**{"scene_count": 1, name: 0})

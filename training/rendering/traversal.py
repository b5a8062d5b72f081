"""Ray traversal of the two-level BVH that `synthesis.world` builds."""

from typing import Any, NamedTuple

from numpy import float32, int32

from .backend import Float4, device_function, load_float4, reinterpret_as_int32
from .vectors import ONE, ZERO, Scalar, Vector, cross, dot, get_xyz, multiply, subtract

STACK_SIZE = 64
MAX_DISTANCE = float32(1e5)
_MISS = float32(1e30)
_MIN_DISTANCE = float32(1e-4)
_MIN_COMPONENT = float32(1e-9)
_BOX_TOLERANCE = float32(1.00001)
_NONE = int32(-1)


class SceneAddresses(NamedTuple):
    """The addresses of the arrays that the kernels read. `renderer.Renderer` owns them."""

    mesh_nodes: int
    triangles: int
    normals: int
    scene_nodes: int
    instances: int
    materials: int
    textures: int
    skies: int


class Hit(NamedTuple):
    """The nearest intersection, with barycentric `u` and `v`. `triangle` is negative for a miss."""

    distance: Any
    u: Any
    v: Any
    triangle: Any
    instance: Any


@device_function
def _invert(direction: Vector) -> Vector:
    return (
        ONE / (direction[0] if abs(direction[0]) > _MIN_COMPONENT else _MIN_COMPONENT),
        ONE / (direction[1] if abs(direction[1]) > _MIN_COMPONENT else _MIN_COMPONENT),
        ONE / (direction[2] if abs(direction[2]) > _MIN_COMPONENT else _MIN_COMPONENT),
    )


@device_function
def _intersect_box(low: Float4, high: Float4, origin: Vector, inverse_direction: Vector, limit: Scalar) -> Scalar:
    """Return the entry distance, or `_MISS`."""
    a = multiply(subtract(get_xyz(low), origin), inverse_direction)
    b = multiply(subtract(get_xyz(high), origin), inverse_direction)
    near = max(max(min(a[0], b[0]), min(a[1], b[1])), max(min(a[2], b[2]), ZERO))
    far = min(min(max(a[0], b[0]), max(a[1], b[1])), min(max(a[2], b[2]), limit))
    return near if near <= far * _BOX_TOLERANCE else _MISS


@device_function
def _load_children(nodes: int, index: Scalar) -> tuple[Any, Any]:
    """Return a node's first child or primitive, and its primitive count, which is 0 for an inner node."""
    first = reinterpret_as_int32(load_float4(nodes, 2 * index)[3])
    return first, reinterpret_as_int32(load_float4(nodes, 2 * index + 1)[3])


@device_function
def _intersect_triangle(triangles: int, index: Scalar, origin: Vector, direction: Vector) -> tuple[Any, Any, Any]:
    """Return the Möller-Trumbore distance, or `_MISS`, and the barycentric coordinates."""
    offset = subtract(origin, get_xyz(load_float4(triangles, 3 * index)))
    first_edge = load_float4(triangles, 3 * index + 1)
    second_edge = load_float4(triangles, 3 * index + 2)
    p = cross(direction, second_edge)
    q = cross(offset, first_edge)
    inverse_determinant = ONE / dot(first_edge, p)
    u = dot(offset, p) * inverse_determinant
    v = dot(direction, q) * inverse_determinant
    distance = dot(second_edge, q) * inverse_determinant
    is_hit = (u >= ZERO) & (v >= ZERO) & (u + v <= ONE) & (distance > _MIN_DISTANCE)
    return (distance if is_hit else _MISS), u, v


@device_function
def trace_ray(
    scene: SceneAddresses,
    root: Scalar,
    world_origin: Vector,
    world_direction: Vector,
    max_distance: Scalar,
    stop_at_first_hit: bool,
    stack: Any,
) -> Hit:
    """Intersect a ray with the scene whose top-level node is `root`.

    One loop serves both levels: an entry of -1 in `stack`, an int32 array, marks the return to world space.
    """
    hit = Hit(float32(max_distance), ZERO, ZERO, _NONE, _NONE)
    origin = world_origin
    direction = world_direction
    inverse_direction = _invert(direction)
    nodes = scene.scene_nodes
    instance = _NONE
    depth = 0
    first, count = _load_children(nodes, root)
    while True:
        if count == 0:
            left_low = load_float4(nodes, 2 * first)
            left_high = load_float4(nodes, 2 * first + 1)
            right_low = load_float4(nodes, 2 * first + 2)
            right_high = load_float4(nodes, 2 * first + 3)
            left = _intersect_box(left_low, left_high, origin, inverse_direction, hit.distance)
            right = _intersect_box(right_low, right_high, origin, inverse_direction, hit.distance)
            if min(left, right) < _MISS:
                is_right_nearer = right < left
                if max(left, right) < _MISS and depth < STACK_SIZE - 2:
                    stack[depth] = first if is_right_nearer else int32(first + 1)
                    depth += 1
                first = reinterpret_as_int32(right_low[3] if is_right_nearer else left_low[3])
                count = reinterpret_as_int32(right_high[3] if is_right_nearer else left_high[3])
                continue
        elif instance < 0:
            instance = first
            x_row = load_float4(scene.instances, 4 * instance)
            y_row = load_float4(scene.instances, 4 * instance + 1)
            z_row = load_float4(scene.instances, 4 * instance + 2)
            origin = (dot(x_row, origin) + x_row[3], dot(y_row, origin) + y_row[3], dot(z_row, origin) + z_row[3])
            direction = (dot(x_row, direction), dot(y_row, direction), dot(z_row, direction))
            inverse_direction = _invert(direction)
            stack[depth] = _NONE
            depth += 1
            nodes = scene.mesh_nodes
            first, count = _load_children(
                nodes, reinterpret_as_int32(load_float4(scene.instances, 4 * instance + 3)[0])
            )
            continue
        else:
            for triangle in range(first, first + count):
                distance, u, v = _intersect_triangle(scene.triangles, triangle, origin, direction)
                if distance < hit.distance:
                    hit = Hit(distance, u, v, int32(triangle), instance)
            if stop_at_first_hit and hit.triangle >= 0:
                return hit
        if depth > 0 and stack[depth - 1] < 0:
            depth -= 1
            instance = _NONE
            nodes = scene.scene_nodes
            origin = world_origin
            direction = world_direction
            inverse_direction = _invert(direction)
        if depth == 0:
            return hit
        depth -= 1
        first, count = _load_children(nodes, stack[depth])

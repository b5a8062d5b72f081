"""The material at a ray's hit: procedural colour, textures and bump."""

import math
from typing import Any, NamedTuple

from numpy import float32, int32

from ..synthesis.materials import VARIANT_COUNT
from .backend import device_function, load_float4, load_int32, reinterpret_as_int32
from .traversal import Hit, SceneAddresses
from .vectors import (
    ONE,
    Scalar,
    Vector,
    add,
    add_scaled,
    clamp,
    cross,
    derive_seed,
    dot,
    exponentiate,
    get_fraction,
    get_xyz,
    lerp,
    make_vector,
    multiply,
    normalize,
    sample_uniform,
    scale,
    subtract,
)

TEXTURE_SIZE = 256
TEXTURE_LEVEL_COUNT = 9
TEXEL_STEPS_PER_STOP = 48
MATERIAL_COLUMN_COUNT = 20
"""A row of `synthesis.materials.make_materials`, padded to whole quadruples."""
_TEXELS_PER_TEXTURE = (4 * TEXTURE_SIZE**2 - 1) // 3
_MAX_ALBEDO = float32(0.92)
_LEVEL_NORMAL_Z = float32(0.7)
_BRICKS = 1
_TILES = 2


class Material(NamedTuple):
    colour: Vector
    patch_colour: Vector
    texture: Any
    texture_scale: Any
    contrast: Any
    pattern: Any
    pattern_scale: Any
    specular: Any
    roughness: Any
    translucency: Any
    bump: Any
    is_ground: Any
    patchiness: Any
    emission: Any


class Surface(NamedTuple):
    """A shading point in world space. Both normals face the ray."""

    position: Vector
    normal: Vector
    geometric_normal: Vector
    albedo: Vector
    material: Material


@device_function
def _load_material(materials: int, index: Scalar) -> Material:
    start = index * (MATERIAL_COLUMN_COUNT // 4)
    a = load_float4(materials, start)
    b = load_float4(materials, start + 1)
    c = load_float4(materials, start + 2)
    d = load_float4(materials, start + 3)
    e = load_float4(materials, start + 4)
    return Material(
        get_xyz(a), (a[3], b[0], b[1]), b[2], b[3], c[0], c[1], c[2], c[3], d[0], d[1], d[2], d[3], e[0], e[1]
    )


@device_function
def _transform_normal(instances: int, index: Scalar, normal: Vector) -> Vector:
    result = scale(get_xyz(load_float4(instances, 4 * index)), normal[0])
    result = add_scaled(result, get_xyz(load_float4(instances, 4 * index + 1)), normal[1])
    return normalize(add_scaled(result, get_xyz(load_float4(instances, 4 * index + 2)), normal[2]))


@device_function
def _sample_texture(textures: int, texture: Scalar, u: Scalar, v: Scalar, footprint: Scalar) -> Vector:
    """Return log2 of the colour over its mean: bilinear, from one mip level, with mirrored addressing."""
    level = int32(clamp(math.log2(float32(footprint * TEXTURE_SIZE + 1e-9)), 0, TEXTURE_LEVEL_COUNT - 1))
    size = TEXTURE_SIZE >> level
    start = int32(texture) * _TEXELS_PER_TEXTURE + 4 * (TEXTURE_SIZE * TEXTURE_SIZE - size * size) // 3
    x = abs(get_fraction(u * 0.5) * float32(2) - ONE) * float32(size - 1)
    y = abs(get_fraction(v * 0.5) * float32(2) - ONE) * float32(size - 1)
    total = make_vector(-128, -128, -128)
    for corner in range(4):
        column = min(int32(x) + (corner & 1), size - 1)
        row = min(int32(y) + (corner >> 1), size - 1)
        texel = load_int32(textures, start + row * size + column)
        x_weight = get_fraction(x) if corner & 1 else ONE - get_fraction(x)
        y_weight = get_fraction(y) if corner >> 1 else ONE - get_fraction(y)
        total = add_scaled(total, make_vector(texel & 255, (texel >> 8) & 255, texel >> 16), x_weight * y_weight)
    return scale(total, 1 / TEXEL_STEPS_PER_STOP)


@device_function
def _hash_cell(x: Scalar, y: Scalar) -> Scalar:
    return sample_uniform(int32(math.floor(x)) * 73856093, int32(math.floor(y)))


@device_function
def _sample_value_noise(x: Scalar, y: Scalar) -> Scalar:
    a = get_fraction(x)
    b = get_fraction(y)
    a = a * a * (3 - 2 * a)
    b = b * b * (3 - 2 * b)
    left = float32(x)
    top = float32(y)
    upper = _hash_cell(left, top) * (1 - a) + _hash_cell(left + ONE, top) * a
    lower = _hash_cell(left, top + ONE) * (1 - a) + _hash_cell(left + ONE, top + ONE) * a
    return upper * (1 - b) + lower * b


@device_function
def _get_pattern_factor(material: Material, u: Scalar, v: Scalar) -> Scalar:
    """Return the albedo factor of bricks, tiles or planks with their joints."""
    y = v * material.pattern_scale
    x = u * material.pattern_scale
    if material.pattern != _TILES:
        x = float32(x * (0.45 if material.pattern == _BRICKS else 0.06) + 0.5 * math.floor(y))
    factor = 0.78 + 0.44 * _hash_cell(x, y)
    if get_fraction(y) < 0.09 or get_fraction(x) < 0.05:
        factor *= 0.45 + 2 * material.patch_colour[0]
    return factor


@device_function
def _get_texture_axes(normal: Vector, has_pattern: bool) -> tuple[Vector, Vector]:
    if abs(normal[2]) > _LEVEL_NORMAL_Z:
        return make_vector(1, 0, 0), make_vector(0, 1, 0)
    if has_pattern:
        return normalize(make_vector(-normal[1], normal[0], 0)), make_vector(0, 0, 1)
    if abs(normal[0]) > abs(normal[1]):
        return make_vector(0, 1, 0), make_vector(0, 0, 1)
    return make_vector(1, 0, 0), make_vector(0, 0, 1)


@device_function
def _limit_albedo(albedo: Vector) -> Vector:
    return min(albedo[0], _MAX_ALBEDO), min(albedo[1], _MAX_ALBEDO), min(albedo[2], _MAX_ALBEDO)


@device_function
def get_plain_surface(scene: SceneAddresses, seed: Scalar, origin: Vector, direction: Vector, hit: Hit) -> Surface:
    """Return the flat-shaded, untextured surface. `seed` selects the frame's variant of each material."""
    slot = int32(load_float4(scene.triangles, 3 * hit.triangle)[3])
    first_edge = load_float4(scene.triangles, 3 * hit.triangle + 1)
    second_edge = load_float4(scene.triangles, 3 * hit.triangle + 2)
    attributes = load_float4(scene.instances, 4 * hit.instance + 3)
    kind = (reinterpret_as_int32(attributes[2]) >> (8 * slot)) & 255
    variant = int32(derive_seed(seed, reinterpret_as_int32(attributes[1]) * 4 + slot) >> 1) % VARIANT_COUNT
    material = _load_material(scene.materials, kind * VARIANT_COUNT + variant)
    normal = _transform_normal(scene.instances, hit.instance, cross(first_edge, second_edge))
    if dot(normal, direction) > 0:
        normal = scale(normal, -1)
    albedo = _limit_albedo(scale(material.colour, first_edge[3]))
    return Surface(add_scaled(origin, direction, hit.distance), normal, normal, albedo, material)


@device_function
def add_surface_detail(
    scene: SceneAddresses, plain: Surface, direction: Vector, hit: Hit, pixel_angle: Scalar
) -> Surface:
    """Return `plain` with smooth normals, textures and bump, filtered for a pixel `pixel_angle` radians wide."""
    material = plain.material
    normal = scale(get_xyz(load_float4(scene.normals, 3 * hit.triangle)), ONE - hit.u - hit.v)
    normal = add_scaled(normal, get_xyz(load_float4(scene.normals, 3 * hit.triangle + 1)), hit.u)
    normal = add_scaled(normal, get_xyz(load_float4(scene.normals, 3 * hit.triangle + 2)), hit.v)
    normal = _transform_normal(scene.instances, hit.instance, normal)
    if dot(normal, plain.geometric_normal) < 0:
        normal = scale(normal, -1)

    u_axis, v_axis = _get_texture_axes(plain.geometric_normal, material.pattern > 0)
    u = dot(plain.position, u_axis)
    v = dot(plain.position, v_axis)
    obliquity = math.sqrt(clamp(-dot(direction, plain.geometric_normal), 0.02, 1))
    footprint = hit.distance * pixel_angle / obliquity * material.texture_scale
    s = u * material.texture_scale
    t = v * material.texture_scale
    # The coarser octaves are rotated, which hides the tiling.
    p = 0.8 * s + 0.6 * t
    q = 0.8 * t - 0.6 * s
    fine = _sample_texture(scene.textures, material.texture, s, t, footprint)
    medium = _sample_texture(
        scene.textures, material.texture, float32(p * 0.13), float32(q * 0.13), float32(footprint * 0.13)
    )
    coarse = _sample_texture(
        scene.textures, material.texture, float32(q * 0.011), float32(p * 0.011), float32(footprint * 0.011)
    )
    detail = scale(add_scaled(fine, add(medium, coarse), 0.5), material.contrast * math.log(2))

    patch_noise = 0.5 * _sample_value_noise(p * 0.21, q * 0.21) + 0.3 * _sample_value_noise(u * 0.02, v * 0.02)
    patch_noise += 0.2 * _sample_value_noise(p * 1.3, q * 1.3) + 0.1 * fine[1]
    albedo = lerp(
        material.colour, material.patch_colour, clamp((patch_noise - 1 + material.patchiness) * 9 + 0.5, 0, 1)
    )
    if material.pattern > 0:
        albedo = scale(albedo, _get_pattern_factor(material, u, v))
    albedo = multiply(albedo, (exponentiate(detail[0]), exponentiate(detail[1]), exponentiate(detail[2])))
    albedo = scale(albedo, load_float4(scene.triangles, 3 * hit.triangle + 1)[3])

    if material.bump > 0:
        step = max(footprint, float32(1 / TEXTURE_SIZE))
        u_slope = _sample_texture(scene.textures, material.texture, s + step, t, footprint)[1] - fine[1]
        v_slope = _sample_texture(scene.textures, material.texture, s, t + step, footprint)[1] - fine[1]
        slope = add_scaled(scale(u_axis, u_slope), v_axis, v_slope)
        normal = normalize(subtract(normal, scale(slope, material.bump)))
    return Surface(plain.position, normal, plain.geometric_normal, _limit_albedo(albedo), material)

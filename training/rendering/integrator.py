"""Light transport for one pixel: direct sun, two traced bounces, aerial perspective and the labels."""

import math
from typing import Any, NamedTuple

from numpy import float32, int32

from .backend import device_function, load_float4, store_float4
from .surfaces import Surface, add_surface_detail, get_plain_surface
from .traversal import MAX_DISTANCE, SceneAddresses, trace_ray
from .vectors import (
    ONE,
    PI,
    ZERO,
    Scalar,
    Vector,
    add,
    add_scaled,
    append_w,
    clamp,
    derive_seed,
    dot,
    exponentiate,
    get_fraction,
    get_xyz,
    lerp,
    make_vector,
    multiply,
    normalize,
    reflect,
    sample_sphere,
    sample_uniform,
    scale,
    subtract,
)

SKY_SIZE = (256, 1024)
"""Rows and columns of a sky texture, which is an upper hemisphere with the sun in its centre column."""
PROBE_SIZE = (16, 64)
SKY_LOG_DEPTH = 6.0
FRAME_QUADRUPLE_COUNT = 9
_SAMPLE_COUNT = 4
_MIRROR_ROUGHNESS = 0.2
_BACKSCATTER_ROUGHNESS = 0.55
_DEPTH_EDGE = 0.15
_FILTER_RADIUS = 7
_FILTER_FALLOFF = 0.035
"""Per squared pixel. A narrower filter leaves blotches in the shade, which real photos lack."""


class Frame(NamedTuple):
    """One frame's camera and light, in world space.

    `right` and `up` reach the image's edges at depth 1. `ambient` is the sky's mean radiance, and `fill` the radiance
    assumed beyond the traced bounces. If `is_lamp` is 1, `sun` is the position of a point light, and `sun_energy` its
    irradiance at 1 m.
    """

    position: Vector
    root: Any
    right: Vector
    sky_index: Any
    up: Vector
    sun_azimuth: Any
    forward: Vector
    sun_radius: Any
    sun: Vector
    haze: Any
    sun_energy: Vector
    seed: Any
    ambient: Vector
    is_lamp: Any
    fill: Vector


@device_function
def load_frame(frames: int, index: Scalar) -> Frame:
    start = index * FRAME_QUADRUPLE_COUNT
    position = load_float4(frames, start)
    right = load_float4(frames, start + 1)
    up = load_float4(frames, start + 2)
    forward = load_float4(frames, start + 3)
    sun = load_float4(frames, start + 4)
    energy = load_float4(frames, start + 5)
    ambient = load_float4(frames, start + 6)
    fill = load_float4(frames, start + 7)
    # A node index can exceed float32's 24 bits, so it is stored as two base-4096 digits.
    root = load_float4(frames, start + 8)
    return Frame(
        get_xyz(position),
        int32(int32(root[0]) * 4096 + int32(root[1])),
        get_xyz(right),
        int32(right[3]),
        get_xyz(up),
        up[3],
        get_xyz(forward),
        forward[3],
        get_xyz(sun),
        sun[3],
        get_xyz(energy),
        int32(energy[3]),
        get_xyz(ambient),
        ambient[3],
        get_xyz(fill),
    )


@device_function
def _sample_sky(scene: SceneAddresses, frame: Frame, direction: Vector) -> Vector:
    row_count, column_count = SKY_SIZE
    turns = (math.atan2(direction[0], direction[1]) - frame.sun_azimuth) / (float32(2) * PI)
    x = get_fraction(turns + 0.5 - 0.5 / column_count) * float32(column_count)
    y = clamp(math.acos(clamp(direction[2], 0, 1)) * (2 * row_count / math.pi) - 0.5, 0, row_count - 1.001)
    start = (frame.sky_index * row_count + int32(y)) * column_count
    left = start + (int32(x) & (column_count - 1))
    right = start + ((int32(x) + 1) & (column_count - 1))
    upper = lerp(get_xyz(load_float4(scene.skies, left)), get_xyz(load_float4(scene.skies, right)), get_fraction(x))
    lower_left = get_xyz(load_float4(scene.skies, left + column_count))
    lower = lerp(lower_left, get_xyz(load_float4(scene.skies, right + column_count)), get_fraction(x))
    return lerp(upper, lower, get_fraction(y))


@device_function
def _offset_origin(surface: Surface, direction: Vector, ray_length: Scalar) -> Vector:
    """Return the origin of a secondary ray, clear of the rounding error of a hit `ray_length` metres away."""
    offset = 0.002 + ray_length * 2e-4
    side = offset if dot(direction, surface.geometric_normal) > 0 else -offset
    return add_scaled(surface.position, surface.geometric_normal, side)


@device_function
def _evaluate_reflectance(surface: Surface, light: Vector, view: Vector) -> Vector:
    """Return the BSDF times the cosine: Lambert with backscatter, a GGX highlight, and the translucency of leaves."""
    material = surface.material
    cosine = dot(light, surface.normal)
    if dot(light, surface.geometric_normal) <= 0:
        return scale(multiply(surface.albedo, make_vector(1.25, 1.25, 0.5)), abs(cosine) * material.translucency / PI)
    half = normalize(subtract(light, view))
    alpha_squared = max(material.roughness * material.roughness, float32(0.002))
    light_cosine = clamp(dot(light, half), 0.05, 1)
    denominator = dot(half, surface.normal) ** 2 * (alpha_squared - ONE) + ONE
    fresnel = material.specular * (1 + 8 * (ONE - light_cosine) ** 5)
    highlight = alpha_squared / (PI * denominator**2) * fresnel / (4 * max(light_cosine**2, 0.15))
    diffuse = 1 / math.pi
    if material.roughness > _BACKSCATTER_ROUGHNESS:
        diffuse *= 1 + 0.35 * (exponentiate(-4 * (1 + dot(light, view))) - 0.25)
    return scale(add_scaled(make_vector(highlight, highlight, highlight), surface.albedo, diffuse), max(cosine, ZERO))


@device_function
def _compute_direct_light(
    scene: SceneAddresses, frame: Frame, surface: Surface, view: Vector, ray_length: Scalar, seed: Scalar, stack: Any
) -> tuple[Vector, Any]:
    """Return the radiance emitted or reflected from the sun, and 1 if the sun reaches the surface."""
    emitted = scale(surface.albedo, surface.material.emission)
    centre = frame.sun
    distance = MAX_DISTANCE
    energy = frame.sun_energy
    if frame.is_lamp > 0:
        offset = subtract(frame.sun, surface.position)
        distance = float32(math.sqrt(dot(offset, offset)))
        centre = normalize(offset)
        energy = scale(energy, ONE / (distance * distance + ONE))
    light = normalize(add_scaled(centre, sample_sphere(seed), frame.sun_radius))
    if dot(light, surface.geometric_normal) <= 0 and surface.material.translucency == 0:
        return emitted, ZERO
    origin = _offset_origin(surface, light, ray_length)
    if trace_ray(scene, frame.root, origin, light, distance, True, stack).triangle >= 0:
        return emitted, ZERO
    return add(emitted, multiply(energy, _evaluate_reflectance(surface, light, view))), ONE


@device_function
def _sample_diffuse_direction(surface: Surface, seed: Scalar) -> Vector:
    """Return a cosine-weighted direction, through a translucent surface in proportion to its translucency."""
    translucency = surface.material.translucency
    side = -1.001 if sample_uniform(seed, 2) * (ONE + translucency) < translucency else 1.001
    return normalize(add_scaled(sample_sphere(seed), surface.geometric_normal, side))


@device_function
def _compute_incoming_radiance(
    scene: SceneAddresses, frame: Frame, origin: Vector, direction: Vector, seed: Scalar, stack: Any
) -> Vector:
    """Return the radiance along a secondary ray, without the sun's disc."""
    hit = trace_ray(scene, frame.root, origin, direction, MAX_DISTANCE, False, stack)
    if hit.triangle < 0:
        return _sample_sky(scene, frame, direction)
    surface = get_plain_surface(scene, frame.seed, origin, direction, hit)
    # Viewing along the normal suppresses the highlight's grazing peak, which would be a firefly.
    view = scale(surface.normal, -1)
    direct, _ = _compute_direct_light(scene, frame, surface, view, hit.distance, derive_seed(seed, 0), stack)
    bounce = _sample_diffuse_direction(surface, derive_seed(seed, 1))
    bounce_origin = _offset_origin(surface, bounce, hit.distance)
    incoming = frame.fill
    if trace_ray(scene, frame.root, bounce_origin, bounce, MAX_DISTANCE, True, stack).triangle < 0:
        incoming = _sample_sky(scene, frame, bounce)
    limit = float32(8) * max(frame.ambient[1], frame.fill[1]) + frame.sun_energy[1] / PI
    direct = scale(direct, min(ONE, limit / (direct[1] + float32(1e-9))))
    return add_scaled(direct, multiply(surface.albedo, incoming), ONE + surface.material.translucency)


@device_function
def _sample_mirror_direction(surface: Surface, view: Vector, seed: Scalar) -> Vector:
    direction = normalize(
        add_scaled(reflect(view, surface.normal), sample_sphere(seed), surface.material.roughness / 2)
    )
    if dot(direction, surface.geometric_normal) < 0:
        return reflect(direction, surface.geometric_normal)
    return direction


@device_function
def _get_sky_with_sun(scene: SceneAddresses, frame: Frame, direction: Vector) -> Vector:
    sky = _sample_sky(scene, frame, direction)
    if frame.is_lamp > 0:
        return sky
    radius_squared = max(frame.sun_radius * frame.sun_radius, float32(1e-4))
    disc = exponentiate((2 * dot(direction, frame.sun) - 2) / radius_squared) / (PI * radius_squared)
    return add_scaled(sky, frame.sun_energy, disc)


@device_function
def _compute_aerial_perspective(frame: Frame, direction: Vector, distance: Scalar) -> tuple[Vector, Vector]:
    """Return the transmittance of `distance` metres of air, and the radiance that it scatters into the ray."""
    depth = -distance * frame.haze
    transmittance = (exponentiate(0.7 * depth), exponentiate(depth), exponentiate(1.5 * depth))
    airlight = scale(frame.ambient, 1.2)
    if frame.is_lamp == 0:
        phase = float32(1.36 - 1.2 * dot(direction, frame.sun))
        airlight = add_scaled(airlight, frame.sun_energy, 0.012 / (phase * math.sqrt(phase)))
    return transmittance, multiply(airlight, subtract(make_vector(1, 1, 1), transmittance))


@device_function
def render_pixel(
    scene: SceneAddresses, frames: int, index: int, x: int, y: int, width: int, height: int, output: int, stack: Any
) -> None:
    """Write four quadruples: direct RGB and sky; albedo and sunlit; indirect RGB and ground; normal and log depth."""
    frame = load_frame(frames, index)
    direct = make_vector(0, 0, 0)
    albedo = direct
    indirect = direct
    normal = direct
    sky = ZERO
    sunlit = ZERO
    ground = ZERO
    depth_sum = ZERO
    indirect_count = 0
    min_depth = float32(SKY_LOG_DEPTH)
    pixel_angle = float32(math.sqrt(dot(frame.right, frame.right)) / width)
    for sample in range(_SAMPLE_COUNT):
        seed = derive_seed(derive_seed(frame.seed, y * width + x), sample)
        # Strata of 0.6 pixels make a box filter slightly wider than the pixel.
        u = (x + ((sample & 1) + sample_uniform(seed, 0)) * 0.6 - 0.1) / width * 2 - 1
        v = 1 - (y + ((sample >> 1) + sample_uniform(seed, 1)) * 0.6 - 0.1) / height * 2
        view = normalize(add_scaled(add_scaled(frame.forward, frame.right, u), frame.up, v))
        hit = trace_ray(scene, frame.root, frame.position, view, MAX_DISTANCE, False, stack)
        if hit.triangle < 0:
            direct = add(direct, _get_sky_with_sun(scene, frame, view))
            sky += ONE
            depth_sum += float32(SKY_LOG_DEPTH)
            continue
        plain = get_plain_surface(scene, frame.seed, frame.position, view, hit)
        surface = add_surface_detail(scene, plain, view, hit, pixel_angle)
        material = surface.material
        radiance, visibility = _compute_direct_light(
            scene, frame, surface, view, hit.distance, derive_seed(seed, 2), stack
        )
        # Diffuse light is filtered afterwards, so two samples of it are enough.
        first_lobe = 0 if indirect_count == 0 or sample == _SAMPLE_COUNT - 1 else 1
        for lobe in range(first_lobe, 2 if material.roughness < _MIRROR_ROUGHNESS else 1):
            if lobe == 0:
                bounce = _sample_diffuse_direction(surface, derive_seed(seed, 3))
            else:
                bounce = _sample_mirror_direction(surface, view, derive_seed(seed, 4))
            origin = _offset_origin(surface, bounce, hit.distance)
            incoming = _compute_incoming_radiance(scene, frame, origin, bounce, derive_seed(seed, 5 + lobe), stack)
            if lobe == 0:
                indirect = add_scaled(indirect, incoming, ONE + material.translucency)
                indirect_count += 1
            else:
                grazing = (ONE - clamp(abs(dot(view, surface.normal)), 0, 1)) ** 5
                radiance = add_scaled(radiance, incoming, material.specular + (0.7 - material.specular) * grazing)
        transmittance, airlight = _compute_aerial_perspective(frame, view, hit.distance)
        direct = add(direct, add(multiply(radiance, transmittance), airlight))
        albedo = add(albedo, multiply(surface.albedo, transmittance))
        normal = add(normal, surface.normal)
        depth = min(float32(math.log(hit.distance * dot(view, frame.forward))), float32(SKY_LOG_DEPTH))
        depth_sum += depth
        min_depth = min(min_depth, depth)
        sunlit += visibility
        ground += material.is_ground
    weight = 1 / _SAMPLE_COUNT
    # At an occlusion edge the mean depth lies on neither surface, so the nearer one is taken.
    mean_depth = float32(depth_sum * weight)
    depth = mean_depth if mean_depth - min_depth < _DEPTH_EDGE else min_depth
    start = 4 * ((index * height + y) * width + x)
    store_float4(output, start, append_w(scale(direct, weight), sky * weight))
    store_float4(output, start + 1, append_w(scale(albedo, weight), sunlit * weight))
    store_float4(output, start + 2, append_w(scale(indirect, 1 / max(indirect_count, 1)), ground * weight))
    store_float4(output, start + 3, append_w(scale(normal, weight), depth))


@device_function
def denoise_pixel(buffers: int, index: int, x: int, y: int, width: int, height: int, output: int) -> None:
    """Write the pixel's radiance, with its indirect light through a cross-bilateral filter on normal and depth."""
    pixel = (index * height + y) * width + x
    centre = load_float4(buffers, 4 * pixel + 3)
    total = make_vector(0, 0, 0)
    total_weight = float32(1e-9)
    for row in range(max(y - _FILTER_RADIUS, 0), min(y + _FILTER_RADIUS + 1, height)):
        for column in range(max(x - _FILTER_RADIUS, 0), min(x + _FILTER_RADIUS + 1, width)):
            start = 4 * ((index * height + row) * width + column)
            neighbour = load_float4(buffers, start + 3)
            difference = subtract(get_xyz(neighbour), get_xyz(centre))
            dissimilarity = min(2 * dot(difference, difference) + 8 * abs(neighbour[3] - centre[3]), 5.5)
            similarity = exponentiate(-dissimilarity - _FILTER_FALLOFF * ((column - x) ** 2 + (row - y) ** 2))
            weight = float32((ONE - load_float4(buffers, start)[3]) * similarity)
            total = add_scaled(total, get_xyz(load_float4(buffers, start + 2)), weight)
            total_weight += weight
    reflected = multiply(get_xyz(load_float4(buffers, 4 * pixel + 1)), scale(total, ONE / total_weight))
    store_float4(output, pixel, append_w(add(get_xyz(load_float4(buffers, 4 * pixel)), reflected), 0))


@device_function
def render_probe_pixel(scene: SceneAddresses, frames: int, index: int, x: int, y: int, output: int, stack: Any) -> None:
    """Write one pixel of the sunless upper hemisphere at the camera, centred on the sun, and the sun's visibility."""
    frame = load_frame(frames, index)
    row_count, column_count = PROBE_SIZE
    azimuth = float32(frame.sun_azimuth + ((x + 0.5) / column_count * 2 - 1) * math.pi)
    zenith = float32((y + 0.5) / row_count * math.pi / 2)
    direction = make_vector(
        math.sin(zenith) * math.sin(azimuth), math.sin(zenith) * math.cos(azimuth), math.cos(zenith)
    )
    pixel = (index * row_count + y) * column_count + x
    seed = derive_seed(frame.seed, pixel)
    radiance = _compute_incoming_radiance(scene, frame, frame.position, direction, seed, stack)
    blocker = trace_ray(scene, frame.root, frame.position, normalize(frame.sun), MAX_DISTANCE, True, stack)
    store_float4(output, pixel, append_w(radiance, 1 if blocker.triangle < 0 else 0))

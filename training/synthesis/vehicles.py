"""Vehicles at true size, facing +y. The slots are paint, metal (tinted from tyres to plates), glass and reflectors."""

from dataclasses import dataclass

import numpy as np

from .mesh import Mesh, stack_points

PAINT, METAL, GLASS, REFLECTOR = range(4)
RUBBER_TINT = 0.06
WHITE_TINT = 1.9


@dataclass(frozen=True)
class BodyStyle:
    """A lofted body, in metres.

    `stations` are the fractions of the length, from the rear, of the rear window's base, the roof's two ends and the
    windscreen's base. `pillars` and `axles` are fractions too, and side windows start at `window_start`.
    """

    length: float
    width: float
    height: float
    belt_height: float
    wheel_radius: float
    stations: tuple[float, float, float, float]
    pillars: tuple[float, ...]
    window_start: float
    axles: tuple[float, ...] = (0.19, 0.81)
    roof_inset: float = 0.2


HATCHBACK = BodyStyle(4.05, 1.74, 1.47, 0.94, 0.3, (0.025, 0.15, 0.56, 0.76), (0.22, 0.45), 0.14, (0.17, 0.8))
SALOON = BodyStyle(4.6, 1.8, 1.44, 0.95, 0.32, (0.13, 0.29, 0.56, 0.73), (0.28, 0.47), 0.2, (0.21, 0.81))
ESTATE = BodyStyle(4.65, 1.8, 1.49, 0.96, 0.32, (0.02, 0.11, 0.57, 0.73), (0.27, 0.47), 0.09, (0.21, 0.81))
SUV = BodyStyle(4.55, 1.87, 1.7, 1.1, 0.37, (0.02, 0.1, 0.58, 0.73), (0.26, 0.47), 0.1, roof_inset=0.17)
MINIBUS = BodyStyle(4.9, 1.9, 1.95, 1.15, 0.34, (0.008, 0.035, 0.72, 0.86), (0.3, 0.58), 0.06, roof_inset=0.12)
VAN = BodyStyle(5.5, 2.0, 2.3, 1.3, 0.35, (0.005, 0.02, 0.76, 0.88), (), 0.64, (0.2, 0.83), 0.1)
BUS = BodyStyle(
    11.5, 2.5, 3.05, 1.3, 0.48, (0.003, 0.012, 0.975, 0.995), tuple(np.arange(1, 8) / 8), 0.03, (0.27, 0.78), 0.02
)
LORRY_CAB = BodyStyle(2.0, 2.25, 2.65, 1.65, 0.46, (0.01, 0.04, 0.82, 0.97), (), 0.35, (0.45,), 0.05)


def add_wheels(mesh: Mesh, y: float, half_width: float, radius: float, hub_tint: float) -> None:
    """Add the two wheels of the axle at `y`, with spoked hubs."""
    angles = np.linspace(0, 2 * np.pi, 21)
    for sign in (-1, 1):
        center = np.array([sign * half_width, y, radius])
        tyre = np.array([[0, -0.22], [1, -0.22], [1, -0.03], [0.9, 0], [0.66, 0], [0.64, -0.02]]) * [radius, sign]
        mesh.add_lathe(center, tyre, METAL, 16, RUBBER_TINT, axis=0)
        radii = np.array([[0], [0.25], [0.58], [0.67]]) * radius
        tints = np.full((3, 20), hub_tint)
        tints[1, (np.arange(20) % 4) < 2] = RUBBER_TINT
        mesh.add_grid(center + stack_points(-sign * 0.01, radii * np.cos(angles), radii * np.sin(angles)), METAL, tints)


def add_shell(mesh: Mesh, rng: np.random.Generator, style: BodyStyle) -> None:
    """Loft the body's cross sections, with wheel arches, windows, pillars and lights on the corners."""
    rear_base, roof_rear, roof_front, front_base = style.stations
    arch_radius = style.wheel_radius + 0.06
    arches = np.add.outer(style.axles, np.cos(np.linspace(0, np.pi, 9)) * arch_radius / style.length)
    pillar_edges = np.add.outer(style.pillars, np.array([-0.05, 0.05]) / style.length)
    ends = np.array([0, 0.04, 0.12, 0.3]) / style.length
    t = np.concatenate(
        [ends, 1 - ends, style.stations, [style.window_start, 0.4], arches.ravel(), pillar_edges.ravel()]
    )
    t = np.unique(t.round(4))
    belt = style.belt_height
    nose = belt - min((1 - front_base) * style.length * rng.uniform(0.08, 0.2), 0.25)
    roof = style.height
    top = np.interp(
        t,
        [
            0,
            rear_base,
            roof_rear,
            (roof_rear + roof_front) / 2,
            roof_front,
            front_base,
            max(0.97, (front_base + 1) / 2),
            1,
        ],
        [belt - 0.03, belt + 0.07, roof - 0.04, roof, roof - 0.04, belt + 0.05, nose, nose - 0.1],
    )
    axle_distances = np.abs(np.subtract.outer(t, style.axles)).min(1) * style.length
    arch_heights = style.wheel_radius + np.sqrt(np.maximum(arch_radius**2 - axle_distances**2, 0))
    bottom = np.where(axle_distances < arch_radius - 0.005, arch_heights, 0.62 * style.wheel_radius)
    half_width = style.width / 2 * np.interp(np.minimum(t, 1 - t), [*ends, 0.45], [0.74, 0.85, 0.93, 0.98, 1])
    shoulder = np.minimum(belt, top - 0.07)
    roof_edge = half_width * (0.93 - style.roof_inset * np.clip((top - belt) / (roof - belt), 0, 1))
    window_top = np.maximum(top - 0.06 - 0.22 * max(roof - 1.7, 0), shoulder + 0.02)
    x = np.stack(
        [
            0 * t,
            half_width * 0.96,
            half_width,
            half_width,
            half_width * 0.95,
            roof_edge,
            roof_edge * 0.9,
            roof_edge * 0.5,
            0 * t,
        ],
        1,
    )
    crease = np.maximum(shoulder - 0.17, bottom + 0.02)
    z = np.stack(
        [
            bottom,
            bottom,
            np.minimum(bottom + 0.08, crease - 0.01),
            crease,
            np.maximum(shoulder, crease + 0.01),
            window_top,
            top - 0.02,
            top,
            top + 0.01,
        ],
        1,
    )
    middles = (t[1:] + t[:-1]) / 2
    slots = np.full((len(middles), 8), PAINT)
    tints = np.ones(slots.shape)
    is_pillar = (np.abs(np.subtract.outer(middles, style.pillars)) * style.length < 0.05).any(1)
    slots[(middles > style.window_start) & (middles < front_base - 0.02) & ~is_pillar, 4] = GLASS
    tints[is_pillar, 4] = rng.choice([0.1, 1])
    slots[(middles > roof_front) & (middles < front_base), 6:] = GLASS
    if style.window_start < 0.3:
        slots[(middles > rear_base) & (middles < roof_rear), 6:] = GLASS
    trim_count = rng.integers(1, 3)
    slots[:, :trim_count] = METAL
    tints[:, :trim_count] = RUBBER_TINT
    slots[middles < ends[-1], 3] = REFLECTOR
    slots[middles > 1 - ends[-1], 3] = METAL
    points = stack_points(x, (t[:, None] - 0.5) * style.length, z)
    for sign in (-1, 1):
        side = points * [sign, 1, 1]
        # Separate strips keep the creases at the sill and the belt line sharp.
        for start, stop in ((0, 1), (1, 4), (4, 8)):
            mesh.add_grid(side[:, start : stop + 1], slots[:, start:stop], tints[:, start:stop])
        for section in side[[0, -1]]:
            mesh.add_grid(np.stack([section, section * [0, 1, 1]]), PAINT, is_smooth=False)
    for end, slot, tint in ((0, REFLECTOR, 1.0), (-1, METAL, 1.4)):
        y = points[end, 0, 1]
        width = half_width[end]
        level = (crease[end] + shoulder[end]) / 2
        mesh.add_boxes(stack_points([-0.78 * width, 0.78 * width], y, level), [0.44 * width, 0.02, 0.13], slot, tint)
        mesh.add_boxes([0, y, bottom[end] + 0.08], [1.9 * width, 0.05, 0.16], METAL, RUBBER_TINT)
        mesh.add_boxes([0, y, level - 0.19], [0.52, 0.07, 0.11], METAL, WHITE_TINT)
        mesh.add_boxes(
            stack_points(np.linspace(-0.19, 0.19, 6), y, level - 0.19), [0.035, 0.075, 0.06], METAL, RUBBER_TINT
        )
    mesh.add_boxes([0, style.length / 2, level - 0.02], [width, 0.03, 0.16], METAL, RUBBER_TINT)


def make_body(rng: np.random.Generator, style: BodyStyle) -> Mesh:
    """A vehicle of `style` with its wheels, mirrors and door handles."""
    mesh = Mesh()
    add_shell(mesh, rng, style)
    half_width = style.width / 2
    hub_tint = float(rng.choice([0.25, 1.0, 1.4]))
    for axle in style.axles:
        y = (axle - 0.5) * style.length
        add_wheels(mesh, y, half_width, style.wheel_radius, hub_tint)
        size = [style.width - 0.4, 2 * style.wheel_radius + 0.14, 1.4 * style.wheel_radius]
        mesh.add_boxes([0, y, 1.3 * style.wheel_radius], size, METAL, RUBBER_TINT / 2)
    for sign in (-1, 1):
        mirror = [sign * (half_width + 0.05), (style.stations[3] - 0.5) * style.length - 0.35, style.belt_height + 0.08]
        mesh.add_superellipsoid(mirror, [0.11, 0.05, 0.07], PAINT, 0.7, row_count=5)
        doors = (np.array(style.pillars) - 0.5) * style.length
        if 0 < len(doors) <= 2:
            mesh.add_boxes(
                stack_points(sign * (half_width - 0.02), doors + 0.15, style.belt_height - 0.11),
                [0.05, 0.18, 0.03],
                METAL,
                0.5,
            )
    return mesh


def make_car(rng: np.random.Generator) -> Mesh:
    """A hatchback, saloon, estate, SUV, minibus or van."""
    styles = (HATCHBACK, HATCHBACK, HATCHBACK, SALOON, SALOON, ESTATE, SUV, SUV, MINIBUS, VAN)
    mesh = Mesh()
    mesh.add_mesh(make_body(rng, styles[rng.integers(len(styles))]), scale=rng.uniform(0.96, 1.03))
    return mesh


def make_heavy_vehicle(rng: np.random.Generator) -> Mesh:
    """A bus, or a lorry with a box or a flat bed."""
    if rng.random() < 0.45:
        return make_body(rng, BUS)
    mesh = Mesh()
    length = rng.uniform(4, 7)
    height = float(rng.choice([0.6, 2.2, 2.5]))
    mesh.add_mesh(make_body(rng, LORRY_CAB), [0, length / 2 + 0.1, 0])
    mesh.add_boxes([0, -1, 1.05 + height / 2], [2.4, length, height], METAL, rng.uniform(0.7, WHITE_TINT))
    mesh.add_boxes([0, -0.8, 0.75], [1.5, length + 0.2, 0.6], METAL, RUBBER_TINT)
    mesh.add_boxes(stack_points([-0.9, 0.9], -1 - length / 2, 0.9), [0.35, 0.05, 0.14], REFLECTOR)
    add_wheels(mesh, -0.2 * length - 1, 1.15, LORRY_CAB.wheel_radius, 0.6)
    return mesh


def make_bicycle(rng: np.random.Generator) -> Mesh:
    """A bicycle, or a motorcycle with the same frame."""
    mesh = Mesh()
    is_motorized = rng.random() < 0.35
    thickness = 0.06 if is_motorized else 0.02
    section = np.linspace(0, 2 * np.pi, 6)[:, None]
    angles = np.linspace(0, 2 * np.pi, 19)
    radii = 0.34 - thickness + thickness * np.cos(section)
    joints = stack_points(0, [-0.53, -0.1, -0.25, 0.36, 0.53, 0.32], [0.34, 0.28, 0.86, 0.84, 0.34, 1.03])
    for hub in joints[[0, 4]]:
        tyre = hub + stack_points(thickness * np.sin(section), radii * np.cos(angles), radii * np.sin(angles))
        mesh.add_grid(tyre, METAL, RUBBER_TINT)
        for point in tyre[0, :-1:2]:
            mesh.add_tube([hub, point], thickness / 8, METAL, 3)
    for pair in ([0, 1], [0, 2], [1, 2], [1, 3], [2, 3], [4, 5]):
        mesh.add_tube(joints[pair], 0.019, PAINT)
    mesh.add_tube(joints[5] + stack_points([-0.3, 0.3], 0, 0), 0.015, METAL, tint=0.2)
    mesh.add_superellipsoid(
        joints[2] + [0, 0, 0.04], np.array([0.08, 0.14, 0.035]) * (thickness / 0.02) ** 0.7, METAL, tint=RUBBER_TINT
    )
    if is_motorized:
        mesh.add_superellipsoid([0, -0.2, 0.62], [0.19, 0.58, 0.24], PAINT, 0.8)
        mesh.add_superellipsoid([0, 0.4, 0.78], [0.2, 0.15, 0.28], PAINT, 0.8)
    return mesh

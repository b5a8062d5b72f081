"""Buildings, centered on the origin with their front towards +y. The slots are wall, trim, glass and roof."""

from dataclasses import dataclass

import numpy as np

from .mesh import Mesh, get_rotation, stack_points
from .props import add_lettering

WALL, TRIM, GLASS, ROOF = range(4)
FOUNDATION_DEPTH = 4.0
SHOP_WIDTH = 4.6


@dataclass(frozen=True)
class FacadeStyle:
    """The storeys and the window grid that the sides of one building share, in metres."""

    floor_count: int
    floor_height: float
    bay_width: float
    window_fraction: float
    window_height: float
    recess: float
    has_surrounds: bool
    has_cornices: bool
    has_balconies: bool
    has_shutters: bool

    @property
    def height(self) -> float:
        """The height of the eaves."""
        return self.floor_count * self.floor_height + 0.7


def make_facade(rng: np.random.Generator, style: FacadeStyle, length: float, is_blank: bool) -> Mesh:
    """A wall in the plane y = 0 that faces +y, with recessed windows and a door unless `is_blank`."""
    mesh = Mesh()
    height = style.height
    recess = style.recess
    mesh.add_boxes([0, 0, 0.3 - FOUNDATION_DEPTH / 2], [length + 0.08, 0.1, FOUNDATION_DEPTH + 0.6], WALL, 0.6)
    if is_blank:
        mesh.add_quads(stack_points(np.array([-1, 1, 1, -1]) * length / 2, 0, [0, 0, height, height]), WALL)
        return mesh
    bay_count = max(int((length - 0.8) / style.bay_width), 1)
    pitch = (length - 0.8) / bay_count
    width = pitch * style.window_fraction
    x = (np.arange(bay_count) - (bay_count - 1) / 2) * pitch
    sills = np.arange(style.floor_count) * style.floor_height + 1.15
    heads = sills + style.window_height
    for left, right in zip([0.004 - length / 2, *(x + width / 2)], [*(x - width / 2), length / 2 - 0.004]):
        mesh.add_boxes([(left + right) / 2, -recess / 2, height / 2], [right - left, recess, height], WALL)
    for low, high in zip([0, *heads], [*sills, height]):
        mesh.add_boxes([0, -recess / 2 - 0.003, (low + high) / 2], [length - 0.02, recess, high - low], WALL)
    windows = stack_points(x, 0, (sills + heads)[:, None] / 2).reshape(-1, 3)
    half_height = style.window_height / 2
    pane = stack_points(np.array([-1, 1, 1, -1]) * width / 2, -recess, np.array([-1, -1, 1, 1]) * half_height)
    mesh.add_quads(windows[:, None] + pane, GLASS, rng.lognormal(0, 0.8, len(windows)))
    frames = windows - [0, recess, 0]
    mesh.add_boxes(
        frames[:, None] + stack_points([-width / 2, 0, width / 2], 0, 0), [0.08, 0.06, 2 * half_height], TRIM
    )
    mesh.add_boxes(frames + [0, 0, half_height * rng.choice([0, 0.45, 0.95])], [width, 0.05, 0.07], TRIM)
    mesh.add_boxes(windows - [0, 0, half_height], [width + 0.15, 0.2, 0.07], TRIM)
    sides = stack_points([-1, 1], 0, 0)
    if style.has_surrounds:
        mesh.add_boxes(windows + [0, 0, half_height + 0.1], [width + 0.4, 0.22, 0.18], TRIM)
        mesh.add_boxes(windows[:, None] + sides * (width / 2 + 0.06), [0.14, 0.08, 2 * half_height], TRIM)
    elif style.has_shutters:
        mesh.add_boxes(windows[:, None] + sides * width * 0.72, [width * 0.42, 0.09, 2 * half_height], ROOF)
    if style.has_cornices:
        mesh.add_boxes(
            stack_points(0, 0, sills + style.floor_height - 0.65), [length + 0.2, 0.26, 0.16], rng.integers(2)
        )
    if style.has_balconies:
        floors = windows[(windows[:, 2] > 4) & np.tile(rng.random(bay_count) < 0.5, style.floor_count)] - [
            0,
            0,
            half_height + 0.5,
        ]
        mesh.add_boxes(floors + [0, 0.45, 0], [pitch * 0.9, 0.9, 0.14], TRIM)
        mesh.add_boxes(floors + [0, 0.9, 1], [pitch * 0.9, 0.05, 0.05], ROOF, 0.4)
        bar_width = float(rng.choice([0.025, pitch * 0.1]))
        mesh.add_boxes(
            floors[:, None] + stack_points(np.linspace(-0.4, 0.4, 9) * pitch, 0.9, 0.5), [bar_width, 0.025, 1], ROOF
        )
    door_x = rng.choice(x)
    mesh.add_boxes([door_x, 0, 1.25], [max(width, 1.0) + 0.3, 0.24, 2.5], TRIM)
    mesh.add_boxes([door_x, 0, 1.2], [max(width, 1.0), 0.26, 2.15], rng.choice([GLASS, ROOF]), 0.6)
    mesh.add_boxes([door_x, 0.1, 0], [width + 0.6, 0.6, 0.3], WALL, 0.6)
    mesh.add_tube(stack_points(length / 2 - 0.25, 0.1, [0, height]), 0.055, TRIM, tint=0.6)
    mesh.add_boxes(windows[rng.random(len(windows)) < 0.04] + [pitch / 2, 0.15, -0.3], [0.7, 0.3, 0.5], TRIM)
    return mesh


def add_pitched_roof(mesh: Mesh, rng: np.random.Generator, width: float, depth: float, height: float) -> None:
    """Add a gabled or hipped roof with chimneys, with its eaves at `height`."""
    overhang = rng.uniform(0.2, 0.6)
    rise = depth * rng.uniform(0.15, 0.45)
    hip = rng.choice([0, 0, 0.45])
    x = np.array([-1, 1, 1, -1, hip - 1, 1 - hip]) * (width / 2 + (overhang if hip else 0))
    points = stack_points(
        x, np.array([-1, -1, 1, 1, 0, 0]) * (depth / 2 + overhang), height + np.array([0, 0, 0, 0, rise, rise])
    )
    mesh.add_quads(points[[[0, 1, 5, 4], [2, 3, 4, 5]]], ROOF)
    mesh.add_triangles(points[[[1, 2, 5], [3, 0, 4]]], ROOF if hip else WALL)
    mesh.add_boxes([0, 0, height - 0.07], [2 * x[1] + 0.05, depth + 2 * overhang, 0.15], TRIM)
    mesh.add_boxes(
        stack_points(rng.uniform(-0.25, 0.25, 2) * width, 0.8, height + rise / 2 + 0.4), [0.7, 0.5, rise + 0.8], WALL
    )


def make_block(rng: np.random.Generator, floor_count: int, width: float, depth: float, is_modern: bool) -> Mesh:
    """A rectangular building. A modern one has wide windows, no ornament and a flat roof."""
    style = FacadeStyle(
        floor_count=floor_count,
        floor_height=rng.uniform(2.85, 3.5),
        bay_width=rng.uniform(2.1, 3.2),
        window_fraction=rng.uniform(0.5, 0.93) if is_modern else rng.uniform(0.33, 0.5),
        window_height=rng.uniform(1.3, 1.85),
        recess=rng.uniform(0.08, 0.28),
        has_surrounds=not is_modern and rng.random() < 0.5,
        has_cornices=rng.random() < 0.45,
        has_balconies=floor_count < 10 and rng.random() < 0.3,
        has_shutters=not is_modern and rng.random() < 0.4,
    )
    mesh = Mesh()
    for side in range(4):
        length, offset = (depth, width / 2) if side % 2 else (width, depth / 2)
        rotation = get_rotation(2, side * np.pi / 2)
        mesh.add_mesh(
            make_facade(rng, style, length, side > 0 and rng.random() < 0.3), rotation @ [0, offset, 0], rotation
        )
    if not is_modern and rng.random() < 0.8:
        add_pitched_roof(mesh, rng, width, depth, style.height)
    else:
        overhang = rng.uniform(0.1, 0.8)
        mesh.add_boxes([0, 0, style.height], [width + overhang, depth + overhang, 0.3], TRIM)
        mesh.add_boxes([rng.uniform(-1, 1), 0, style.height + 0.6], rng.uniform([1, 1, 1], [4, 4, 3]), WALL)
    mesh.footprint = (-width / 2, -depth / 2, width / 2, depth / 2)
    return mesh


def make_building(rng: np.random.Generator) -> Mesh:
    """A town building of 2 to 7 storeys."""
    return make_block(
        rng, int(rng.choice([2, 2, 3, 3, 3, 4, 4, 5, 6, 7])), rng.uniform(7, 22), rng.uniform(8, 12), rng.random() < 0.3
    )


def make_house(rng: np.random.Generator) -> Mesh:
    """A detached house of 1 or 2 storeys."""
    return make_block(rng, int(rng.integers(1, 3)), rng.uniform(6, 14), rng.uniform(6, 10), rng.random() < 0.15)


def make_tower(rng: np.random.Generator) -> Mesh:
    """A high-rise block, or a masonry tower with a spire, a dome or battlements."""
    if rng.random() < 0.5:
        return make_block(rng, int(rng.integers(9, 22)), rng.uniform(14, 28), rng.uniform(12, 18), True)
    mesh = Mesh()
    radius = rng.uniform(2.5, 5.5)
    height = rng.uniform(12, 32)
    side_count = rng.choice([4, 4, 8, 20])
    mesh.add_lathe([0, 0, 0], [[radius, -FOUNDATION_DEPTH], [radius, height], [0, height]], WALL, side_count)
    for level in np.linspace(1, height, rng.integers(3, 6)):
        mesh.add_lathe(
            [0, 0, level], [[radius, -0.5], [radius + 0.3, -0.2], [radius + 0.3, 0], [radius, 0.1]], TRIM, side_count
        )
        for size in (
            [0.9, 2 * radius * np.cos(np.pi / side_count) + 0.05, 2.2],
            [2 * radius * np.cos(np.pi / side_count) + 0.05, 0.9, 2.2],
        ):
            mesh.add_boxes([0, 0, level - 2.4], size, GLASS)
    t = np.linspace(0, 1, 8)
    if rng.random() < 0.25:
        angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        mesh.add_boxes(
            stack_points(np.cos(angles), np.sin(angles), 0) * radius * 0.68 + [0, 0, height + 0.5], 0.9, WALL
        )
    else:
        outline = np.sqrt(1 - t**2) if rng.random() < 0.4 else 1 - t
        mesh.add_lathe([0, 0, height], np.column_stack([outline, t * rng.uniform(1, 3)]) * radius, ROOF, side_count)
    return mesh


def make_arches(rng: np.random.Generator, arch_count: int, span: float, rise: float, depth: float) -> Mesh:
    """A masonry wall along x, pierced by `arch_count` arches that spring from 3 m."""
    mesh = Mesh()
    pier = span * 0.15
    height = 3 + rise + rng.uniform(1, 2.5)
    angles = np.linspace(np.pi, 0, 15)
    x = np.concatenate([[-span / 2 - pier, -span / 2], np.cos(angles) * span / 2, [span / 2, span / 2 + pier]])
    z = np.concatenate([[-FOUNDATION_DEPTH] * 2, 3 + np.sin(angles) * rise, [-FOUNDATION_DEPTH] * 2])
    pitch = span + 2 * pier
    for center in (np.arange(arch_count) - (arch_count - 1) / 2) * pitch:
        rows = [
            stack_points(x + center, y * depth / 2, level) for y, level in ((-1, height), (-1, z), (1, z), (1, height))
        ]
        mesh.add_grid(np.array(rows), WALL, is_smooth=False)
    length = arch_count * pitch
    mesh.add_boxes(
        stack_points([-length / 2, length / 2], 0, (height - FOUNDATION_DEPTH) / 2),
        [0.05, depth, height + FOUNDATION_DEPTH],
        WALL,
    )
    mesh.add_boxes([0, 0, height], [length + 0.4, depth + 0.4, 0.3], TRIM)
    mesh.add_boxes(stack_points(0, [-depth / 2, depth / 2], height + 0.5), [length, 0.3, 0.8], WALL)
    return mesh


def make_gate(rng: np.random.Generator) -> Mesh:
    """One arch with an opening of 8 m along x, to be scaled to a street's width."""
    return make_arches(rng, 1, 8.0, rng.uniform(1.5, 4), rng.uniform(1.5, 7))


def make_bridge(rng: np.random.Generator) -> Mesh:
    """A viaduct or an arcade along x."""
    span = rng.uniform(3, 14)
    return make_arches(rng, int(rng.integers(4, 9)), span, span * rng.uniform(0.25, 0.5), rng.uniform(3, 8))


def make_shop_front(rng: np.random.Generator) -> Mesh:
    """Display windows, a fascia and an awning, SHOP_WIDTH along x, for a wall at y = 0. Slot 0 is the sign."""
    mesh = Mesh()
    sign = WALL
    mesh.add_boxes([0, 0.1, 1.4], [SHOP_WIDTH - 0.2, 0.24, 2.8], GLASS, rng.uniform(1, 3))
    mesh.add_boxes(
        stack_points(np.linspace(-0.48, 0.48, rng.integers(3, 6)) * SHOP_WIDTH, 0.12, 1.4), [0.12, 0.3, 2.8], TRIM
    )
    mesh.add_boxes([0.5, 0.12, 0.25], [SHOP_WIDTH - 1.2, 0.32, 0.5], TRIM)
    mesh.add_boxes([0, 0.15, 3.1], [SHOP_WIDTH - 0.1, 0.36, 0.65], sign)
    add_lettering(mesh, rng, [0, 0.335, 3.1], rng.uniform(2, 4), 0.36, TRIM)
    mesh.add_boxes([rng.uniform(-1.5, 1.5), 0.22, 1.5], [0.6, 0.02, 0.85], sign)
    if rng.random() < 0.35:
        mesh.add_boxes([0, 0.75, 2.6], [SHOP_WIDTH - 0.3, 1.2, 0.03], ROOF, rotation=get_rotation(0, -0.35))
        mesh.add_boxes([0, 1.31, 2.32], [SHOP_WIDTH - 0.3, 0.02, 0.16], ROOF)
    if rng.random() < 0.4:
        mesh.add_boxes([2, 0.45, 3.8], [0.1, 0.9, 0.6], sign)
    return mesh

"""Procedural outdoor objects. Each is built on the ground at the local origin, in metres."""

import numpy as np

from ...data.random_sampling import sample_log_uniform
from .mesh_builder import Material, MeshBuilder, Surface

GLASS = Surface(Material.GLOSS, (0.02, 0.03, 0.035))
RUBBER = Surface(Material.MATTE, (0.02, 0.02, 0.02))
_CORNER_SIGNS = np.array([(-1, -1, 0), (-1, 1, 0), (1, -1, 0), (1, 1, 0)])


def sample_earth_surface(rng: np.random.Generator, material: Material, low: float = 0.1, high: float = 0.7) -> Surface:
    """Return a grey, sand, brown or brick-red surface whose albedo is between `low` and `high`."""
    warmth = rng.choice([0.03, 0.15, 0.35, 0.7], p=[0.35, 0.3, 0.25, 0.1]) * rng.random() * 1.5
    tint = np.exp(warmth * np.array([0.6, -0.1, -0.8]) + rng.normal(0, 0.03, 3))
    return Surface(material, np.minimum(tint * sample_log_uniform(rng, low, high), 0.85))


def sample_painted_surface(rng: np.random.Generator, material: Material = Material.MATTE) -> Surface:
    tint = np.exp(rng.normal(0, rng.choice([0.04, 0.9]), 3))
    return Surface(material, tint / tint.max() * rng.choice([0.03, 0.12, 0.3, 0.55, 0.8]))


def sample_foliage_surface(rng: np.random.Generator, material: Material = Material.LEAF) -> Surface:
    red = rng.uniform(0.45, 1.0) if rng.random() < 0.85 else rng.uniform(1, 2)
    return Surface(material, np.array([red, 1, rng.uniform(0.15, 0.5)]) * sample_log_uniform(rng, 0.06, 0.2))


def _create_facade_grid(x_positions: np.ndarray, y: float, z_positions: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(x_positions, [y], z_positions), -1).reshape(-1, 3)


def add_building(mesh: MeshBuilder, width: float, depth: float, floor_count: int) -> None:
    rng = mesh.rng
    wall = (
        sample_earth_surface(rng, [Material.WALL, Material.MASONRY][rng.integers(2)], 0.15, 0.8)
        if rng.random() < 0.85
        else sample_painted_surface(rng, Material.WALL)
    )
    trim = wall if rng.random() < 0.5 else sample_earth_surface(rng, Material.MATTE, 0.1, 0.8)
    storey_height = rng.uniform(2.7, 3.6)
    height = floor_count * storey_height
    bay_width = rng.uniform(1.8, 3.6)
    trim_depth = rng.uniform(0.08, 0.35)
    window_width = bay_width * rng.uniform(0.35, 0.8)
    window_height = storey_height * rng.uniform(0.35, 0.65)
    has_balconies = rng.random() < 0.3
    mesh.add_box((0, 0, 0), (width, depth, height), wall)
    for side, (length, extent) in enumerate([(width, depth / 2), (depth, width / 2)] * 2):
        bay_count = max(1, int(length / bay_width))
        levels = np.arange(floor_count) * storey_height
        x_positions = (np.arange(bay_count) + 0.5) * length / bay_count - length / 2
        with mesh.use_local_frame(0, 0, side * np.pi / 2):
            if rng.random() < 0.15:
                continue
            windows = _create_facade_grid(x_positions, -extent, levels + 0.9)
            sills_and_lintels = [windows - (0, 0, 0.1), windows + (0, 0, window_height)]
            jambs = [windows - (window_width / 2, 0, 0), windows + (window_width / 2, 0, 0)]
            mesh.add_box(windows, (window_width, 0.04, window_height), GLASS)
            mesh.add_box(windows, (0.07, 0.08, window_height), trim)
            mesh.add_box(sills_and_lintels, (window_width + 0.2, 2 * trim_depth, 0.1), trim)
            mesh.add_box(jambs, (0.12, trim_depth, window_height), trim)
            if has_balconies and floor_count > 1:
                mesh.add_box(
                    _create_facade_grid(x_positions[::2], -extent - 0.5, levels[1:]),
                    (bay_width * 0.9, 1.0, float(rng.choice([0.15, 0.9]))),
                    trim,
                )
            door_position = (rng.choice(x_positions), -extent, 0)
            mesh.add_box(door_position, (1.2, 2 * trim_depth + 0.02, 2.2), sample_painted_surface(rng))
            if rng.random() < 0.3:
                mesh.add_box(
                    (rng.choice(x_positions), -extent, 2.5),
                    (rng.uniform(2, 6), 3, 0.5),
                    sample_painted_surface(rng),
                    (1, 0.05),
                )
    eaves = rng.uniform(0.3, 1.6)
    mesh.add_box((0, 0, height), (width + eaves, depth + eaves, 0.2), trim)
    if rng.random() < 0.9 - 0.12 * floor_count:
        size = (width + eaves, depth + eaves, depth * rng.uniform(0.15, 0.5))
        mesh.add_box(
            (0, 0, height + 0.2),
            size,
            sample_earth_surface(rng, Material.MASONRY, 0.05, 0.3),
            (float(rng.choice([0.4, 1])), 0.01),
        )
        mesh.add_box((rng.uniform(-0.3, 0.3) * width, 1, height), (0.7, 0.7, size[2] + 1), wall)


def add_house(mesh: MeshBuilder) -> None:
    add_building(mesh, mesh.rng.uniform(5, 14), mesh.rng.uniform(4, 9), int(mesh.rng.integers(1, 3)))


def add_car(mesh: MeshBuilder) -> None:
    rng = mesh.rng
    paint = sample_painted_surface(rng, Material.GLOSS)
    is_van = rng.random() < 0.2
    length = rng.uniform(3.8, 4.7) + (1 if is_van else 0)
    body_height = 1.1 if is_van else 0.6
    cabin_fraction = 0.9 if is_van else rng.uniform(0.55, 0.7)
    mesh.add_box((0, 0, 0.22), (1.75, length, body_height), paint, (0.96, 0.96))
    mesh.add_ellipsoid((0, 0, 0.1 + body_height), (0.9, length * 0.51, 0.27), paint)
    mesh.add_box((0, -0.2, 0.22 + body_height), (1.62, length * cabin_fraction, 0.52), GLASS, (0.8, 0.65))
    mesh.add_box((0, -0.2, 0.73 + body_height), (1.33, length * cabin_fraction * 0.67, 0.06), paint, (0.85, 0.9))
    mesh.add_box(
        _create_facade_grid(np.array([-0.6, 0.6]), -length / 2, np.array([body_height])),
        (0.35, 0.08, 0.14),
        sample_painted_surface(rng, Material.GLOSS),
    )
    for y in (-0.3 * length, 0.3 * length):
        mesh.add_tube((-0.89, y, 0.32), (0.89, y, 0.32), 0.33, RUBBER)
        mesh.add_tube((-0.9, y, 0.32), (0.9, y, 0.32), 0.19, Surface(Material.GLOSS, (0.5, 0.5, 0.5)))


def add_person(mesh: MeshBuilder) -> None:
    rng = mesh.rng
    scale = rng.uniform(0.85, 1.08)
    stride = rng.uniform(0, 0.3)
    shirt = sample_painted_surface(rng)
    trousers = sample_painted_surface(rng)
    skin = Surface(Material.MATTE, np.array([0.6, 0.38, 0.28]) * rng.uniform(0.25, 1))
    for side in (-1, 1):
        mesh.add_tube((0.09 * side, 0, 0.95 * scale), (0.11 * side, stride * side, 0), 0.095, trousers, 0.55)
        mesh.add_tube((0.21 * side, 0, 1.42 * scale), (0.28 * side, -stride * side, 0.8 * scale), 0.055, shirt, 0.7)
    mesh.add_ellipsoid((0, 0, 1.18 * scale), (0.22, 0.14, 0.37 * scale), shirt, 0.1)
    mesh.add_ellipsoid((0, 0, 1.64 * scale), (0.085, 0.1, 0.12), skin)
    mesh.add_ellipsoid(
        (0, -0.02, 1.68 * scale), (0.092, 0.1, 0.1), sample_earth_surface(rng, Material.MATTE, 0.01, 0.15)
    )


def add_post(mesh: MeshBuilder) -> None:
    """Add a bollard, sign or street lamp."""
    rng = mesh.rng
    height = rng.choice([0.9, 2.5, 6]) * rng.uniform(0.8, 1.3)
    metal = sample_earth_surface(rng, Material.MATTE, 0.03, 0.6)
    mesh.add_tube((0, 0, 0), (0, 0, height), rng.uniform(0.035, 0.13), metal, 0.8)
    if height > 4:
        mesh.add_box((0.5, 0, height), (1.5, 0.2, 0.12), metal)
    elif height > 1.5:
        mesh.add_box(
            (0, 0.08, height - 0.5), (rng.uniform(0.4, 1.4), 0.04, rng.uniform(0.4, 0.9)), sample_painted_surface(rng)
        )


def add_fence(mesh: MeshBuilder) -> None:
    rng = mesh.rng
    length = rng.uniform(4, 25)
    height = rng.uniform(0.7, 1.9)
    wood = sample_earth_surface(rng, Material.WALL, 0.04, 0.8)
    if rng.random() < 0.35:
        stone = sample_earth_surface(rng, Material.MASONRY)
        mesh.add_box((0, 0, 0), (0.35, length, height), stone)
        mesh.add_box((0, 0, height), (0.5, length, 0.08), stone)
        return
    y_positions = np.arange(-length / 2, length / 2, rng.choice([0.16, 0.3, 2.0]))
    mesh.add_box(np.outer(y_positions, (0, 1, 0)), (0.07, rng.uniform(0.03, 0.12), height), wood)
    mesh.add_box(np.outer([0.3, 0.6, 0.9], (0, 0, height)), (0.04, length, rng.uniform(0.03, 0.12)), wood)


def add_furniture(mesh: MeshBuilder) -> None:
    """Add a bench or table, steps, a barrel, a shelter or a crate."""
    rng = mesh.rng
    variant = mesh.rng.integers(6)
    surface = sample_earth_surface(rng, Material.WALL) if rng.random() < 0.6 else sample_painted_surface(rng)
    if variant < 2:
        size = np.array([rng.uniform(1, 2), rng.uniform(0.4, 1), rng.uniform(0.45, 0.8)]) * (3.5 if variant else 1)
        mesh.add_box(_CORNER_SIGNS * size * 0.45, (0.09, 0.09, size[2]), surface)
        mesh.add_box(
            (0, 0, size[2]), (size[0], size[1], 0.07 + variant * rng.random()), surface, (1, 1 - 0.9 * variant)
        )
        if not variant and rng.random() < 0.6:
            mesh.add_box((0, size[1] / 2, size[2] + 0.1), (size[0], 0.05, 0.35), surface)
    elif variant == 2:
        mesh.add_box(np.outer(np.arange(rng.integers(2, 9)), (0, 0.3, 0.17)), (rng.uniform(1.5, 6), 1.5, 0.17), surface)
    elif variant == 3:
        mesh.add_tube((0, 0, 0), (0, 0, rng.uniform(0.4, 1.3)), rng.uniform(0.2, 0.5), surface, rng.uniform(0.7, 1.2))
    else:
        mesh.add_box((0, 0, 0), rng.uniform(0.3, 1.5, 3), surface)


def add_rock(mesh: MeshBuilder) -> None:
    size = sample_log_uniform(mesh.rng, 0.1, 1.5) * mesh.rng.uniform(0.5, 1.2, 3)
    mesh.add_ellipsoid(
        (0, 0, 0.2 * size[2]),
        size,
        sample_earth_surface(mesh.rng, Material.ROUGH, 0.1, 0.45),
        0.3,
        mesh.rng.random() < 0.5,
    )


def _add_foliage(mesh: MeshBuilder, centres: np.ndarray, radius: float, leaf_count: int, surface: Surface) -> None:
    offsets = mesh.rng.normal(size=(len(centres), leaf_count, 3))
    offsets *= mesh.rng.uniform(0.5, 1.1, (len(centres), leaf_count, 1)) / np.linalg.norm(
        offsets, axis=-1, keepdims=True
    )
    points = centres[:, None] + offsets * radius * (1, 1, 0.7)
    mesh.add_triangles(points.reshape(-1, 3), np.full(3, radius * 1.5 / np.sqrt(leaf_count)), surface)


def add_bush(mesh: MeshBuilder) -> None:
    size = sample_log_uniform(mesh.rng, 0.25, 1.3)
    _add_foliage(
        mesh,
        mesh.rng.normal(0, 0.45, (4, 3)) * size + (0, 0, 0.6 * size),
        size * 0.8,
        300,
        sample_foliage_surface(mesh.rng),
    )


def add_tree(mesh: MeshBuilder, leaf_count: int = 220, bare_probability: float = 0.12) -> None:
    rng = mesh.rng
    height = sample_log_uniform(rng, 4, 18)
    bark = sample_earth_surface(rng, Material.ROUGH, 0.05, 0.3)
    foliage = sample_foliage_surface(rng)
    top = np.array([*rng.normal(0, 0.04, 2), 0.9]) * height
    mesh.add_tube((0, 0, 0), top, height * rng.uniform(0.012, 0.03), bark, 0.25)
    if rng.random() < 0.25:
        height_fractions = rng.uniform(0.1, 1, 9 * leaf_count) ** 1.4 + 0.1
        angle = rng.uniform(0, 7, 9 * leaf_count)
        extent = (
            (1.12 - height_fractions)
            * height
            * 0.24
            * (1 - height_fractions * 9 % 1 * 0.6)
            * rng.random(len(height_fractions)) ** 0.3
        )
        needles = np.column_stack([extent * np.cos(angle), extent * np.sin(angle), height_fractions * top[2]])
        dark = Surface(Material.LEAF, np.array([0.035, 0.06, 0.025]) * rng.uniform(0.7, 1.6))
        mesh.add_triangles(needles, np.array([1, 1, 0.6]) * height * 0.25 / np.sqrt(leaf_count), dark)
        return
    tips = top * 0.75 + rng.normal(size=(11, 3)).clip(-1.6, 1.6) * height * rng.uniform(0.1, 0.2)
    is_bare = rng.random() < bare_probability
    for tip in tips[: 11 if is_bare else leaf_count // 40]:
        fork = top * rng.uniform(0.25, 0.6)
        mesh.add_tube(fork, tip, height * 0.008, bark, 0.3)
        for fraction in rng.uniform(0.4, 1, 4 if is_bare else 0):
            start = fork + fraction * (tip - fork)
            mesh.add_tube(start, start + rng.normal((0, 0, 1), 1) * height * 0.08, height * 0.003, bark, 0.3)
    if not is_bare:
        _add_foliage(mesh, tips, height * rng.uniform(0.11, 0.19), leaf_count, foliage)


def add_grass(mesh: MeshBuilder, extent: float) -> None:
    """Add long grass and fallen leaves."""
    rng = mesh.rng
    height = sample_log_uniform(rng, 0.03, 0.25)
    count = int(sample_log_uniform(rng, 300, 4000))
    roots = rng.uniform(-extent, extent, (count, 1, 3)) * (1, 1, 0) + rng.normal(0, (0.15, 0.15, 0), (count, 14, 3))
    mesh.add_triangles(roots.reshape(-1, 3), (0.03, 0.03, height), sample_foliage_surface(rng))
    mesh.add_triangles(
        roots[:, :4].reshape(-1, 3) * 0.9 + (0, 0, 0.03), (0.04, 0.04, 0.01), sample_earth_surface(rng, Material.MATTE)
    )

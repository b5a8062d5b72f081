"""Procedural outdoor layouts. Each fills a mesh, and returns the (x, y) half-extents of the area for cameras."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...data.random_sampling import sample_log_uniform
from . import props
from .mesh_builder import Material, MeshBuilder, Surface

Area = tuple[float, float]
Layout = Callable[[MeshBuilder], Area]
_ROAD_PAINT = Surface(Material.ROUGH, (0.7, 0.7, 0.68))
_CLUTTER = [
    props.add_person,
    props.add_person,
    props.add_post,
    props.add_post,
    props.add_furniture,
    props.add_furniture,
    props.add_bush,
]


def _scatter_props(
    mesh: MeshBuilder, builders: Sequence[Callable[[MeshBuilder], None]], max_count: int, area: Area
) -> None:
    for _ in range(int(max_count * mesh.rng.uniform(0.1, 1))):
        with mesh.use_local_frame(*mesh.rng.uniform(-1, 1, 2) * area):
            builders[int(mesh.rng.integers(len(builders)))](mesh)


def _sample_paving(mesh: MeshBuilder) -> Surface:
    return props.sample_earth_surface(mesh.rng, [Material.PAVING, Material.GROUND][mesh.rng.integers(2)], 0.1, 0.42)


def _sample_soil(mesh: MeshBuilder) -> Surface:
    return (
        props.sample_foliage_surface(mesh.rng, Material.TURF)
        if mesh.rng.random() < 0.65
        else props.sample_earth_surface(mesh.rng, Material.TURF, 0.1, 0.4)
    )


def _add_terrain(mesh: MeshBuilder, surface: Surface) -> None:
    """Add level ground, with woods, hills or houses in the distance."""
    rng = mesh.rng
    mesh.add_box((0, 0, -1), (4000, 4000, 1), surface)
    for add_prop, max_count in ((partial(props.add_tree, leaf_count=39), 220), (props.add_house, 30)):
        distance = sample_log_uniform(rng, 50, 160)
        for angle in rng.normal(rng.uniform(0, 7), 1.8, int(max_count * rng.random() ** 1.5)):
            with mesh.use_local_frame(*np.array([np.cos(angle), np.sin(angle)]) * distance * rng.uniform(1, 1.5)):
                add_prop(mesh)
    distance = sample_log_uniform(rng, 200, 1500)
    slope = sample_log_uniform(rng, 0.03, 0.3)
    haze = 1 - np.exp(-distance / 2500)
    colour = np.multiply(_sample_soil(mesh).colour, 0.7 * (1 - haze)) + haze * np.array([0.12, 0.17, 0.25])
    for _ in range(rng.choice([0, 4, 12])):
        with mesh.use_local_frame(0, 0):
            size = distance * np.array([0.35, rng.uniform(0.4, 0.9), slope * rng.uniform(0.4, 1)])
            mesh.add_ellipsoid((distance, 0, 0), size, Surface(Material.ROUGH, colour), 0.25)


def _add_building_row(mesh: MeshBuilder, length: float, floor_count: int, spacing_factor: float) -> None:
    """Add a row of buildings along x, with their fronts on y = 0."""
    rng = mesh.rng
    x = -length / 2
    while x < length / 2:
        width = rng.uniform(6, 20)
        depth = rng.uniform(7, 13)
        with mesh.use_local_frame(x + width / 2, depth / 2 + rng.uniform(0, 1 + 4 * spacing_factor), 0):
            if rng.random() > spacing_factor / 2:
                props.add_building(mesh, width, depth, max(1, round(floor_count * rng.uniform(0.6, 1.3))))
            else:
                props.add_tree(mesh)
        x += width + spacing_factor * rng.uniform(0, 10)


def build_street(mesh: MeshBuilder) -> Area:
    rng = mesh.rng
    road_half_width = rng.uniform(2.5, 8)
    pavement_width = rng.uniform(1.2, 4)
    spacing_factor = float(rng.choice([0, 0.3, 1]))
    floor_count = int(rng.integers(1, 3 if spacing_factor == 1 else 7))
    setback = spacing_factor * rng.uniform(0, 8)
    pavement = _sample_paving(mesh)
    _add_terrain(mesh, _sample_soil(mesh))
    mesh.add_box(
        (0, 0, 0), (600, 2 * road_half_width, 0.01), props.sample_earth_surface(rng, Material.GROUND, 0.06, 0.22)
    )
    if rng.random() < 0.7:
        mesh.add_box(np.outer(np.arange(-20, 20), (7, 0, 0)), (float(rng.choice([3, 7])), 0.13, 0.014), _ROAD_PAINT)
    for yaw in (0, np.pi):
        with mesh.use_local_frame(0, 0, yaw):
            mesh.add_box((0, road_half_width + pavement_width / 2, 0), (600, pavement_width, 0.12), pavement)
            with mesh.use_local_frame(0, road_half_width + pavement_width + setback, 0):
                _add_building_row(mesh, 170, floor_count, spacing_factor if rng.random() < 0.8 else 1.6)
            rows = [
                (props.add_car, road_half_width - 1, 5.6),
                (props.add_tree, road_half_width + 0.6, 11),
                (props.add_post, road_half_width + 0.3, 6),
            ]
            for add_prop, y, spacing in [
                *rows,
                (props.add_fence, road_half_width + pavement_width, 14),
                (props.add_bush, road_half_width + pavement_width + 1, 3),
            ]:
                x_positions = np.arange(-60, 60, spacing)
                for x in x_positions[rng.random(len(x_positions)) < rng.uniform(-0.2, 0.8)]:
                    with mesh.use_local_frame(x, y, np.pi / 2):
                        add_prop(mesh)
            with mesh.use_local_frame(0, road_half_width + pavement_width / 2, 0):
                _scatter_props(mesh, _CLUTTER, 30, (45, pavement_width / 2))
    return 40, road_half_width + pavement_width - 0.5


def _add_perimeter_buildings(mesh: MeshBuilder, half_size: float, floor_count: int, probability: float) -> None:
    for side in range(4):
        with mesh.use_local_frame(0, 0, side * np.pi / 2), mesh.use_local_frame(0, half_size, 0):
            if mesh.rng.random() < probability:
                _add_building_row(mesh, 2 * half_size, floor_count, float(mesh.rng.choice([0, 0.5])))


def build_square(mesh: MeshBuilder) -> Area:
    half_size = mesh.rng.uniform(16, 40)
    _add_terrain(mesh, _sample_paving(mesh))
    _add_perimeter_buildings(mesh, half_size, int(mesh.rng.integers(2, 7)), 0.75)
    _scatter_props(mesh, [*_CLUTTER, props.add_person, props.add_tree, props.add_car], 110, (half_size, half_size))
    return half_size - 1, half_size - 1


def build_courtyard(mesh: MeshBuilder) -> Area:
    half_size = mesh.rng.uniform(6, 13)
    _add_terrain(mesh, _sample_paving(mesh))
    _add_perimeter_buildings(mesh, half_size, int(mesh.rng.integers(1, 4)), 0.85)
    _scatter_props(mesh, [*_CLUTTER, props.add_rock], 30, (half_size, half_size))
    _scatter_props(mesh, [props.add_tree], 3, (half_size, half_size))
    return half_size - 1, half_size - 1


def build_car_park(mesh: MeshBuilder) -> Area:
    rng = mesh.rng
    _add_terrain(mesh, props.sample_earth_surface(rng, Material.GROUND, 0.06, 0.3))
    _add_perimeter_buildings(mesh, 38, 2, 0.5)
    occupancy = rng.uniform(0.05, 0.6)
    for x, y in np.ndindex(20, 4):
        with mesh.use_local_frame(2.7 * x - 27, 13 * y - 20, rng.normal(0, 0.02)):
            mesh.add_box((1.35, 0, 0), (0.1, 5, 0.005), _ROAD_PAINT)
            if rng.random() < occupancy:
                props.add_car(mesh)
    _scatter_props(
        mesh, [props.add_post, props.add_post, props.add_person, props.add_tree, props.add_fence], 40, (35, 35)
    )
    return 28, 28


def _add_paths(mesh: MeshBuilder) -> None:
    for index in range(mesh.rng.integers(4)):
        with mesh.use_local_frame(*mesh.rng.normal(0, 6, 2)):
            mesh.add_box((0, 0, 0), (mesh.rng.uniform(1, 6), 400, 0.005 * (index + 1)), _sample_paving(mesh))


def build_garden(mesh: MeshBuilder) -> Area:
    _add_terrain(mesh, props.sample_foliage_surface(mesh.rng, Material.TURF))
    _add_paths(mesh)
    _add_perimeter_buildings(mesh, 24, 2, 0.3)
    _scatter_props(mesh, [*_CLUTTER, props.add_bush, props.add_bush, props.add_rock], 70, (24, 24))
    _scatter_props(mesh, [props.add_tree, props.add_tree, props.add_tree, props.add_fence], 50, (42, 42))
    props.add_grass(mesh, 22)
    return 18, 18


def build_field(mesh: MeshBuilder) -> Area:
    _add_terrain(mesh, _sample_soil(mesh))
    _add_paths(mesh)
    _scatter_props(mesh, [props.add_rock if mesh.rng.random() < 0.4 else props.add_bush], 110, (45, 45))
    _scatter_props(
        mesh, [props.add_tree] * 5 + [props.add_fence, props.add_post, props.add_house, props.add_person], 30, (60, 60)
    )
    props.add_grass(mesh, 25)
    return 18, 18


def build_forest(mesh: MeshBuilder) -> Area:
    _add_terrain(mesh, _sample_soil(mesh))
    _add_paths(mesh)
    _scatter_props(
        mesh,
        [partial(props.add_tree, leaf_count=140, bare_probability=float(mesh.rng.choice([0.05, 0.8])))],
        170,
        (45, 45),
    )
    _scatter_props(mesh, [props.add_bush, props.add_rock], 90, (30, 30))
    props.add_grass(mesh, 22)
    return 16, 16


def build_shore(mesh: MeshBuilder) -> Area:
    _add_terrain(
        mesh,
        _sample_soil(mesh)
        if mesh.rng.random() < 0.5
        else props.sample_earth_surface(mesh.rng, Material.GROUND, 0.2, 0.5),
    )
    width = sample_log_uniform(mesh.rng, 20, 1500)
    mesh.add_box(
        (0, 8 + width / 2, 0), (3000, width, 0.02), Surface(Material.WATER, mesh.rng.uniform(0.5, 1.5, 3) * 0.025)
    )
    with mesh.use_local_frame(0, -10, 0):
        _scatter_props(mesh, [*_CLUTTER, props.add_rock, props.add_rock, props.add_rock, props.add_tree], 90, (45, 20))
    return 25, 8


def build_snow_field(mesh: MeshBuilder) -> Area:
    white = Surface(Material.SNOW, np.full(3, mesh.rng.uniform(0.65, 0.88)))
    _add_terrain(mesh, white)
    _scatter_props(
        mesh,
        [lambda builder: builder.add_ellipsoid((0, 0, 0), builder.rng.uniform(0.2, 1, 3) * (4, 4, 0.5), white, 0.2)],
        90,
        (35, 35),
    )
    trees = [partial(props.add_tree, bare_probability=1)] * 6
    _scatter_props(
        mesh,
        [*trees, props.add_fence, props.add_post, props.add_rock, props.add_person, props.add_house, props.add_car],
        70,
        (50, 50),
    )
    return 20, 20


LAYOUTS = [
    build_street,
    build_garden,
    build_square,
    build_field,
    build_street,
    build_car_park,
    build_forest,
    build_courtyard,
    build_street,
    build_shore,
    build_garden,
    build_field,
    build_snow_field,
]
"""Indexed cyclically by scene. Common layouts are repeated."""

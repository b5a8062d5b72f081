"""Vegetation, water and distant scenery, and the layouts outside towns."""

import numpy as np

from .builder import SceneBuilder
from .props import FENCE_LENGTH
from .terrain import GRID_AXIS, SHORE_X, WATER_LEVEL


def choose_tree(builder: SceneBuilder) -> str:
    """Return a family of trees that suits the ground."""
    if builder.ground_kind == "snow":
        return builder.choose_option("conifer", "bare_tree")
    if builder.ground_kind == "sand":
        return builder.choose_option("palm", "tree", "conifer")
    return builder.choose_option(*["tree"] * 10, *["conifer"] * 2, *["bare_tree"] * 3, "palm")


def add_distant_scenery(builder: SceneBuilder, town_probability: float) -> None:
    """Add a town, a belt of trees and woods on the hills, each at random."""
    rng = builder.rng
    if builder.sample_flag(town_probability):
        angle = rng.uniform(0, 2 * np.pi)
        distance = rng.uniform(200, 700)
        heading = rng.uniform(0, np.pi)
        for family, count in (("house", 50), ("building", rng.choice([10, 80])), ("tower", rng.choice([1, 3, 14]))):
            x, y = rng.normal(0, 0.22 * distance, (2, count)) + distance * np.array([[np.cos(angle)], [np.sin(angle)]])
            builder.add_instances(
                family, x, y, heading=heading + rng.integers(4, size=count) * np.pi / 2, avoids_paving=True
            )
    if builder.sample_flag(0.7):
        radius = rng.uniform(30, 110)
        builder.scatter_instances(choose_tree(builder), 170, (radius, 1.8 * radius), (1, 1.8), style_count=4)
        if builder.ground_kind != "snow":
            builder.scatter_instances("bush", 70, (radius, 1.4 * radius), (2, 4.5), style_count=4)
    if builder.sample_flag(0.65):
        centers = rng.normal(0, 650, (rng.integers(4, 14), 2))
        points = rng.choice(centers, 220) + rng.normal(0, 100, (220, 2))
        points = points[np.hypot(*points.T) > 230]
        builder.add_instances("grove", *points.T, scale=rng.uniform(0.9, 1.4, len(points)), style_count=2)


def add_ground_cover(builder: SceneBuilder) -> None:
    """Add grass, flowers, fallen leaves and pebbles where the ground suits them."""
    if builder.ground_kind in ("lawn", "soil"):
        if builder.sample_flag(0.65):
            max_scale = builder.choose_option(0.8, 1.2, 2.2)
            builder.scatter_instances("grass", 220, (0, 18), (0.55 * max_scale, max_scale), style_count=1)
        if builder.sample_flag(0.25):
            builder.scatter_instances("flowers", 20, (1, 16), (0.6, 1.3), style_count=2)
        if builder.sample_flag(0.3):
            builder.scatter_instances("litter", 30, (0, 14), style_count=1)
    if builder.ground_kind in ("soil", "sand") and builder.sample_flag(0.6):
        builder.scatter_instances("pebbles", 30, (0, 14), style_count=2)


def add_park(builder: SceneBuilder) -> None:
    """Add a path or a country road along y, with trees, shrubs and furniture beside it."""
    rng = builder.rng
    half_width = rng.uniform(0.8, 3.2)
    tree = choose_tree(builder)
    if builder.sample_flag(0.8):
        kind = builder.choose_option("asphalt", "soil", "paving", "sand")
        builder.add_paving(0, 0, 2 * half_width, 600, 0.012, kind)
        builder.cameras[:4, 0] = rng.uniform(-half_width, half_width, 4)
        if builder.sample_flag(0.4):
            builder.add_paving(0, rng.uniform(-20, 20), 300, rng.uniform(1.5, 4), 0.008, kind)
        if half_width > 2.4:
            builder.add_instances(
                "car", rng.choice([-1.2, 1.2], 2), rng.uniform(-50, 50, 2), heading=rng.choice([0, np.pi], 2)
            )
    for sign in (-1, 1):
        for family, offset, step, probability in (
            ("bench", 0.5, 14, 0.3),
            ("street_lamp", 0.3, 22, 0.3),
            (tree, 2.0, 8, 0.35),
        ):
            if builder.sample_flag(probability):
                builder.add_row(family, sign * (half_width + offset), step, sign * np.pi / 2, 0.85, style_count=2)
        if builder.sample_flag(0.3):
            builder.add_boundary(sign * (half_width + rng.uniform(1, 4)))
    builder.scatter_instances("house", 2, (18, 110))
    builder.scatter_instances(builder.choose_option("tower", "bridge", "building"), 0.9, (35, 130))
    builder.scatter_instances(tree, builder.choose_option(4, 20, 60), (3, 70), (0.7, 1.6), style_count=4)
    builder.scatter_instances("bush", builder.choose_option(5, 30, 90), (2, 45), (0.5, 1.8), style_count=3)


def add_forest(builder: SceneBuilder) -> None:
    """Add dense trees and undergrowth."""
    builder.scatter_instances(choose_tree(builder), 230, (2, 70), (0.8, 1.8), style_count=4)
    builder.scatter_instances(choose_tree(builder), 30, (4, 40), (0.4, 1.2), style_count=2)
    builder.scatter_instances("bush", builder.choose_option(5, 50, 130), (2, 40), (0.3, 1.4), style_count=3)
    builder.scatter_instances("rock", 15, (1, 25), (0.15, 1.5), style_count=2)


def add_wilderness(builder: SceneBuilder) -> None:
    """Add sparse trees, shrubs, boulders and crags."""
    rng = builder.rng
    builder.scatter_instances("house", 1, (25, 150))
    builder.scatter_instances(choose_tree(builder), builder.choose_option(1, 8, 45), (6, 90), (0.6, 1.5), style_count=3)
    if builder.ground_kind != "snow":
        builder.scatter_instances("bush", builder.choose_option(2, 30, 150), (2, 60), (0.3, 1.7), style_count=3)
    if builder.sample_flag(0.65):
        builder.scatter_instances("rock", builder.choose_option(15, 160), (1, 35), (0.1, 1.8), style_count=5)
    if builder.sample_flag(0.3):
        builder.scatter_instances("rock", 20, (20, 140), (5, 35), style_count=4)
    if builder.sample_flag(0.2):
        builder.add_row("fence", rng.uniform(-12, 12), FENCE_LENGTH, 0, 1, style_count=1)


def add_shore(builder: SceneBuilder) -> None:
    """Add the sea or a lake to coastal terrain, with the cameras near the waterline."""
    rng = builder.rng
    builder.water_level = WATER_LEVEL
    builder.cameras[:, 0] += SHORE_X - rng.uniform(0, 7)
    builder.add_boxes(0, 0, WATER_LEVEL - 0.1, [2 * GRID_AXIS[-1], 2 * GRID_AXIS[-1], 0.2], "water")
    if builder.sample_flag(0.2):
        builder.add_instances(
            "bridge", rng.uniform(35, 60), rng.uniform(-70, 70), z=WATER_LEVEL, heading=rng.normal(0, 0.2)
        )
    if builder.sample_flag(0.4):
        x, y = rng.normal([[SHORE_X + 12], [0.0]], [[10], [35]], (2, 30))
        builder.add_instances("rock", x, y, z=WATER_LEVEL, scale=rng.lognormal(0.6, 0.8, 30), style_count=3)
    add_wilderness(builder)

"""Streets, lanes, suburbs and squares, on level terrain. The main street runs along y."""

import numpy as np

from .builder import SceneBuilder
from .buildings import SHOP_WIDTH
from .landscapes import choose_tree
from .packing import CAMERA_COUNT

ROAD_HEIGHT = 0.012
KERB_HEIGHT = 0.13
STREET_REACH = 125.0
SHOP_REACH = 60.0
GATE_SPAN = 8.0


def add_frontage(
    builder: SceneBuilder,
    family: str,
    heading: float,
    distance: float,
    extent: tuple[float, float],
    max_gap: float,
    shop_probability: float,
) -> None:
    """Add a row of buildings that face `heading` (0 is +y), with their fronts `distance` behind the origin.

    `extent` is the interval that they occupy along their own x axis, with up to `max_gap` metres between them.
    """
    rng = builder.rng
    meshes = builder.choose_meshes(family, 24)
    half_widths, half_depths = builder.library.footprints[meshes, 2:].T
    along = extent[0] + np.cumsum(2 * half_widths + rng.uniform(0, max_gap, len(meshes))) - half_widths
    fits = along + half_widths < extent[1]
    fronts = distance + rng.uniform(0, 0.25 + 0.2 * max_gap, len(meshes))
    axes = np.array([[np.cos(heading), np.sin(heading)], [np.sin(heading), -np.cos(heading)]])
    centers = np.column_stack([along, fronts + half_depths]) @ axes
    builder.add_instances(family, *centers[fits].T, heading=heading, meshes=meshes[fits], z=0)
    offsets = np.array([-1.5, -0.5, 0.5, 1.5]) * SHOP_WIDTH
    has_shop = (np.abs(offsets) + SHOP_WIDTH / 2 < half_widths[:, None]) & (
        rng.random((len(meshes), 4)) < shop_probability
    )
    rows, columns = np.nonzero(has_shop & (fits & (np.abs(along) < SHOP_REACH))[:, None])
    shops = np.column_stack([along[rows] + offsets[columns], fronts[rows]]) @ axes
    builder.add_instances("shop_front", *shops.T, heading=heading)


def add_wear(builder: SceneBuilder, half_width: float, kind: str) -> None:
    """Add repair patches, stains, cracks and manholes to the road surface."""
    rng = builder.rng
    count = rng.integers(0, 25)
    x = rng.uniform(-1, 1, count) * max(half_width - 1, 0)
    heights = ROAD_HEIGHT + rng.uniform(0, 0.001, count)
    builder.add_instances(
        "stain", x, rng.normal(0, 15, count), z=heights, scale=rng.uniform(0.3, 1.2, count), style_count=4
    )
    builder.add_instances("manhole", rng.uniform(-0.8, 0.8, 4) * half_width, rng.normal(0, 16, 4), heading=0)
    for index in range(rng.integers(0, 4)):
        size = [rng.uniform(0.2, 0.6) * half_width, rng.uniform(1, 14), 0.02]
        builder.add_boxes(
            rng.uniform(-0.6, 0.6) * half_width, rng.normal(0, 14), ROAD_HEIGHT - 0.009 + 0.0003 * index, size, kind
        )


def add_markings(builder: SceneBuilder, half_width: float, crossing_y: float) -> None:
    """Add lane lines, a zebra crossing at `crossing_y` and tram lines, each at random."""
    level = ROAD_HEIGHT - 0.005
    if builder.sample_flag(0.7):
        lanes = np.array([0] if half_width < 6.5 else [-3.2, 0, 3.2])
        x, y = np.meshgrid(lanes, np.arange(-80, 80, builder.choose_option(6, 9)))
        builder.add_boxes(x.ravel(), y.ravel(), level, [0.12, 3, 0.02], "marking")
    if builder.sample_flag(0.4):
        builder.add_boxes(np.array([-1, 1]) * (half_width - 0.35), 0, level, [0.12, 2 * STREET_REACH, 0.02], "marking")
    if builder.sample_flag(0.4):
        builder.add_boxes(
            np.arange(0.7 - half_width, half_width - 0.5, 1.0), crossing_y, level, [0.5, 3.2, 0.022], "marking"
        )
    if half_width > 4.5 and builder.sample_flag(0.2):
        builder.add_boxes(np.array([-2.3, -0.87, 0.87, 2.3]), 0, level, [0.08, 2 * STREET_REACH, 0.03], "metal")
        builder.add_boxes(np.array([-1.6, 1.6]), 0, 5.8, [0.018, 2 * STREET_REACH, 0.018], "dark")


def add_traffic(builder: SceneBuilder, half_width: float) -> None:
    """Add parked and moving vehicles."""
    rng = builder.rng
    direction = builder.choose_option(-1, 1)
    for sign in (-1, 1):
        heading = 0 if sign == direction else np.pi
        if builder.sample_flag(0.7 if half_width > 3.5 else 0.3):
            builder.add_row("car", sign * (half_width - 1.1), 5.7, heading, rng.uniform(0.2, 0.95))
        if builder.sample_flag(0.25):
            builder.add_instances("heavy_vehicle", sign * 1.6, rng.normal(0, 30), heading=heading)
        builder.add_instances("car", sign * 1.5, rng.normal(0, 35, rng.integers(0, 6)), heading=heading)


def add_pavement(
    builder: SceneBuilder, sign: int, half_width: float, width: float, extents: list[tuple[float, float]]
) -> None:
    """Add the kerbs, the pavement and its furniture on side `sign` of the road, over the y intervals `extents`."""
    rng = builder.rng
    kind = builder.choose_option("paving", "paving", "asphalt")
    if builder.ground_kind == "snow":
        kind = "snow"
    for start, stop in extents:
        builder.add_paving(
            sign * (half_width + width / 2 + 0.1), (start + stop) / 2, width, stop - start, KERB_HEIGHT, kind
        )
        builder.add_boxes(
            sign * (half_width + 0.08),
            (start + stop) / 2,
            0,
            [0.18, stop - start + 0.02, 2 * KERB_HEIGHT + 0.01],
            "paving",
        )
    towards_road = (sign + 1) * np.pi / 2
    for family, offset, step, probability, heading, style_count in (
        ("street_lamp", 0.45, 24, 0.75, towards_road, 1),
        ("pole", 0.5, 17, 0.7, towards_road, 0),
        ("bollard", 0.35, 2.6, 0.2, 0, 1),
        ("bin", width - 0.5, 23, 0.5, np.pi / 2, 2),
        ("bench", width - 0.5, 25, 0.2, sign * np.pi / 2, 1),
        ("bicycle", width - 0.5, 15, 0.3, 0, 0),
        (choose_tree(builder), 0.9, 9, 0.5 if width > 2.4 else 0, None, 3),
    ):
        if builder.sample_flag(probability):
            builder.add_row(family, sign * (half_width + offset), step, heading, 0.85, style_count)
    count = builder.choose_option(0, 3, 14)
    x = sign * (half_width + rng.uniform(0.4, width - 0.3, count))
    builder.add_instances("person", x, rng.normal(0, 25, count), heading=rng.choice([0, np.pi], count))


def add_street(builder: SceneBuilder, is_suburban: bool = False) -> None:
    """Add a road between pavements and buildings, often with a side street."""
    rng = builder.rng
    half_width = rng.uniform(2.5, 4.5 if is_suburban else 8.5)
    pavement = rng.uniform(1.3, 2.5 if is_suburban else 5.5)
    builder.cameras = rng.uniform(-1, 1, (CAMERA_COUNT, 2)) * [half_width + pavement - 1.1, 14]
    kind = "paving" if builder.sample_flag(0.12) else "asphalt"
    builder.add_paving(0, 0, 2 * half_width + 0.2, 700, ROAD_HEIGHT, kind)
    junction = rng.uniform(-30, 30)
    extents = [(-STREET_REACH, STREET_REACH)]
    if builder.sample_flag(0.55):
        gap = rng.uniform(3.5, 7)
        extents = [(-STREET_REACH, junction - gap), (junction + gap, STREET_REACH)]
        builder.add_paving(0, junction, 240, 2 * gap, ROAD_HEIGHT - 0.002, kind)
    for sign in (-1, 1):
        is_open = builder.sample_flag(0.2)
        setback = (
            half_width + pavement + (rng.uniform(3, 10) if is_suburban else 0) + (rng.uniform(12, 45) if is_open else 0)
        )
        for start, stop in extents:
            extent = (min(sign * start, sign * stop), max(sign * start, sign * stop))
            max_gap = 14 if is_suburban else builder.choose_option(0, 0, 0, 5)
            shop_probability = 0 if is_suburban else builder.choose_option(0, 0.4, 0.9)
            add_frontage(
                builder,
                "house" if is_suburban else "building",
                sign * np.pi / 2,
                setback,
                extent,
                max_gap,
                shop_probability,
            )
        add_pavement(builder, sign, half_width, pavement, extents)
        if (is_suburban or is_open) and builder.sample_flag(0.75):
            builder.add_boundary(sign * (half_width + pavement + 0.7))
    if builder.sample_flag(0.05):
        stretch = 2 * (half_width + pavement) / GATE_SPAN
        builder.add_instances(
            "gate", 0, rng.choice([-1, 1]) * rng.uniform(22, 60), heading=0, z=0, scale=[[stretch, 1, 1]]
        )
    if builder.sample_flag(0.4):
        add_frontage(builder, "building", builder.choose_option(0, np.pi), STREET_REACH + 1, (-40, 40), 0, 0)
    add_markings(builder, half_width, junction + 9)
    add_wear(builder, half_width, kind)
    add_traffic(builder, half_width)
    builder.scatter_instances("house" if is_suburban else "building", 45, (35, 160))
    builder.scatter_instances(choose_tree(builder), 70 if is_suburban else 25, (8, 90), (0.7, 1.5), style_count=4)
    if builder.ground_kind != "paving":
        builder.scatter_instances("bush", 50, (5, 45), (0.5, 1.8), style_count=4)


def add_suburb(builder: SceneBuilder) -> None:
    """Add a street of detached houses with gardens."""
    add_street(builder, is_suburban=True)


def add_lane(builder: SceneBuilder) -> None:
    """Add a narrow pedestrian lane, closed at both ends."""
    rng = builder.rng
    half_width = rng.uniform(1.7, 5)
    builder.cameras = rng.uniform(-1, 1, (CAMERA_COUNT, 2)) * [half_width - 1.3, 12]
    family = builder.choose_option("building", "building", "house")
    reach = rng.uniform(25, 70)
    for sign in (-1, 1):
        add_frontage(
            builder,
            family,
            sign * np.pi / 2,
            half_width,
            (-reach, reach),
            builder.choose_option(0, 0, 2),
            rng.uniform(0, 0.8),
        )
        add_frontage(builder, "building", (sign + 1) * np.pi / 2, reach + 3, (-25, 30), 0, 0.3)
        builder.add_row(
            builder.choose_option("bicycle", "signboard", "bin", "bollard"), sign * (half_width - 0.6), 7, 0, 0.5
        )
    if builder.sample_flag(0.25):
        builder.add_instances(
            "gate",
            0,
            rng.choice([-1, 1]) * rng.uniform(17, 24),
            heading=0,
            z=0,
            scale=[[2 * half_width / GATE_SPAN, 1, 0.8]],
        )
    builder.add_instances("person", rng.uniform(-1, 1, 8) * half_width, rng.normal(0, builder.choose_option(15, 80), 8))
    builder.add_instances("manhole", rng.uniform(-1, 1, 3), rng.normal(0, 12, 3), heading=0)
    builder.scatter_instances("tower", 2, (40, 110))


def add_square(builder: SceneBuilder) -> None:
    """Add a square or a car park, with buildings on most sides."""
    rng = builder.rng
    half_size = 14 + 40 * rng.random(2) ** 1.5
    builder.cameras = builder.cameras.clip(-11, 11)
    for side in range(4):
        if builder.sample_flag(0.75):
            reach = half_size[side % 2]
            add_frontage(
                builder,
                "building",
                side * np.pi / 2,
                half_size[1 - side % 2],
                (-reach, reach),
                builder.choose_option(0, 0, 8),
                rng.uniform(0, 0.8),
            )
    builder.scatter_instances(builder.choose_option("tower", "tower", "bridge"), 2, (30, 100))
    builder.scatter_instances("building", 80, (half_size.max() + 25, 200))
    if builder.ground_kind == "asphalt":
        x, y = (grid.ravel() for grid in np.meshgrid(np.arange(-13, 13, 2.6), np.arange(-11, 12, 11.0)))
        builder.add_boxes(x + 1.3, y, 0, [0.11, 5, 0.01], "marking")
        is_occupied = rng.random(len(x)) < rng.uniform(0.1, 0.8)
        headings = rng.choice([0, np.pi], len(x)) + rng.normal(0, 0.03, len(x))
        builder.add_instances("car", x[is_occupied], y[is_occupied], heading=headings[is_occupied])
        add_wear(builder, 12, "asphalt")
    elif builder.sample_flag(0.4):
        builder.add_paving(
            rng.choice([-1, 1]) * rng.uniform(7, 12),
            rng.normal(0, 5),
            rng.uniform(3, 8),
            rng.uniform(6, 20),
            0.1,
            "lawn",
        )
    elif builder.sample_flag(0.5):
        builder.add_boxes(np.arange(-30, 30, rng.uniform(3, 6)), 0, 0, [0.4, 2 * half_size[1], 0.006], "paving")
    for family, count in (
        ("steps", 1.3),
        ("prop", 5),
        ("street_lamp", 6),
        ("bench", 4),
        ("bollard", 6),
        ("fence", 1.5),
    ):
        builder.scatter_instances(family, count, (4, half_size.max()), style_count=0 if family == "prop" else 1)
    builder.scatter_instances("person", builder.choose_option(0, 8, 40), (3, half_size.max()), (1, 1))
    builder.scatter_instances(
        choose_tree(builder), builder.choose_option(0, 6, 25), (8, 60), (0.7, 1.4), style_count=3, avoids_paving=False
    )

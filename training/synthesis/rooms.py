"""Room layouts. The point 2.2 m above the origin, where the renderer puts a lamp, is 0.3 m clear of all geometry."""

import numpy as np

from .builder import SceneBuilder
from .packing import CAMERA_COUNT

FLOOR_HEIGHT = 0.02
WALL_THICKNESS = 0.24
MIN_CEILING_HEIGHT = 2.65


def add_wall(
    builder: SceneBuilder, heading: float, distance: float, length: float, height: float, has_windows: bool
) -> None:
    """Add a wall whose inner face is `distance` from the origin, along -y rotated by `heading`, and its fittings."""
    rng = builder.rng
    cos = np.cos(heading)
    sin = np.sin(heading)

    def add_panels(along: np.ndarray, inset: float, z: float, size: list[float], kind: str) -> None:
        builder.add_boxes(
            along * cos + (distance - inset) * sin, along * sin - (distance - inset) * cos, z, size, kind, heading
        )

    middle = np.zeros(1)
    bay_count = max(int(length / rng.uniform(1.7, 2.8)), 1)
    pitch = length / bay_count
    bays = (np.arange(bay_count) - (bay_count - 1) / 2) * pitch
    outer_length = length + 2 * WALL_THICKNESS
    core = -WALL_THICKNESS / 2
    add_panels(middle, 0, 0.06, [length, 0.04, 0.12], "trim")
    if has_windows:
        sill = rng.uniform(0.3, 1.0)
        head = height - rng.uniform(0.25, 0.5)
        width = pitch * rng.uniform(0.45, 0.8)
        level = (sill + head) / 2
        add_panels(middle, core, sill / 2, [outer_length, WALL_THICKNESS, sill], "plaster")
        add_panels(middle, core, (head + height) / 2, [outer_length, WALL_THICKNESS, height - head], "plaster")
        piers = np.append(bays, bays[-1] + pitch) - pitch / 2
        add_panels(piers, core, level, [pitch - width, WALL_THICKNESS, head - sill], "plaster")
        add_panels(
            np.concatenate([bays - width / 2, bays, bays + width / 2]), core, level, [0.07, 0.06, head - sill], "trim"
        )
        add_panels(bays, -0.05, sill, [width + 0.1, 0.3, 0.04], "trim")
        if builder.sample_flag(0.5):
            add_panels(piers[1:-1], 0.06, head / 2 + 0.1, [pitch - width + 0.2, 0.06, head], "cloth")
        return
    add_panels(middle, core, height / 2, [outer_length, WALL_THICKNESS, height], "plaster")
    for along in bays[:, None]:
        if builder.sample_flag(0.25):
            add_panels(along, 0, 1.05, [1.02, 0.05, 2.1], "trim")
            add_panels(along, 0, 1.02, [0.86, 0.08, 2.02], builder.choose_option("wood", "trim"))
            add_panels(along + 0.33, 0.07, 1.03, [0.12, 0.03, 0.025], "metal")
        elif builder.sample_flag(0.85):
            width, picture_height = rng.uniform(0.35, 1.1, 2)
            add_panels(along, 0, 1.65, [width + 0.08, 0.05, picture_height + 0.08], "wood")
            add_panels(along, 0, 1.65, [width, 0.06, picture_height], "sign")
    along = rng.uniform(-1, 1, 2 * bay_count) * (length / 2 - 1.2)
    builder.add_instances("wall_furniture", along * cos + distance * sin, along * sin - distance * cos, heading=heading)


def add_room(builder: SceneBuilder) -> None:
    """Add a furnished room centered on the origin, with window openings in at least one wall."""
    rng = builder.rng
    size = rng.uniform(4.6, 7.5, 2) * builder.choose_option(1, 1, 1.7)
    height = MIN_CEILING_HEIGHT + rng.exponential(0.06 * size.min())
    builder.is_indoor = True
    builder.cameras = rng.uniform(-1, 1, (CAMERA_COUNT, 2)) * (size / 2 - 2)
    builder.add_paving(0, 0, size[0] + 0.4, size[1] + 0.4, FLOOR_HEIGHT, "floor")
    first_wall = len(builder.groups)
    builder.add_boxes(0, 0, height + 0.1, [*(size + 1), 0.2], "plaster")
    window_side = rng.integers(4)
    for side in range(4):
        has_windows = side == window_side or builder.sample_flag(0.3)
        add_wall(builder, side * np.pi / 2, size[1 - side % 2] / 2, size[side % 2], height, has_windows)
    # Equal seeds give the pieces of all walls the same paint.
    builder.share_materials("plaster", first_wall + 1)
    if builder.sample_flag(0.5):
        builder.add_paving(0, 0, size[0] * 0.45, size[1] * 0.45, FLOOR_HEIGHT + 0.01, "floor")
    builder.add_instances("table", *(rng.uniform(-1, 1, (int(size.prod() / 7) + 1, 2)) * (size / 2 - 1)).T, heading=0)
    if builder.sample_flag(0.3):
        builder.add_instances("person", *rng.uniform(0.9, size / 2 - 0.5))
    builder.scatter_instances("tree", 14, (size.max() + 9, 50), (0.8, 1.3))
    builder.scatter_instances("house", 8, (size.max() + 25, 70))

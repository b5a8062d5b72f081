"""Street furniture, rocks and generic objects, at true size."""

import numpy as np
from numpy.typing import ArrayLike

from .mesh import HORIZONTAL, Mesh, get_rotation, get_rough_sphere_grid, stack_points

FENCE_LENGTH = 6.0
# The slots of poles and signboards.
POST, SIGN, LAMP, REFLECTOR = range(4)


def add_lettering(
    mesh: Mesh, rng: np.random.Generator, center: ArrayLike, width: float, height: float, slot: int
) -> None:
    """Add a line of glyphs made of random strokes, in the plane of constant y through `center`."""
    glyph_count = max(int(width / height / 0.85), 1)
    x = (np.arange(glyph_count) - (glyph_count - 1) / 2) * 0.85
    x = x[rng.random(glyph_count) < 0.88, None]
    for strokes, size in (
        (stack_points(x + [-0.22, 0.22], 0, 0), (0.16, 1)),
        (stack_points(x, 0.01, [-0.42, 0, 0.42]), (0.6, 0.16)),
    ):
        chosen = strokes[rng.random(strokes.shape[:2]) < 0.62]
        outline = stack_points(np.array([-1, 1, 1, -1]) * size[0] / 2, 0, np.array([-1, -1, 1, 1]) * size[1] / 2)
        mesh.add_quads((chosen[:, None] + outline) * height + np.asarray(center), slot)


def add_legs(mesh: Mesh, size: ArrayLike, thickness: float, slot: int = 0) -> None:
    """Add four legs inside the corners of a box of `size` that stands on the origin."""
    width, depth, height = np.asarray(size)
    corners = stack_points(np.array([[-0.45], [0.45]]) * width, np.array([-0.45, 0.45]) * depth, height / 2)
    mesh.add_boxes(corners, [thickness, thickness, height], slot)


def make_slab(_rng: np.random.Generator) -> Mesh:
    """The unit cube, centered on the origin."""
    mesh = Mesh()
    mesh.add_boxes([0, 0, 0], 1.0)
    return mesh


def make_stain(rng: np.random.Generator) -> Mesh:
    """A flat irregular patch or crack about 2 m across, 2 mm above the ground."""
    mesh = Mesh()
    if rng.random() < 0.5:
        angles = np.linspace(0, 2 * np.pi, 40)
        outline = np.exp(sum(rng.normal(0, 0.35 / k) * np.sin(k * angles + rng.uniform(0, 7)) for k in range(1, 9)))
        radii = np.array([[0], [0.45]]) * outline
        mesh.add_grid(stack_points(radii * np.cos(angles), radii * np.sin(angles), 0.002), tint=0.8, is_smooth=False)
    else:
        x = np.cumsum(rng.normal(0, 0.04, 30)) + np.array([[0], [1]]) * rng.uniform(0.005, 0.03, 30)
        mesh.add_grid(stack_points(x, np.linspace(-1.5, 1.5, 30), 0.002), tint=0.3, is_smooth=False)
    return mesh


def make_manhole(rng: np.random.Generator) -> Mesh:
    """A round or square cover."""
    mesh = Mesh()
    side_count = rng.choice([4, 16])
    mesh.add_lathe([0, 0, 0], [[0.38, 0], [0.37, 0.008], [0.32, 0.008]], 0, side_count, 0.35)
    mesh.add_lathe([0, 0, 0.006], [[0.32, 0], [0.0, 0]], 0, side_count, 0.6)
    return mesh


def make_rock(rng: np.random.Generator) -> Mesh:
    """A half-buried boulder about 1 m across."""
    mesh = Mesh()
    points = get_rough_sphere_grid(rng, 26, rng.uniform(0.15, 0.35), rng.uniform(0.6, 1))
    mesh.add_grid(points * rng.uniform(0.3, 0.7, 3), is_smooth=rng.random() < 0.4)
    return mesh


def make_pebbles(rng: np.random.Generator) -> Mesh:
    """Loose stones, about 4 m across."""
    mesh = Mesh()
    size = rng.uniform(0.012, 0.035)
    for _ in range(40):
        centers = rng.normal(0, 1, (8, 3)).clip(-2, 2) * HORIZONTAL
        rotation = get_rotation(0, rng.normal(0, 0.5)) @ get_rotation(2, rng.uniform(0, 7))
        mesh.add_boxes(centers, size * rng.lognormal(0, 0.5, 3), 0, rng.uniform(0.6, 1.4, 8), rotation)
    return mesh


def make_street_lamp(rng: np.random.Generator) -> Mesh:
    """A lantern on a post, or a mast with an arm towards +x."""
    mesh = Mesh()
    height = rng.uniform(3.2, 9.5)
    mesh.add_lathe([0, 0, 0], [[0.1, -0.3], [0.1, 0.9], [0.065, 1], [0.04, height]], POST, 10)
    if height < 5:
        side_count = rng.choice([4, 6, 12])
        mesh.add_lathe([0, 0, height], [[0.0, 0], [0.12, 0], [0.22, 0.42]], LAMP, side_count)
        mesh.add_lathe([0, 0, height], [[0.28, 0.42], [0, 0.62]], POST, side_count)
    else:
        reach = rng.uniform(0.6, 2)
        mesh.add_tube(stack_points([0, reach * 0.3, reach], 0, [height - 0.1, height + 0.3, height + 0.4]), 0.035, POST)
        mesh.add_superellipsoid([reach + 0.2, 0, height + 0.4], [0.38, 0.16, 0.07], POST, 0.7, row_count=6)
        mesh.add_superellipsoid([reach + 0.25, 0, height + 0.33], [0.26, 0.13, 0.08], LAMP, row_count=6)
    return mesh


def make_pole(rng: np.random.Generator) -> Mesh:
    """A road sign, a traffic light or a utility pole, facing +y."""
    mesh = Mesh()
    style = str(rng.choice(["sign", "traffic_light", "utility"], p=[0.6, 0.22, 0.18]))
    height = rng.uniform(7, 10) if style == "utility" else rng.uniform(2.5, 3.3)
    radius = {"sign": 0.032, "traffic_light": 0.06, "utility": 0.12}[style]
    mesh.add_lathe([0, 0, 0], [[radius, -0.3], [radius, height], [0, height]], POST, 10)
    if style == "utility":
        mesh.add_boxes(stack_points(0, 0, [height - 0.3, height - 1]), [1.7, 0.1, 0.1], POST)
    elif style == "traffic_light":
        mesh.add_boxes([0, 0.15, height - 0.4], [0.3, 0.24, 0.92], POST, 0.3)
        for index, slot in enumerate((REFLECTOR, POST, POST)):
            center = [0, 0.275, height - 0.12 - 0.28 * index]
            mesh.add_lathe(center, [[0.0, 0], [0.1, 0]], slot, 10, axis=1)
            mesh.add_lathe(center, [[0.11, 0], [0.11, 0.1]], POST, 10, 0.3, axis=1)
    else:
        side_count = rng.choice([3, 4, 16, 16])
        mesh.add_lathe(
            [0, 0.04, height - 0.3], [[0.0, 0], [0.36, 0]], rng.choice([SIGN, REFLECTOR]), side_count, axis=1
        )
        mesh.add_lathe([0, 0.045, height - 0.3], [[0.0, 0], [0.26, 0]], SIGN, side_count, axis=1)
        if rng.random() < 0.5:
            mesh.add_boxes([0, 0.04, height - 0.85], [rng.uniform(0.4, 1.1), 0.02, 0.28], SIGN)
    return mesh


def make_bollard(rng: np.random.Generator) -> Mesh:
    """A bollard about 0.9 m high."""
    mesh = Mesh()
    profile = np.array([[1.2, -0.2], [1, 0.15], [0.9, 0.82], [1.15, 0.85], [1, 0.95], [0, 1]])
    mesh.add_lathe(
        [0, 0, 0], profile * [rng.uniform(0.04, 0.12), rng.uniform(0.7, 1.05)], POST, rng.choice([4, 10, 10])
    )
    return mesh


def make_signboard(rng: np.random.Generator) -> Mesh:
    """An A-board, or a panel on two posts, with lines of text."""
    mesh = Mesh()
    is_a_board = rng.random() < 0.5
    width, height = rng.uniform([0.5, 0.8], [0.7, 1.15]) if is_a_board else rng.uniform([0.7, 0.6], [2.0, 1.7])
    base = 0.1 if is_a_board else rng.uniform(0.3, 1.1)
    panel = Mesh()
    panel.add_boxes([0, 0, -height / 2], [width, 0.03, height], SIGN)
    panel.add_boxes(
        stack_points([-width / 2, width / 2], 0, -(height + base + 0.1) / 2), [0.05, 0.06, height + base + 0.1], POST
    )
    for line in range(rng.integers(1, 4)):
        add_lettering(panel, rng, [0, 0.018, -height * (0.15 + 0.18 * line)], width * 0.8, height * 0.11, POST)
    tilt = 0.22 if is_a_board else 0.0
    for heading in (0, np.pi) if is_a_board else (0,):
        mesh.add_mesh(panel, [0, 0, (height + base) * np.cos(tilt)], get_rotation(2, heading) @ get_rotation(0, tilt))
    return mesh


def make_bin(rng: np.random.Generator) -> Mesh:
    """A litter bin, a wheeled bin or a utility cabinet."""
    mesh = Mesh()
    if rng.random() < 0.5:
        profile = [[0.2, -0.1], [0.25, 0.8], [0.27, 0.8], [0.27, 0.86], [0.2, 0.86], [0.18, 0.3], [0, 0.3]]
        mesh.add_lathe([0, 0, 0], profile, 0, rng.choice([4, 14, 14]))
    else:
        size = rng.uniform([0.5, 0.35, 1], [1.3, 0.8, 1.35])
        mesh.add_boxes([0, 0, size[2] / 2 - 0.05], size, 0)
        mesh.add_superellipsoid([0, 0, size[2] - 0.05], [size[0] * 0.54, size[1] * 0.56, 0.06], 1, 0.25)
    return mesh


def make_bench(rng: np.random.Generator) -> Mesh:
    """A slatted bench along x. The slots are the frame and the slats."""
    mesh = Mesh()
    length = rng.uniform(1.4, 2.1)
    add_legs(mesh, [length, 0.45, 0.44], 0.06)
    mesh.add_boxes(stack_points(0, np.linspace(-0.18, 0.18, 4), 0.45), [length, 0.1, 0.04], 1)
    if rng.random() < 0.75:
        mesh.add_boxes(stack_points(0, -0.23, [0.58, 0.7, 0.82]), [length, 0.03, 0.09], 1)
        mesh.add_boxes(stack_points([-0.45 * length, 0.45 * length], -0.26, 0.62), [0.05, 0.04, 0.48], 0)
    return mesh


def make_fence(rng: np.random.Generator) -> Mesh:
    """A low wall, rails or pickets, FENCE_LENGTH along y. The slots are the fence and the masonry."""
    mesh = Mesh()
    height = rng.uniform(0.5, 1.9)
    style = rng.integers(5)
    if style < 2:
        wall_height = height if style == 0 else 0.45
        mesh.add_boxes([0, 0, wall_height / 2 - 0.25], [0.3, FENCE_LENGTH, wall_height + 0.5], 1)
        mesh.add_boxes([0, 0, wall_height], [0.4, FENCE_LENGTH, 0.08], 1, 1.15)
    if style > 0:
        height = max(height, 0.95)
        mesh.add_boxes(stack_points(0, [-2.95, -1, 1], height / 2 - 0.1), [0.08, 0.08, height + 0.3])
        mesh.add_boxes(
            stack_points(0, 0, np.linspace(height - 0.05, 0.25, rng.integers(2, 4))),
            [0.04, FENCE_LENGTH, rng.uniform(0.03, 0.09)],
        )
    if style in (1, 3, 4):
        pickets = stack_points(0.03, np.arange(-2.93, 2.95, rng.uniform(0.12, 0.2)), height / 2)
        mesh.add_boxes(pickets, [0.02, 0.1 if style == 4 else 0.02, height])
    return mesh


def make_steps(rng: np.random.Generator) -> Mesh:
    """A flight of steps up to a landing, between cheek walls."""
    mesh = Mesh()
    width = rng.uniform(1.5, 7)
    step_count = rng.integers(2, 9)
    for step in range(step_count):
        length = 0.32 * (step_count - step) + 1.2
        mesh.add_boxes([0, -length / 2, 0.16 * step - 0.17], [width - 0.002 * step, length - 0.002 * step, 0.66])
    length = 0.32 * step_count + 1
    mesh.add_boxes(
        stack_points([-width / 2, width / 2], -length / 2, 0.08 * step_count),
        [0.3, length + 0.02, 0.16 * step_count + 0.6],
    )
    return mesh


def make_terrace(rng: np.random.Generator) -> Mesh:
    """A free-standing platform with one to five steps, on its front or on all of its sides."""
    mesh = Mesh()
    step_count = rng.integers(1, 6)
    rise, tread = rng.uniform([0.11, 0.28], [0.2, 0.6])
    width, length = rng.uniform([1.5, 0.8], [6, 2.5])
    is_symmetric = rng.random() < 0.4
    for step in range(step_count):
        margin = tread * (step_count - 1 - step)
        size = [width + 2 * margin, length + 2 * margin] if is_symmetric else [width - 0.002 * step, length + margin]
        mesh.add_boxes([0, 0 if is_symmetric else -margin / 2, rise * (step + 1) - 0.3], [*size, 0.6])
    return mesh


def make_prop(rng: np.random.Generator) -> Mesh:
    """A shelter, a parasol, a turned monument, a planter or a pile of boxes."""
    mesh = Mesh()
    style = rng.integers(6)
    if style == 0:
        size = rng.uniform([2, 1.4, 2.3], [4.5, 3, 2.8])
        add_legs(mesh, size, 0.09)
        mesh.add_boxes([0, 0, size[2]], [size[0], size[1], 0.1], 2)
        mesh.add_boxes([0, size[1] * 0.45, 1.2], [size[0] * 0.9, 0.04, rng.uniform(0.3, 2)], 2)
    elif style == 1:
        mesh.add_lathe(
            [0, 0, 0], [[0.25, 0], [0.03, 0.06], [0.03, 0.72], [0.42, 0.72], [0.42, 0.75], [0.02, 0.75], [0.02, 2.5]], 0
        )
        mesh.add_lathe([0, 0, 2.1], [[1.3, 0], [1.3, 0.12], [0, 0.55]], 2, 8)
    elif style == 2:
        height = np.exp(rng.uniform(-0.3, 1.6))
        radii = np.sort(rng.uniform(0.08, 0.45, 8))[::-1] * rng.uniform(0.7, 1.3, 8) * height**0.6
        levels = np.sort(rng.uniform(0, height, 8))
        profile = np.column_stack([[*np.repeat(radii, 2), 0], [-0.3, *np.repeat(levels, 2)]])
        mesh.add_lathe([0, 0, 0], profile, 1, rng.choice([4, 8, 14]))
    elif style == 3:
        profile = np.array([[0.8, -0.3], [1, 1], [0.85, 1], [0.85, 0.8], [0, 0.8]]) * rng.uniform(
            [0.3, 0.4], [1.3, 0.7]
        )
        mesh.add_lathe([0, 0, 0], profile, 1, rng.choice([4, 16]))
    else:
        base = -0.03
        for _ in range(rng.integers(1, 4)):
            size = rng.lognormal(-0.6, 0.4, 3)
            center = [*rng.normal(0, 0.06, 2), base + size[2] / 2]
            mesh.add_superellipsoid(center, size / 2, rng.integers(3), rng.choice([0.1, 0.1, 0.5, 1]))
            base += size[2] * 0.95
    return mesh

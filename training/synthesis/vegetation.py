"""Trees, shrubs and ground cover. The slots are bark, foliage and petals."""

import numpy as np

from .mesh import HORIZONTAL, UP, Mesh, get_rough_sphere_grid, normalize_vectors, stack_points

BARK, FOLIAGE, PETAL = range(3)
HEDGE_LENGTH = 4.0


def add_leaves(
    mesh: Mesh,
    rng: np.random.Generator,
    centers: np.ndarray,
    length: float,
    normal_bias: np.ndarray = 0.7 * UP,
    aspect: float = 0.62,
    slot: int = FOLIAGE,
) -> None:
    """Add a kite-shaped leaf, folded along its midrib, at each of the (n, 3) `centers`."""
    normals = normalize_vectors(rng.normal(0, 0.8, centers.shape) + normal_bias)
    along = normalize_vectors(np.cross(normals, rng.normal(size=centers.shape)))
    across = np.cross(normals, along) * aspect
    shoulder = 0.15 * normals - 0.2 * along
    outline = np.stack([-along, shoulder + across, along, shoulder - across], 1)
    sizes = length / 2 * rng.uniform(0.65, 1.3, (len(centers), 1, 1))
    mesh.add_quads(centers[:, None] + sizes * outline, slot, rng.lognormal(0, 0.2, len(centers)))


def add_branches(mesh: Mesh, rng: np.random.Generator, max_depth: int) -> np.ndarray:
    """Add a trunk that forks `max_depth` times; return (n, 3) points on the outer branches."""
    tips = []
    spread = rng.uniform(0.5, 1.0)
    limb_length = rng.uniform(2.4, 3.4)

    def add_branch(start: np.ndarray, direction: np.ndarray, length: float, radius: float, depth: int) -> None:
        bends = np.cumsum(rng.normal(0, length * 0.04, (4, 3)), 0)
        path = start + np.linspace(0, length, 4)[:, None] * direction + bends - bends[0]
        radii = radius * np.array([1.1 if depth else 1.4, 0.95, 0.82, 0.7])
        step = 3 if depth > 3 else 1
        mesh.add_tube(path[::step], radii[::step], BARK, (10, 6, 4, 3, 3)[depth])
        if depth >= max_depth - 1:
            tips.append(path[-1])
        if depth == max_depth:
            return
        for index in range(rng.integers(3, 5) + (0 if depth else 2)):
            child = normalize_vectors(direction + rng.normal(0, spread * (1 if index else 0.35), 3) + 0.25 * UP)
            child = normalize_vectors([*child[:2], max(child[2], 0.1 - 0.15 * depth)])
            child_length = rng.uniform(0.75, 1.2) * limb_length * 0.68**depth
            add_branch(path[3 if index < 2 else 2], child, child_length, radius * rng.uniform(0.45, 0.65), depth + 1)

    radius = rng.uniform(0.1, 0.3)
    add_branch(-0.5 * UP, normalize_vectors(rng.normal(0, 0.05, 3) + UP), rng.uniform(3.4, 5.8), radius, 0)
    return np.array(tips)


def make_tree(rng: np.random.Generator) -> Mesh:
    """A broadleaf tree, with small leaves on the shell of each cluster and large ones that make its core opaque."""
    mesh = Mesh()
    tips = add_branches(mesh, rng, 3)
    radii = rng.uniform(0.65, 1.05) * np.array([1, 1, rng.uniform(0.55, 0.95)])
    sprays = rng.choice(tips, 1400) + normalize_vectors(rng.normal(size=(1400, 3))) * radii * rng.uniform(
        0.4, 1.15, (1400, 1)
    )
    count = rng.integers(9000, 20000)
    add_leaves(mesh, rng, rng.choice(sprays, count) + rng.normal(0, 0.13, (count, 3)), rng.uniform(0.15, 0.26))
    core_count = rng.integers(400, 3000)
    add_leaves(mesh, rng, rng.choice(tips, core_count) + rng.normal(0, 0.27, (core_count, 3)) * radii, 0.45)
    return mesh


def make_bare_tree(rng: np.random.Generator) -> Mesh:
    """A broadleaf tree in winter, with twigs."""
    mesh = Mesh()
    starts = np.repeat(add_branches(mesh, rng, 4), 7, 0)
    ends = starts + rng.normal(0, 0.3, starts.shape) + 0.25 * UP
    mesh.add_triangles(np.stack([starts, starts + rng.normal(0, 0.01, starts.shape), ends], 1), BARK)
    return mesh


def make_conifer(rng: np.random.Generator) -> Mesh:
    """A spruce or a pine: whorls of drooping branches, covered in narrow sprays of needles."""
    mesh = Mesh()
    height = rng.uniform(8, 20)
    mesh.add_tube(stack_points(0, 0, [-0.5, height / 2, height]), np.array([0.016, 0.011, 0.001]) * height, BARK, 8)
    base = rng.choice([0.08, 0.15, 0.3, 0.45, 0.6])
    levels = rng.random(170) ** 1.2
    angles = rng.uniform(0, 2 * np.pi, 170)
    starts = stack_points(0, 0, height * (base + (1 - base) * levels))
    lengths = rng.uniform(0.14, 0.24) * height * (1.04 - levels) * rng.uniform(0.65, 1, 170)
    arms = stack_points(np.cos(angles), np.sin(angles), rng.uniform(-0.45, 0.1)) * lengths[:, None]
    mesh.add_triangles(np.stack([starts, starts + 0.06 * UP, starts + arms], 1), BARK)
    for count, reach, length in ((10000, 1.0, 0.36), (900, 0.55, 0.9)):
        indices = rng.choice(170, count, p=lengths / lengths.sum())
        centers = starts[indices] + arms[indices] * reach * rng.random((count, 1)) ** 0.55
        add_leaves(mesh, rng, centers + rng.normal(0, 0.12, (count, 3)), length, UP, 0.33)
    return mesh


def make_palm(rng: np.random.Generator) -> Mesh:
    """A palm with pinnate fronds."""
    mesh = Mesh()
    top = np.array([*rng.normal(0, 0.4, 2), rng.uniform(3.5, 11)])
    mesh.add_tube([-0.3 * UP, top * [0.3, 0.3, 0.5], top], [0.22, 0.16, 0.14], BARK, 8)
    t = np.linspace(0.05, 1, 36)[:, None]
    for angle in rng.uniform(0, 2 * np.pi, 30):
        outward = np.array([np.cos(angle), np.sin(angle), 0])
        spine = top + outward * t * rng.uniform(1.6, 2.6) + UP * (rng.uniform(0.3, 3.2) * t - 1.8 * t * t)
        for sign in (-1, 1):
            leaflets = (sign * np.cross(outward, UP) + 0.4 * outward - 0.5 * UP) * 0.5 * np.sin(0.3 + 2.5 * t[1:])
            mesh.add_triangles(
                np.stack([spine[:-1], spine[1:], spine[1:] + leaflets], 1), FOLIAGE, rng.uniform(0.7, 1.3)
            )
    return mesh


def make_bush(rng: np.random.Generator) -> Mesh:
    """A shrub about 1.3 m high, sometimes in bloom."""
    mesh = Mesh()
    clumps = rng.uniform([-0.6, -0.6, 0.15], [0.6, 0.6, rng.uniform(0.6, 1.3)], (rng.integers(8, 30), 3))
    for clump in clumps[:8]:
        mesh.add_tube([-0.1 * UP, clump], [0.02, 0.008], BARK, 3)
    count = rng.integers(3000, 7000)
    outward = normalize_vectors(rng.normal(size=(count, 3)))
    centers = rng.choice(clumps, count) + outward * rng.uniform(0.15, 0.38, (count, 1))
    add_leaves(mesh, rng, centers, rng.uniform(0.055, 0.11), outward + 0.6 * UP)
    add_leaves(mesh, rng, rng.choice(clumps, 150) + rng.normal(0, 0.07, (150, 3)), 0.25)
    if rng.random() < 0.2:
        add_leaves(mesh, rng, centers[:600] + 0.05 * outward[:600], 0.06, outward[:600], 1.0, PETAL)
    return mesh


def make_hedge(rng: np.random.Generator) -> Mesh:
    """A clipped hedge, HEDGE_LENGTH along y."""
    mesh = Mesh()
    half_size = np.array([rng.uniform(0.3, 0.55), HEDGE_LENGTH / 2, rng.uniform(0.35, 1.0)])
    center = UP * (half_size[2] - 0.05)
    mesh.add_boxes(center, 2 * half_size - 0.12, FOLIAGE, 0.35)
    points = rng.uniform(-1, 1, (9000, 3))
    outward = np.eye(3)[rng.choice(3, 9000, p=[0.68, 0.08, 0.24])] * np.sign(points)
    outward[:, 2] = np.abs(outward[:, 2])
    centers = center + np.where(outward != 0, outward, points) * half_size
    centers += rng.normal(0, rng.uniform(0.02, 0.06), centers.shape) + 0.04 * np.sin(centers[:, [1, 2, 1]] * 4)
    add_leaves(mesh, rng, centers, 0.09, outward + 0.5 * UP)
    mesh.footprint = (-half_size[0], -half_size[1], half_size[0], half_size[1])
    return mesh


def make_grass(rng: np.random.Generator) -> Mesh:
    """A patch of tufts about 3 m across."""
    mesh = Mesh()
    count = 3500
    tufts = rng.normal(0, 0.65, (rng.integers(30, 900), 3)).clip(-1.5, 1.5)
    roots = (rng.choice(tufts, count) + rng.normal(0, 0.05, (count, 3))) * HORIZONTAL - 0.02 * UP
    sides = normalize_vectors(rng.normal(size=(count, 3)) * HORIZONTAL) * 0.007
    tips = roots + (rng.normal(0, 0.35, (count, 3)) + UP) * rng.uniform(0.06, 0.26) * rng.uniform(0.5, 1.3, (count, 1))
    mesh.add_triangles(np.stack([roots - sides, roots + sides, tips], 1), FOLIAGE, rng.lognormal(0, 0.25, count))
    return mesh


def make_flowers(rng: np.random.Generator) -> Mesh:
    """A bed of flowering plants about 1.6 m across."""
    mesh = Mesh()
    height = rng.uniform(0.2, 0.55)
    heads = rng.uniform([-0.8, -0.8, 0.6 * height], [0.8, 0.8, height], (rng.integers(60, 200), 3))
    stems = rng.choice(heads, 2000) * stack_points(1, 1, rng.uniform(0, 0.9, 2000))
    add_leaves(mesh, rng, stems + rng.normal(0, 0.04, stems.shape), 0.1, aspect=0.4)
    petals = np.repeat(heads, 5, 0)
    add_leaves(mesh, rng, petals + rng.normal(0, 0.012, petals.shape), 0.045, UP, 0.9, PETAL)
    return mesh


def make_litter(rng: np.random.Generator) -> Mesh:
    """Fallen leaves, about 5 m across."""
    mesh = Mesh()
    add_leaves(mesh, rng, rng.normal(0, 1.1, (700, 3)) * HORIZONTAL + 0.015 * UP, 0.09, 4 * UP)
    return mesh


def make_grove(rng: np.random.Generator) -> Mesh:
    """A stand of coarse trees about 70 m across, for distances above 150 m."""
    mesh = Mesh()
    is_coniferous = rng.random() < 0.4
    for position in rng.uniform(-33, 33, (70, 3)) * HORIZONTAL:
        height = rng.uniform(9, 19)
        points = get_rough_sphere_grid(rng, 7, 0.4)
        radii = stack_points(0.36, 0.36, 0.6)
        if is_coniferous:
            radii = stack_points(0.17 - 0.14 * points[..., 2], 0.17 - 0.14 * points[..., 2], 0.7)
        points = position + (points * radii + 0.3 * UP) * height
        mesh.add_grid(points, FOLIAGE, rng.uniform(0.5, 1.0) * (0.7 if is_coniferous else 1), is_smooth=False)
        centers = rng.choice(points[:5].reshape(-1, 3), 70) + rng.normal(0, 0.5, (70, 3))
        add_leaves(mesh, rng, centers, 1.7)
    return mesh

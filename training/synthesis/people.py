"""People facing +y. The slots are upper clothes, trousers, skin, and hair with shoes and bags."""

import numpy as np

from .mesh import UP, Mesh, get_rotation, stack_points

TOP, TROUSERS, SKIN, DARK = range(4)
# Joint heights below are for this stature, in metres.
REFERENCE_HEIGHT = 1.75
# Height, half width and half depth, from the hips to the neck.
TORSO_SECTIONS = np.array(
    [
        [0.86, 0.185, 0.125],
        [1.05, 0.16, 0.115],
        [1.28, 0.18, 0.13],
        [1.41, 0.2, 0.1],
        [1.47, 0.15, 0.075],
        [1.51, 0.05, 0.05],
    ]
)


def get_limb_direction(swing: float, spread: float) -> np.ndarray:
    """Return the direction of a limb that swings forward from hanging by `swing` radians, and `spread` along x."""
    return np.array([spread, np.sin(swing), -np.cos(swing)])


def add_sections(mesh: Mesh, sections: np.ndarray, slot: int, rng: np.random.Generator) -> None:
    """Loft elliptical (height, half width, half depth) `sections`, with random folds."""
    angles = np.linspace(0, 2 * np.pi, 15)
    heights, widths, depths = sections.T[..., None]
    folds = rng.normal(1, 0.035, (len(sections), len(angles)))
    folds[:, -1] = folds[:, 0]
    mesh.add_grid(stack_points(widths * folds * np.cos(angles), depths * folds * np.sin(angles), heights), slot)


def add_leg(mesh: Mesh, sign: int, swing: float, bend: float, girth: float, is_bare: bool) -> None:
    """Add the leg and the shoe on side `sign`, with the hip and knee angles `swing` and `bend`."""
    hip = np.array([sign * 0.085, 0, 0.94])
    knee = hip + 0.44 * get_limb_direction(swing, sign * 0.03)
    ankle = knee + 0.42 * get_limb_direction(swing - bend, sign * 0.02)
    mesh.add_tube([hip, (hip + knee) / 2, knee - 0.02 * UP], np.array([0.095, 0.085, 0.064]) * girth, TROUSERS, 8)
    radii = np.array([0.062, 0.063, 0.048]) * girth - (0.012 if is_bare else 0)
    mesh.add_tube([knee + 0.02 * UP, 0.65 * knee + 0.35 * ankle, ankle], radii, SKIN if is_bare else TROUSERS, 8)
    mesh.add_superellipsoid(ankle + [0, 0.055, -0.03], [0.048, 0.135, 0.048], DARK, 0.7, row_count=6)


def add_arm(mesh: Mesh, sign: int, swing: float, bend: float, girth: float, is_bare: bool) -> np.ndarray:
    """Add the arm on side `sign`, with the shoulder and elbow angles `swing` and `bend`; return the hand's position."""
    shoulder = np.array([sign * 0.18 * girth, 0, 1.41])
    elbow = shoulder + 0.3 * get_limb_direction(swing, sign * 0.2)
    hand = elbow + 0.31 * get_limb_direction(swing + bend, -sign * 0.25 * bend / 2)
    for joint, radius, slot in ((shoulder, 0.058 * girth, TOP), (elbow, 0.046 * girth, TOP), (hand, 0.04, SKIN)):
        mesh.add_superellipsoid(joint, radius, slot, row_count=5)
    mesh.add_tube([shoulder, elbow], np.array([0.057, 0.047]) * girth, TOP, 8)
    mesh.add_tube([elbow, hand], [0.038, 0.025] if is_bare else [0.047, 0.036], SKIN if is_bare else TOP, 8)
    return hand


def make_head(rng: np.random.Generator) -> Mesh:
    """A neck and a head with hair or a hat, on the z axis at their height in the body."""
    mesh = Mesh()
    mesh.add_tube(stack_points(0, 0, [1.47, 1.6]), 0.05, SKIN, 8)
    mesh.add_superellipsoid([0, 0.015, 1.63], [0.075, 0.093, 0.113], SKIN, 0.9)
    mesh.add_superellipsoid([0, 0.105, 1.62], [0.014, 0.02, 0.026], SKIN, row_count=4)
    mesh.add_boxes(stack_points([-0.032, 0.032], 0.1, 1.655), [0.028, 0.012, 0.012], DARK)
    hair_tint = rng.choice([0.6, 1, 1, 2, 6])
    mesh.add_superellipsoid([0, -0.008, 1.668], [0.083, 0.098, 0.088], DARK, tint=hair_tint)
    if rng.random() < 0.35:
        mesh.add_superellipsoid([0, -0.05, 1.57], [0.092, 0.07, 0.16], DARK, 0.8, hair_tint)
    if rng.random() < 0.15:
        mesh.add_lathe(
            [0, 0.01, 1.69], [[rng.uniform(0.1, 0.17), 0], [0.095, 0.01], [0.085, 0.07], [0, 0.09]], TROUSERS
        )
    return mesh


def make_person(rng: np.random.Generator) -> Mesh:
    """A standing or walking adult, or now and then a child, with the lowest sole on the ground."""
    body = Mesh()
    has_coat = rng.random() < 0.4
    has_bare_legs = not has_coat and rng.random() < 0.35
    girth = rng.uniform(0.9, 1.15)
    upper_girth = girth * (1.1 if has_coat else 1)
    stride = rng.uniform(-0.42, 0.42) if rng.random() < 0.6 else rng.normal(0, 0.05)
    has_bare_arms = not has_coat and rng.random() < 0.6
    for sign in (-1, 1):
        add_leg(
            body, sign, sign * stride + 0.25 * abs(stride), abs(stride) * rng.uniform(0.35, 0.65), girth, has_bare_legs
        )
        bend = rng.uniform(1.1, 2.4) if rng.random() < 0.25 else rng.uniform(0.1, 0.5)
        hand = add_arm(body, sign, -sign * stride * 0.8, bend, upper_girth, has_bare_arms)
        if bend < 0.5 and rng.random() < 0.18:
            body.add_superellipsoid(hand - [0, 0, 0.22], [0.06, 0.17, 0.18], DARK, 0.4, rng.choice([1, 3, 12]), 6)
    add_sections(body, TORSO_SECTIONS * [1, upper_girth, upper_girth], TOP, rng)
    if rng.random() < 0.3:
        hem = np.array([[rng.uniform(0.45, 0.72), 0.23, 0.2], [0.92, 0.185, 0.13]]) * [1, upper_girth, upper_girth]
        add_sections(body, hem, TOP if has_coat else TROUSERS, rng)
    if rng.random() < 0.22:
        body.add_superellipsoid([0, -0.19 * upper_girth, 1.2], [0.15, 0.09, 0.22], rng.choice([DARK, TROUSERS]), 0.6)
    body.add_mesh(make_head(rng), rotation=get_rotation(2, rng.normal(0, 0.4)))
    scale = (rng.uniform(1.15, 1.45) if rng.random() < 0.05 else rng.normal(1.71, 0.08)) / REFERENCE_HEIGHT
    mesh = Mesh()
    mesh.add_mesh(body, -UP * scale * body.get_arrays()[0][..., 2].min(), scale=scale)
    return mesh

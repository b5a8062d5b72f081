"""Indoor furniture under 1.85 m high, facing +y. The slots are wood, cloth, paint and prints."""

import numpy as np

from .mesh import Mesh, get_rotation, stack_points
from .props import add_legs

WOOD, CLOTH, PAINT, PRINT = range(4)


def make_chair() -> Mesh:
    """A dining chair."""
    mesh = Mesh()
    add_legs(mesh, [0.42, 0.42, 0.44], 0.035, WOOD)
    mesh.add_boxes([0, 0, 0.45], [0.43, 0.43, 0.05], CLOTH)
    mesh.add_boxes(stack_points([-0.19, 0.19], -0.19, 0.66), [0.035, 0.035, 0.44], WOOD)
    mesh.add_boxes([0, -0.19, 0.78], [0.4, 0.025, 0.2], WOOD)
    return mesh


def make_table(rng: np.random.Generator) -> Mesh:
    """A table with a vase and up to 4 chairs."""
    mesh = Mesh()
    width, depth = rng.uniform([0.8, 0.6], [1.7, 0.95])
    add_legs(mesh, [width, depth, 0.73], 0.055, WOOD)
    mesh.add_boxes([0, 0, 0.74], [width, depth, 0.04], rng.choice([WOOD, PAINT]))
    mesh.add_lathe([rng.uniform(-0.3, 0.3), 0, 0.76], [[0.04, 0], [0.07, 0.1], [0.025, 0.2], [0.035, 0.25]], PAINT)
    for sign in (-1, 1):
        for x in (-width / 4, width / 4):
            if rng.random() < 0.6:
                mesh.add_mesh(
                    make_chair(),
                    [x, sign * (depth / 2 + 0.05), 0],
                    get_rotation(2, (sign + 1) * np.pi / 2 + rng.normal(0, 0.15)),
                )
    return mesh


def make_wall_furniture(rng: np.random.Generator) -> Mesh:
    """A sofa, a bookcase or a cabinet, with its back at y = 0."""
    mesh = Mesh()
    width = rng.uniform(0.8, 2.1)
    style = rng.integers(3)
    if style == 0:
        mesh.add_superellipsoid([0, 0.45, 0.22], [width / 2, 0.43, 0.23], CLOTH, 0.25)
        mesh.add_superellipsoid([0, 0.15, 0.45], [width / 2, 0.14, 0.42], CLOTH, 0.35)
        for sign in (-1, 1):
            mesh.add_superellipsoid([sign * width / 2, 0.45, 0.31], [0.1, 0.44, 0.31], CLOTH, 0.35)
    elif style == 1:
        shelves = np.arange(0.05, rng.uniform(1, 1.8), 0.35)
        mesh.add_boxes(stack_points(0, 0.16, shelves), [width, 0.3, 0.03], WOOD)
        mesh.add_boxes(stack_points([-width / 2, width / 2], 0.16, shelves[-1] / 2), [0.03, 0.32, shelves[-1]], WOOD)
        books = stack_points(
            np.arange(0.05 - width / 2, width / 2 - 0.03, 0.05), 0.14, shelves[:-1, None] + 0.13
        ).reshape(-1, 3)
        books = books[rng.random(len(books)) < 0.7]
        mesh.add_boxes(books, [0.045, 0.18, 0.23], PRINT, rng.uniform(0.1, 1, len(books)))
    else:
        height = float(rng.choice([0.55, 0.9, 1.8]))
        slot = rng.choice([WOOD, PAINT])
        mesh.add_boxes([0, 0.25, height / 2], [width, 0.48, height], slot)
        mesh.add_boxes(
            stack_points([-width / 4, width / 4], 0.5, height / 2 + 0.02), [width / 2 - 0.02, 0.02, height - 0.1], slot
        )
        mesh.add_boxes(stack_points([-0.05, 0.05], 0.52, height * 0.6), [0.015, 0.03, 0.12], WOOD, 0.2)
        if height < 1:
            mesh.add_boxes([0, 0.2, height + 0.22], [width * 0.55, 0.04, 0.44], PRINT, 0.3)
    return mesh

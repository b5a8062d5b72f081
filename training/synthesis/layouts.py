"""Chooses a scene's layout, terrain and ground, and adds the objects near its cameras."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from . import landscapes, rooms, towns
from .builder import SceneBuilder
from .catalog import MeshLibrary
from .packing import Scene

SNOW_PROBABILITY = 0.06
OCCLUDER_DISTANCES = (2.0, 12.0)
TERRACE_PROBABILITY = 0.35
TERRACE_COUNT = 10
TERRACE_DISTANCES = (3.5, 10.0)
URBAN_OCCLUDERS = ("person",) * 5 + (
    "signboard",
    "signboard",
    "pole",
    "pole",
    "bollard",
    "bin",
    "bicycle",
    "prop",
    "car",
)
RURAL_OCCLUDERS = ("person",) * 6 + ("signboard", "bench", "bollard", "pole", "bicycle", "prop", "car")


@dataclass(frozen=True)
class Layout:
    """A kind of scene. `occluder_count` is the mean number of objects put near its cameras, drawn from `occluders`."""

    add_objects: Callable[[SceneBuilder], None]
    probability: float
    terrain: str
    ground_kinds: tuple[str, ...]
    occluders: tuple[str, ...]
    occluder_count: float
    town_probability: float


LAYOUTS = (
    Layout(towns.add_street, 0.25, "plain", ("paving", "paving", "lawn"), URBAN_OCCLUDERS[:-1], 4, 0.3),
    Layout(towns.add_suburb, 0.11, "plain", ("lawn", "lawn", "soil"), URBAN_OCCLUDERS[:-1], 2, 0.2),
    Layout(towns.add_lane, 0.07, "plain", ("paving", "paving", "paving", "asphalt"), URBAN_OCCLUDERS[:-1], 4, 0.0),
    Layout(towns.add_square, 0.13, "plain", ("paving", "paving", "asphalt"), URBAN_OCCLUDERS, 7, 0.5),
    Layout(landscapes.add_park, 0.14, "plain", ("lawn", "lawn", "lawn", "soil"), RURAL_OCCLUDERS, 4, 0.35),
    Layout(landscapes.add_forest, 0.07, "hills", ("soil", "lawn"), RURAL_OCCLUDERS[:8], 1, 0.0),
    Layout(
        landscapes.add_wilderness,
        0.12,
        "hills",
        ("soil", "soil", "lawn", "lawn", "lawn", "sand", "snow"),
        RURAL_OCCLUDERS,
        1.5,
        0.3,
    ),
    Layout(landscapes.add_shore, 0.08, "coast", ("sand", "sand", "soil", "lawn"), RURAL_OCCLUDERS[:9], 2, 0.4),
    Layout(rooms.add_room, 0.03, "plain", ("lawn", "paving"), (), 0, 0.0),
)


def add_occluders(builder: SceneBuilder, layout: Layout) -> None:
    """Add objects and groups of people within OCCLUDER_DISTANCES of random cameras."""
    rng = builder.rng
    for _ in range(rng.poisson(layout.occluder_count * rng.uniform(0, 2))):
        family = builder.choose_option(*layout.occluders)
        angle = rng.uniform(0, 2 * np.pi)
        position = rng.choice(builder.cameras) + rng.uniform(*OCCLUDER_DISTANCES) * np.array(
            [np.cos(angle), np.sin(angle)]
        )
        count = builder.choose_option(1, 1, 2, 2, 4) if family == "person" else 1
        heading = rng.uniform(0, 2 * np.pi)
        offsets = np.arange(count) * 0.85
        builder.add_instances(
            family,
            position[0] + offsets * np.cos(heading),
            position[1] + offsets * np.sin(heading),
            heading=heading + rng.normal(0, 0.3, count),
        )


def add_terraces(builder: SceneBuilder) -> None:
    """Add steps near the cameras. Some have the ground's own material, so that only their shading shows them."""
    rng = builder.rng
    angles = rng.uniform(0, 2 * np.pi, TERRACE_COUNT)
    distances = rng.uniform(*TERRACE_DISTANCES, TERRACE_COUNT)
    x, y = rng.choice(builder.cameras, TERRACE_COUNT).T + distances * np.array([np.cos(angles), np.sin(angles)])
    builder.add_instances("terrace", x, y, kinds=builder.choose_option("paving", "paving", "stone"), style_count=3)
    if builder.sample_flag(0.5):
        builder.share_materials("paving", 0)


def make_scene(library: MeshLibrary, seed: int) -> Scene:
    """Lay out the scene of `seed`."""
    rng = np.random.default_rng(seed)
    layout = LAYOUTS[rng.choice(len(LAYOUTS), p=[layout.probability for layout in LAYOUTS])]
    ground_kind = "snow" if rng.random() < SNOW_PROBABILITY else str(rng.choice(layout.ground_kinds))
    builder = SceneBuilder(library, rng, layout.terrain, ground_kind)
    layout.add_objects(builder)
    if not builder.is_indoor:
        if layout.terrain == "plain" and builder.sample_flag(TERRACE_PROBABILITY):
            add_terraces(builder)
        add_occluders(builder, layout)
        landscapes.add_ground_cover(builder)
        landscapes.add_distant_scenery(builder, layout.town_probability)
    return builder.build_scene()

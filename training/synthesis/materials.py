"""Material kinds, and the table of their random variants. Colors are linear RGB albedos."""

from dataclasses import dataclass
from enum import IntEnum
from types import MappingProxyType

import numpy as np

Palette = tuple[tuple[float, float, float], ...]

VARIANT_COUNT = 256
MAX_ALBEDO = 0.88
COLUMN_NAMES = (
    "red", "green", "blue", "patch_red", "patch_green", "patch_blue", "texture", "texture_scale", "contrast", "pattern",
    "pattern_scale", "specular", "roughness", "translucency", "bump", "is_ground", "patchiness", "emission",
)  # fmt: skip


class Pattern(IntEnum):
    """The joints that the tracer draws over a surface."""

    NONE = 0
    BRICKS = 1
    TILES = 2
    PLANKS = 3


@dataclass(frozen=True)
class MaterialKind:
    """The distribution of one kind's variants.

    `spread` is the standard deviation of the log albedo. `glow_radiance` is the median radiance of a variant that glows
    at night, in units where the ground's irradiance is 1. `pattern_scales` are in rows per metre.
    """

    colors: Palette
    spread: float
    contrast: float
    specular: float = 0.03
    roughness: float = 0.5
    bump: float = 0.0
    translucency: float = 0.0
    is_ground: bool = False
    patch_colors: Palette = ()
    max_patchiness: float = 0.25
    texture_scale: float = 0.45
    pattern_probability: float = 0.0
    patterns: tuple[Pattern, ...] = (Pattern.BRICKS, Pattern.BRICKS, Pattern.TILES, Pattern.PLANKS)
    pattern_scales: tuple[float, float] = (1.5, 9.0)
    print_probability: float = 0.0
    glow_probability: float = 0.0
    glow_radiance: float = 0.0


GREENS = ((0.07, 0.11, 0.028), (0.1, 0.13, 0.035), (0.05, 0.08, 0.028), (0.115, 0.125, 0.05), (0.075, 0.11, 0.042))
STRAWS = ((0.2, 0.17, 0.08), (0.28, 0.23, 0.11))
SOILS = (
    (0.16, 0.12, 0.075),
    (0.26, 0.2, 0.13),
    (0.09, 0.068, 0.045),
    (0.23, 0.19, 0.1),
    (0.34, 0.28, 0.2),
    (0.2, 0.19, 0.17),
)
WHITES = ((0.72, 0.72, 0.71), (0.68, 0.66, 0.6))
GRAYS = ((0.02, 0.02, 0.022), (0.05, 0.052, 0.056), (0.12, 0.125, 0.13), (0.3, 0.31, 0.32))
MUTED = (
    (0.02, 0.035, 0.09),
    (0.14, 0.025, 0.025),
    (0.03, 0.07, 0.045),
    (0.36, 0.3, 0.21),
    (0.12, 0.17, 0.24),
    (0.11, 0.07, 0.04),
)
VIVID = ((0.42, 0.03, 0.025), (0.03, 0.1, 0.33), (0.6, 0.43, 0.05), (0.04, 0.2, 0.09), (0.55, 0.17, 0.04))
ASPHALTS = ((0.075, 0.075, 0.078), (0.11, 0.108, 0.105), (0.14, 0.135, 0.125), (0.19, 0.18, 0.165))
STONES = ((0.3, 0.28, 0.25), (0.2, 0.19, 0.18), (0.35, 0.31, 0.25), (0.26, 0.255, 0.245), (0.4, 0.38, 0.34))
BRICKS = ((0.25, 0.125, 0.085), (0.2, 0.125, 0.09), (0.36, 0.26, 0.17))
PLASTERS = (
    (0.55, 0.47, 0.35),
    (0.6, 0.55, 0.45),
    (0.45, 0.44, 0.42),
    (0.58, 0.45, 0.25),
    (0.5, 0.35, 0.28),
    (0.42, 0.47, 0.49),
)
WOODS = ((0.2, 0.12, 0.06), (0.09, 0.055, 0.03), (0.35, 0.25, 0.14), (0.2, 0.18, 0.15))
PETALS = ((0.7, 0.68, 0.62), (0.65, 0.5, 0.04), (0.45, 0.03, 0.04), (0.55, 0.2, 0.32), (0.2, 0.11, 0.4))
LAMP_COLORS = ((1.3, 0.95, 0.55), (1.2, 1.0, 0.7), (0.95, 1.0, 1.05))

KINDS = MappingProxyType(
    {
        "asphalt": MaterialKind(ASPHALTS, 0.15, 0.5, bump=0.08, is_ground=True, max_patchiness=0.45, texture_scale=0.7),
        "paving": MaterialKind(
            STONES * 2 + BRICKS[:2],
            0.2,
            0.55,
            bump=0.1,
            is_ground=True,
            texture_scale=0.6,
            pattern_probability=0.7,
            patterns=(Pattern.BRICKS, Pattern.TILES),
        ),
        "lawn": MaterialKind(
            GREENS + STRAWS[:1],
            0.18,
            0.9,
            0.01,
            0.7,
            0.4,
            is_ground=True,
            patch_colors=GREENS + STRAWS + SOILS[:3],
            max_patchiness=0.5,
            texture_scale=0.9,
        ),
        "soil": MaterialKind(
            SOILS, 0.22, 0.9, 0.01, 0.7, 0.55, is_ground=True, patch_colors=SOILS + GREENS, max_patchiness=0.55
        ),
        "sand": MaterialKind(
            ((0.42, 0.34, 0.23), (0.5, 0.45, 0.35), (0.26, 0.23, 0.18)), 0.15, 0.4, 0.01, 0.7, 0.5, is_ground=True
        ),
        "snow": MaterialKind(
            ((0.78, 0.8, 0.83),), 0.04, 0.1, 0.03, 0.4, 0.4, is_ground=True, patch_colors=SOILS, max_patchiness=0.3
        ),
        "water": MaterialKind(
            ((0.01, 0.028, 0.04), (0.028, 0.038, 0.025), (0.018, 0.065, 0.085)),
            0.3,
            0.1,
            0.025,
            0.1,
            0.16,
            is_ground=True,
            texture_scale=0.08,
        ),
        "marking": MaterialKind(
            ((0.55, 0.55, 0.53),) * 5 + ((0.55, 0.4, 0.08),),
            0.15,
            0.4,
            is_ground=True,
            patch_colors=ASPHALTS,
            max_patchiness=0.35,
        ),
        "floor": MaterialKind(
            WOODS + STONES, 0.25, 0.3, 0.04, 0.22, is_ground=True, max_patchiness=0, pattern_probability=0.7
        ),
        "wall": MaterialKind(
            WHITES * 2 + PLASTERS + STONES + BRICKS,
            0.18,
            0.35,
            0.02,
            bump=0.1,
            pattern_probability=0.35,
            pattern_scales=(2, 12),
            print_probability=0.05,
        ),
        "plaster": MaterialKind(WHITES * 4 + PLASTERS, 0.1, 0.06, 0.02, max_patchiness=0),
        "stone": MaterialKind(
            STONES * 2 + BRICKS, 0.22, 0.7, 0.02, bump=0.35, pattern_probability=0.6, patterns=(Pattern.BRICKS,)
        ),
        "roof": MaterialKind(
            ((0.25, 0.11, 0.065), (0.17, 0.09, 0.06), *ASPHALTS[::2]),
            0.25,
            0.6,
            0.04,
            0.4,
            0.4,
            pattern_probability=0.6,
        ),
        "paint": MaterialKind(
            WHITES * 2 + GRAYS * 2 + MUTED * 2 + VIVID, 0.22, 0.2, 0.04, 0.3, max_patchiness=0.1, print_probability=0.1
        ),
        "trim": MaterialKind(WHITES * 4 + STONES + GRAYS + WOODS[:2], 0.15, 0.2, 0.04, 0.35, max_patchiness=0),
        "gloss": MaterialKind(
            WHITES[:1] * 7 + GRAYS * 4 + GRAYS[3:] * 3 + MUTED + VIVID[:3], 0.18, 0.03, 0.06, 0.06, max_patchiness=0
        ),
        "glass": MaterialKind(
            ((0.025, 0.028, 0.032),),
            0.5,
            0.8,
            0.1,
            0.02,
            0.01,
            print_probability=0.5,
            glow_probability=0.55,
            glow_radiance=0.4,
        ),
        "windscreen": MaterialKind(((0.015, 0.019, 0.02),), 0.4, 0.4, 0.08, 0.02),
        "metal": MaterialKind(((0.35, 0.355, 0.36),), 0.12, 0.12, 0.05, 0.35, max_patchiness=0),
        "post": MaterialKind(GRAYS + GRAYS[2:] * 2 + MUTED[2:3], 0.2, 0.2, 0.04, 0.35, max_patchiness=0),
        "reflector": MaterialKind(
            ((0.25, 0.012, 0.01),), 0.25, 0.2, 0.05, 0.1, glow_probability=0.3, glow_radiance=0.5
        ),
        "lamp": MaterialKind(WHITES, 0.1, 0.05, 0.05, 0.25, max_patchiness=0, glow_probability=0.85, glow_radiance=15),
        "sign": MaterialKind(
            WHITES * 3 + GRAYS + MUTED + VIVID,
            0.2,
            0.1,
            0.04,
            0.3,
            max_patchiness=0,
            texture_scale=0.8,
            print_probability=0.8,
            glow_probability=0.5,
            glow_radiance=0.8,
        ),
        "wood": MaterialKind(WOODS, 0.25, 0.45, bump=0.1, max_patchiness=0),
        "cloth": MaterialKind(
            WHITES * 2 + GRAYS * 2 + MUTED * 2 + VIVID,
            0.25,
            0.25,
            0.01,
            0.7,
            0.35,
            max_patchiness=0,
            texture_scale=1.2,
            print_probability=0.15,
        ),
        "trousers": MaterialKind(
            GRAYS[:3] * 2 + MUTED[::3] + ((0.04, 0.065, 0.12), (0.1, 0.15, 0.23)) * 2,
            0.25,
            0.25,
            0.01,
            0.7,
            0.35,
            max_patchiness=0,
        ),
        "dark": MaterialKind(((0.025, 0.022, 0.02), (0.05, 0.03, 0.018)), 0.4, 0.3),
        "skin": MaterialKind(
            ((0.5, 0.32, 0.23), (0.42, 0.26, 0.17), (0.28, 0.16, 0.1), (0.13, 0.07, 0.045)),
            0.12,
            0.05,
            0.03,
            0.4,
            max_patchiness=0,
        ),
        "bark": MaterialKind(
            ((0.1, 0.08, 0.058), (0.18, 0.165, 0.14), (0.06, 0.05, 0.04), (0.18, 0.125, 0.08)),
            0.3,
            1.0,
            0.01,
            0.7,
            1.0,
            texture_scale=0.9,
        ),
        "leaf": MaterialKind(
            GREENS * 5 + ((0.27, 0.16, 0.035), (0.2, 0.19, 0.055)), 0.2, 0.3, 0.03, 0.35, translucency=0.7
        ),
        "needle": MaterialKind(
            ((0.035, 0.06, 0.028), (0.05, 0.075, 0.03), (0.045, 0.07, 0.045)), 0.2, 0.3, 0.02, translucency=0.25
        ),
        "canopy": MaterialKind(
            GREENS[::2], 0.15, 0.7, 0.005, 0.7, 1.0, patch_colors=GREENS, max_patchiness=0.5, texture_scale=0.15
        ),
        "petal": MaterialKind(PETALS, 0.15, 0.1, 0.01, translucency=0.3),
        "blade": MaterialKind(GREENS * 2 + STRAWS, 0.2, 0.4, 0.03, 0.35, translucency=0.8, is_ground=True),
        "rock": MaterialKind(SOILS + STONES[:4] + ASPHALTS[1:] * 2, 0.2, 0.9, 0.02, 0.6, 1.0, max_patchiness=0.5),
    }
)
KIND_INDICES = MappingProxyType({name: index for index, name in enumerate(KINDS)})


def sample_colors(rng: np.random.Generator, palette: Palette, spread: float) -> np.ndarray:
    """Return (VARIANT_COUNT, 3) albedos that vary about `palette`, mostly in brightness."""
    log_gains = rng.normal(0, spread, (VARIANT_COUNT, 1)) + rng.normal(0, spread * 0.15, (VARIANT_COUNT, 3))
    return np.minimum(rng.choice(palette, VARIANT_COUNT) * np.exp(log_gains), MAX_ALBEDO)


def sample_variants(
    rng: np.random.Generator, kind: MaterialKind, surface_texture_count: int, texture_count: int, is_night: bool
) -> np.ndarray:
    """Return the (VARIANT_COUNT, 18) rows of one kind."""
    count = VARIANT_COUNT
    colors = sample_colors(rng, kind.colors, kind.spread)
    patch_colors = sample_colors(rng, kind.patch_colors or kind.colors, kind.spread)
    if not kind.patch_colors:
        patch_colors = colors**0.65 * patch_colors**0.35
    textures = rng.integers(surface_texture_count, size=count)
    contrasts = kind.contrast * rng.uniform(0.4, 1.4, count)
    if texture_count > surface_texture_count:
        is_print = rng.random(count) < kind.print_probability
        textures[is_print] = rng.integers(surface_texture_count, texture_count, is_print.sum())
        contrasts[is_print] = 0.9
    emissions = np.zeros(count)
    if is_night:
        glows = rng.random(count) < kind.glow_probability
        colors[glows] = np.minimum(colors[glows] * rng.choice(LAMP_COLORS, glows.sum()), MAX_ALBEDO)
        emissions[glows] = kind.glow_radiance * rng.lognormal(0, 0.6, glows.sum()) / np.mean(kind.colors)
    columns = np.broadcast_arrays(
        textures,
        kind.texture_scale * rng.lognormal(0, 0.5, count),
        contrasts,
        np.where(rng.random(count) < kind.pattern_probability, rng.choice(kind.patterns, count), Pattern.NONE),
        rng.uniform(*kind.pattern_scales, count),
        kind.specular,
        kind.roughness * rng.uniform(0.8, 1.25, count),
        kind.translucency * rng.uniform(0.6, 1.2, count),
        kind.bump * rng.uniform(0, 1.5, count),
        kind.is_ground,
        rng.uniform(0, kind.max_patchiness, count),
        emissions,
    )
    return np.column_stack([colors, patch_colors, *columns])


def make_materials(
    rng: np.random.Generator, surface_texture_count: int, texture_count: int, is_night: bool = False
) -> np.ndarray:
    """Return float32 (len(KINDS) * VARIANT_COUNT, 18) rows with the columns COLUMN_NAMES, grouped by kind.

    Textures below `surface_texture_count` are generic surfaces; the rest, up to `texture_count`, are crops of photos.
    Emitted radiance is albedo * emission, and is 0 unless `is_night`.
    """
    if not 0 < surface_texture_count <= texture_count:
        raise ValueError(f"surface_texture_count must be from 1 to {texture_count}, got {surface_texture_count}")
    rows = [sample_variants(rng, kind, surface_texture_count, texture_count, is_night) for kind in KINDS.values()]
    return np.concatenate(rows).astype(np.float32)

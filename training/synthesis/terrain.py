"""Height fields on a grid that is dense at the origin and reaches 5 km."""

import numpy as np

from .mesh import Mesh, normalize_vectors, stack_points

GRID_AXIS = np.sinh(np.linspace(-1, 1, 201) * 7) * 9
FLAT_RADIUS = 130.0
WATER_LEVEL = -0.8
SHORE_X = 12.0


class Terrain(Mesh):
    """A mesh that keeps its `heights`, indexed by GRID_AXIS in x and then y, so that objects can be put on it."""

    def __init__(self, heights: np.ndarray) -> None:
        super().__init__()
        self.heights = heights.astype(np.float32)
        self.add_grid(stack_points(GRID_AXIS[:, None], GRID_AXIS, self.heights))


def interpolate_heights(heights: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the height of the terrain's triangles at `x`, `y`."""
    indices = np.arange(len(GRID_AXIS))
    rows, columns = (np.interp(values, GRID_AXIS, indices).clip(max=indices[-1] - 1e-6) for values in (x, y))
    i = rows.astype(int)
    j = columns.astype(int)
    major = np.maximum(rows - i, columns - j)
    minor = np.minimum(rows - i, columns - j)
    off_diagonal = np.where(rows - i > columns - j, heights[i + 1, j], heights[i, j + 1])
    return heights[i, j] * (1 - major) + off_diagonal * (major - minor) + heights[i + 1, j + 1] * minor


def get_grid_distances() -> np.ndarray:
    """Return each grid vertex's distance from the origin."""
    return np.hypot(GRID_AXIS[:, None], GRID_AXIS)


def sample_ridges(rng: np.random.Generator, near_slope: float, far_slope: float) -> np.ndarray:
    """Return ridged noise on the grid, whose slope goes from `near_slope` at the origin to `far_slope` at 560 m."""
    x = GRID_AXIS[:, None]
    y = GRID_AXIS
    distances = get_grid_distances()
    heights = np.zeros_like(distances)
    for wavelength in np.geomspace(2500, 1.5, 44):
        a, b = normalize_vectors(rng.normal(size=2)) / wavelength
        phase = rng.uniform(0, 7)
        wave = np.sin((a * x + b * y) * 3 + phase + 1.2 * np.sin((b * x - a * y) * 2.3 + phase * 3))
        # Wavelengths below the local grid spacing would alias.
        weights = np.clip(wavelength / (distances * 0.08 + 0.3) - 0.6, 0, 1)
        if wavelength > 60:
            weights *= np.clip((distances - 20) / wavelength, 0, 1)
        heights += wavelength * 0.13 * (0.63 - np.abs(wave)) * weights
    return heights * np.interp(distances, [60, 560], [near_slope, far_slope])


def make_plain(rng: np.random.Generator) -> Terrain:
    """Level ground within FLAT_RADIUS. The hills beyond are never below 0, so no road is left above the ground."""
    slope = float(rng.choice([0.0, 0.05, 0.12, 0.25, 0.55]))
    ramp = np.clip((get_grid_distances() - 1.15 * FLAT_RADIUS) / 300, 0, 1)
    return Terrain(np.abs(sample_ridges(rng, slope, slope)) * ramp)


def make_hills(rng: np.random.Generator) -> Terrain:
    """Uneven ground, with hills or mountains in the distance."""
    return Terrain(sample_ridges(rng, float(rng.choice([0.04, 0.08, 0.16, 0.3])), rng.uniform(0.08, 0.8)))


def make_coast(rng: np.random.Generator) -> Terrain:
    """Land that descends below WATER_LEVEL beyond SHORE_X, to open sea or to a lake with an opposite shore."""
    bays = np.sin(GRID_AXIS / rng.uniform(8, 30)) * 2 + np.minimum(GRID_AXIS**2 * rng.uniform(0, 0.001), 500)
    offshore = GRID_AXIS[:, None] - SHORE_X - bays
    if rng.random() < 0.55:
        offshore = np.minimum(offshore, rng.uniform(70, 900) - GRID_AXIS[:, None])
    land = np.abs(sample_ridges(rng, 0.06, rng.uniform(0.1, 0.7))) * np.clip(-offshore / 60, 0.03, 1)
    return Terrain(np.where(offshore < 0, land, 0) + np.interp(offshore, [-8, 4, 30], [0, WATER_LEVEL, -5]))

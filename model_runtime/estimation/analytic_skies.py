"""The Lalonde-Matthews and Hošek-Wilkie sky models.

Both take (N, P) unconstrained parameters. The first seven are the sun's elevation in radians, the sky's log RGB weight
and the sun's log RGB energy; the rest are the model's shape parameters. The sun is at azimuth 0.
"""

from functools import cache
from pathlib import Path

import numpy as np

from ..geometry.equirectangular import angles_to_direction, get_pixel_directions
from ..inference.model_registry import ModelRegistry
from ..lighting.environment import SKY_COLUMN_COUNT, SKY_ROW_COUNT, SOLAR_WIDTH, SkyBatch

HOSEK_ELEVATIONS = np.radians(np.r_[0, 2, 5:91:5])
HOSEK_TURBIDITIES = np.array([1.0, 2.0, 3.5, 6.0, 10.0])
_HOSEK_ALBEDOS = np.array([0.0, 1.0])
_SUN_CORE_RADIUS = np.radians(2.5)
_PEREZ_COEFFICIENTS = np.array(
    [[0.1787, -1.4630], [-0.3554, 0.4275], [-0.0227, 5.3251], [0.1206, -2.5771], [-0.0670, 0.3703]]
)
"""Slope and intercept in turbidity of the Perez luminance coefficients A to E (Preetham et al. 1999)."""
_ELEVATION = 0
_LOG_SKY_WEIGHT = slice(1, 4)
_LOG_SUN_ENERGY = slice(4, 7)
_SHAPE = slice(7, None)


def _map_to_interval(values: np.ndarray, minimum: float, maximum: float) -> np.ndarray:
    return minimum + (maximum - minimum) * (0.5 + 0.5 * np.tanh(values))


def _create_batch(radiance: np.ndarray, elevation: np.ndarray, energy: np.ndarray) -> SkyBatch:
    return SkyBatch(radiance, elevation.astype(float), energy.astype(float), np.full(len(radiance), SOLAR_WIDTH))


def evaluate_sun_profile(gamma: np.ndarray, beta: np.ndarray, kappa: np.ndarray) -> np.ndarray:
    """Return Lalonde and Matthews' double-exponential sun at `gamma` radians from its centre."""
    return np.exp(-beta * np.exp(-kappa / gamma))


def evaluate_lalonde_matthews(parameters: np.ndarray) -> SkyBatch:
    """Evaluate (N, 10) parameters, whose shape parameters are β, κ and turbidity.

    The innermost 2.5° of the sun profile are replaced by a disc of equal energy.
    """
    elevation = parameters[:, _ELEVATION].clip(0, np.pi / 2)
    raw_beta, raw_kappa, raw_turbidity = np.hsplit(parameters[:, _SHAPE], 3)
    beta = _map_to_interval(raw_beta, 1, 50)
    kappa = np.exp(_map_to_interval(raw_kappa, -7, 0))
    turbidity = _map_to_interval(raw_turbidity, 2, 20)
    a, b, c, d, e = (_PEREZ_COEFFICIENTS[:, :1, None] * turbidity + _PEREZ_COEFFICIENTS[:, 1:, None]).astype(np.float32)
    directions = get_pixel_directions(SKY_ROW_COUNT, SKY_COLUMN_COUNT).reshape(-1, 3)
    cos_gamma = (angles_to_direction(0.0, elevation).astype(np.float32) @ directions.T).clip(-1, 1)
    gamma = np.arccos(cos_gamma)
    perez = np.abs(1 + a * np.exp(b / directions[:, 2])) * (1 + c * np.exp(d * gamma) + e * cos_gamma**2)
    perez = perez / perez.mean(1, keepdims=True)
    radii = np.geomspace(1e-5, _SUN_CORE_RADIUS, 96)
    profile = evaluate_sun_profile(radii, beta, kappa)
    core_flux = (profile - profile[:, -1:]) @ (2 * np.pi * radii * np.gradient(radii))
    aureole = evaluate_sun_profile(np.maximum(gamma, _SUN_CORE_RADIUS), beta, kappa)
    aureole = aureole / core_flux[:, None].astype(np.float32)
    sky_weight = np.exp(parameters[:, _LOG_SKY_WEIGHT])
    energy = np.exp(parameters[:, _LOG_SUN_ENERGY])
    radiance = sky_weight[..., None] * perez[:, None] + energy[..., None] * aureole[:, None]
    return _create_batch(radiance.reshape(-1, 3, SKY_ROW_COUNT, SKY_COLUMN_COUNT), elevation, energy)


@cache
def _load_hosek_table(path: Path) -> np.ndarray:
    """Return (elevation, turbidity, albedo, 3, 32, 128) log radiance rendered by Cycles.

    The skies are symmetric about the sun's azimuth, so the file stores only their right halves.
    """
    with np.load(path) as file:
        right_half = file["logs"].astype(np.float32)
    return np.concatenate([right_half[..., ::-1], right_half], -1)


def _interpolate_hosek_table(table: np.ndarray, coordinates: tuple[float, ...]) -> np.ndarray:
    """Return the (3, 32, 128) radiance, with geometric mean 1, at an (elevation, turbidity, albedo)."""
    for value, axis in zip(coordinates, (HOSEK_ELEVATIONS, HOSEK_TURBIDITIES, _HOSEK_ALBEDOS), strict=True):
        position = float(np.interp(value, axis, np.arange(len(axis))))
        index = min(int(position), len(axis) - 2)
        table = table[index] + (table[index + 1] - table[index]) * (position - index)
    return np.exp(table - table.mean((1, 2), keepdims=True))


def evaluate_hosek_wilkie(parameters: np.ndarray, models: ModelRegistry) -> SkyBatch:
    """Evaluate (N, 9) parameters, whose shape parameters are turbidity and ground albedo."""
    table = _load_hosek_table(models.get_asset_path("hosek_wilkie.npz"))
    elevation = parameters[:, _ELEVATION].clip(0, np.pi / 2)
    raw_turbidity, raw_albedo = parameters[:, _SHAPE].T
    coordinates = zip(
        elevation, _map_to_interval(raw_turbidity, 1, 10), _map_to_interval(raw_albedo, 0, 1), strict=True
    )
    radiance = np.array([_interpolate_hosek_table(table, coordinate) for coordinate in coordinates])
    radiance = radiance * np.exp(parameters[:, _LOG_SKY_WEIGHT, None, None])
    return _create_batch(radiance, elevation, np.exp(parameters[:, _LOG_SUN_ENERGY]))

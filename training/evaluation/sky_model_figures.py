"""The figures of docs/sky-models.md that have no table."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import least_squares

from ...model_runtime.estimation.analytic_skies import evaluate_sun_profile
from ...model_runtime.estimation.lighting_estimate import Estimate
from ...model_runtime.geometry import equirectangular
from ...model_runtime.imaging.colour import LUMA
from ...model_runtime.inference.skynet import decode_sky
from ...model_runtime.lighting.edits import Edits
from ...model_runtime.lighting.environment import Lighting
from ...model_runtime.lighting.visualization import apply_tone_mapping
from .report_writer import save_figure, write_image_grid

_RING_EDGES = np.radians(np.r_[0, np.geomspace(0.4, 12, 14)])


def render_hemisphere(lighting: Lighting, exposure_reference: Lighting) -> np.ndarray:
    """Return a (64, 256, 3) sRGB image of the upper hemisphere, centred on the sun."""
    hemisphere = Lighting(equirectangular.get_upper_hemisphere(lighting.sky), lighting.sun).with_sun_azimuth(0)
    level = np.percentile(equirectangular.get_upper_hemisphere(exposure_reference.sky) @ LUMA, 70)
    return apply_tone_mapping(hemisphere.to_map(64), float(level))


def _measure_sun_profile(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the radii of rings around the sun, in radians, and their log luminance relative to the last ring."""
    rays = equirectangular.get_pixel_directions(*image.shape[:2])
    distances = equirectangular.compute_angular_distance(rays, Lighting.from_map(image).sun.direction)
    is_near = distances < _RING_EDGES[-1]
    pixel_counts, _ = np.histogram(distances[is_near], _RING_EDGES)
    luminance_sums, _ = np.histogram(distances[is_near], _RING_EDGES, weights=(image[is_near] @ LUMA).astype(float))
    is_sampled = pixel_counts > 0
    log_luminance = np.log(luminance_sums[is_sampled] / pixel_counts[is_sampled] + 1e-9)
    radii = (_RING_EDGES[:-1] + _RING_EDGES[1:]) / 2
    return radii[is_sampled], log_luminance - log_luminance[-1]


def _evaluate_double_exponential(parameters: np.ndarray, radii: np.ndarray) -> np.ndarray:
    amplitude, scattering, width = np.exp(parameters)
    return np.log1p(amplitude * evaluate_sun_profile(radii, scattering, width))


def _evaluate_von_mises_fisher(parameters: np.ndarray, radii: np.ndarray) -> np.ndarray:
    concentration = np.exp(parameters[1] + 7)
    return np.log1p(np.exp(parameters[0] + concentration * (np.cos(radii) - 1)))


_SUN_PROFILES = {"double exponential": _evaluate_double_exponential, "von Mises-Fisher": _evaluate_von_mises_fisher}


def _fit_sun_profile(profile_name: str, radii: np.ndarray, log_luminance: np.ndarray) -> np.ndarray:
    """Return the log luminance of the best-fitting profile at `radii`."""
    evaluate_profile = _SUN_PROFILES[profile_name]
    initial_parameters = [log_luminance[0], 2.3, -4.5]
    solution = least_squares(lambda parameters: evaluate_profile(parameters, radii) - log_luminance, initial_parameters)
    return evaluate_profile(solution.x, radii)


def write_sun_profile_figure(path: Path, images: list[np.ndarray]) -> None:
    figure = Figure((12, 3), layout="constrained")
    for axes, image in zip(figure.subplots(1, len(images), squeeze=False)[0], images):
        radii, log_luminance = _measure_sun_profile(image)
        axes.semilogy(np.degrees(radii), np.exp(log_luminance), "k.", label="measured")
        for name in _SUN_PROFILES:
            axes.semilogy(np.degrees(radii), np.exp(_fit_sun_profile(name, radii, log_luminance)), label=name)
        axes.set(xlabel="Degrees from the sun", ylabel="Luminance over that at 11°")
    axes.legend()
    save_figure(figure, path)


def write_edit_figure(path: Path, low_sun: Estimate, high_sun: Estimate) -> None:
    rows = []
    for fraction in np.linspace(0, 1, 5):
        hemispheres = (
            low_sun.get_hemisphere(Edits(sun_elevation=np.radians(75 - 73 * fraction**0.6))),
            decode_sky(low_sun.z + fraction * (high_sun.z - low_sun.z), low_sun.models),
            high_sun.get_hemisphere(Edits(sun_intensity=4 * (1 - fraction) ** 4)),
        )
        rows.append([render_hemisphere(hemisphere, hemisphere) for hemisphere in hemispheres])
    titles = ["Sun Elevation, 75° to 2°", "z interpolated towards another sky", "Sun Intensity, 4 to 0"]
    write_image_grid(path, rows, titles)

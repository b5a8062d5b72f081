"""The tables of docs/sky-models.md: SkyNet against the analytic skies, its edits, and inverse tone mapping."""

from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ...model_runtime.estimation.lighting_estimate import Estimate
from ...model_runtime.estimation.panorama import DecomposedPanorama, decompose_panorama
from ...model_runtime.estimation.sky_fitting import SkyModel, editable_panorama, fit_sky
from ...model_runtime.geometry import equirectangular
from ...model_runtime.imaging.colour import LUMA
from ...model_runtime.inference.inverse_tone_mapping import reconstruct_hdr
from ...model_runtime.inference.model_registry import get_default_registry
from ...model_runtime.lighting.edits import Edits
from ...model_runtime.lighting.environment import SKY_COLUMN_COUNT, SKY_ROW_COUNT, Lighting, compute_sun_window
from ...model_runtime.lighting.visualization import apply_tone_mapping
from ..data.clipped_panoramas import simulate_clipped_panorama
from ..data.real_skies import create_environment
from .context import EvaluationContext
from .metrics import (
    MIN_SUNNY_SHARE,
    LightingErrors,
    Weather,
    classify_weather,
    compare_lighting,
    format_median,
    render_sphere,
    summarize_errors,
)
from .report_writer import write_image_grid, write_table
from .sky_model_figures import render_hemisphere, write_edit_figure, write_sun_profile_figure

_MIN_PIXEL_COVERAGE = 0.9
_MIN_HIDDEN_FRACTION = 0.1
_MIN_FIGURE_SKY_FRACTION = 0.75
_CLIPPED_COPY_COUNT = 20
_EDIT_ELEVATIONS = np.radians([3, 10, 25, 45, 70, 87])
_EDIT_INTENSITIES = (0.25, 0.5, 2, 4)


@dataclass(frozen=True)
class ModelFit:
    """`sun_energy_ratio` is the fitted light within 6° of the true sun, over the true light."""

    hemisphere: Lighting
    errors: LightingErrors
    log_rmse: float
    sun_energy_ratio: float


@dataclass(frozen=True)
class PanoramaFits:
    panorama: DecomposedPanorama
    truth: Lighting
    fits: dict[SkyModel, ModelFit]


def _compute_log_rmse(actual: np.ndarray, expected: np.ndarray, mask: np.ndarray) -> float:
    offset = 0.005 * np.median(expected[mask])
    return float(np.sqrt(np.mean(np.log((actual[mask] + offset) / (expected[mask] + offset)) ** 2)))


def _integrate_sun_window(lighting: Lighting, elevation: float) -> float:
    """Return the luminous flux within 6° of `elevation` radians, at the azimuth of the lighting's sun."""
    hemisphere = equirectangular.get_upper_hemisphere(lighting.with_sun_azimuth(0).to_map(len(lighting.sky)))
    window = compute_sun_window(elevation, *hemisphere.shape[:2])
    return float(equirectangular.integrate_radiance(hemisphere * window[..., None]) @ LUMA)


def _fit_models(image: np.ndarray) -> PanoramaFits:
    panorama = decompose_panorama(image)
    target, coverage = panorama.get_fitting_target()
    truth = create_environment(panorama.image, target.sun)
    fits = {}
    for model in SkyModel:
        hemisphere = fit_sky(target, coverage, model)
        sunless_map = panorama.replace_sky(replace(hemisphere, sun=replace(hemisphere.sun, energy=np.zeros(3))))
        fitted = create_environment(sunless_map, hemisphere.sun)
        fits[model] = ModelFit(
            hemisphere,
            compare_lighting(fitted, truth),
            _compute_log_rmse(hemisphere.sky, target.sky, coverage > _MIN_PIXEL_COVERAGE),
            _integrate_sun_window(fitted, truth.sun.elevation) / _integrate_sun_window(truth, truth.sun.elevation),
        )
    return PanoramaFits(panorama, truth, fits)


def _summarize_fits(results: list[PanoramaFits]) -> list[dict[str, str]]:
    rows = []
    for weather, model in product(("all", *Weather), SkyModel):
        fits = [
            result.fits[model] for result in results if weather in ("all", classify_weather(result.truth.sun_share()))
        ]
        if fits:
            quartiles = np.percentile([fit.errors.irradiance_ratio for fit in fits], (25, 75))
            rows.append(
                {
                    "Weather": f"{weather} ({len(fits)})",
                    "Model": model.value,
                    "Relighting rmse": f"{np.median([fit.errors.rmse for fit in fits]):.4f}",
                    "r_ill quartiles": "{:.3f}–{:.3f}".format(*quartiles),
                    "Log RMSE": f"{np.median([fit.log_rmse for fit in fits]):.3f}",
                    "Worst sun energy": f"{max(abs(fit.sun_energy_ratio - 1) for fit in fits):.1%}",
                }
            )
    return rows


def _write_fit_figure(path: Path, results: list[PanoramaFits]) -> None:
    unoccluded = [result for result in results if result.panorama.sky_mask.mean() > _MIN_FIGURE_SKY_FRACTION] or results
    rows = []
    for result in unoccluded[:: len(unoccluded) // 6 + 1]:
        level = result.truth.irradiance() @ LUMA / np.pi / 2
        images = []
        for lighting in (result.truth, *(fit.hemisphere for fit in result.fits.values())):
            images.append(render_hemisphere(lighting, result.truth))
            images.append(apply_tone_mapping(render_sphere(lighting.with_sun_azimuth(2)), level))
        rows.append(images)
    write_image_grid(path, rows, [title for name in ("truth", *SkyModel) for title in (name, "")])


def _evaluate_inpainting(results: list[PanoramaFits], figure_path: Path) -> list[dict[str, str]]:
    """Hide the lower half of each sky's solid angle behind a skyline, and score each model's fit there."""
    azimuths = np.linspace(0, 2 * np.pi, SKY_COLUMN_COUNT, endpoint=False)
    skyline = np.radians(30 + 14 * np.sign(np.sin(3 * azimuths)) + 7 * np.sin(7 * azimuths))
    is_visible = equirectangular.get_row_elevations(SKY_ROW_COUNT, SKY_COLUMN_COUNT)[:, None] > skyline
    errors: dict[SkyModel, list[float]] = {model: [] for model in SkyModel}
    image_rows = []
    for result in tqdm(results, "Inpainting"):
        target, coverage = result.panorama.get_fitting_target()
        is_hidden = (coverage > _MIN_PIXEL_COVERAGE) & ~is_visible
        if is_hidden.mean() <= _MIN_HIDDEN_FRACTION:
            continue
        inpainted = [fit_sky(target, coverage * is_visible, model) for model in SkyModel]
        for model, hemisphere in zip(SkyModel, inpainted):
            errors[model].append(_compute_log_rmse(hemisphere.sky, target.sky, is_hidden))
        occluded = replace(target, sky=target.sky * is_visible[..., None])
        image_rows.append([render_hemisphere(lighting, target) for lighting in (target, occluded, *inpainted[:2])])
    if image_rows:
        write_image_grid(figure_path, image_rows[:: len(image_rows) // 4 + 1], ["truth", "given", *list(SkyModel)[:2]])
    return [
        {"Model": model.value, "Log RMSE of the hidden half": format_median(values, "{:.3f}")}
        for model, values in errors.items()
    ]


def _evaluate_edits(estimates: list[Estimate]) -> dict[str, str]:
    elevation_errors = []
    intensity_errors = []
    for estimate, elevation in tqdm(list(product(estimates, _EDIT_ELEVATIONS)), "Edits"):
        base_flux = estimate.lighting(Edits(sun_elevation=elevation)).integrate_sun_window() @ LUMA
        for intensity in _EDIT_INTENSITIES:
            edited = estimate.lighting(Edits(sun_elevation=elevation, sun_intensity=intensity))
            elevation_errors.append(abs(edited.sun.elevation - elevation))
            intensity_errors.append(abs(edited.integrate_sun_window() @ LUMA / base_flux / intensity - 1))
    return {
        "Sunny skies": str(len(estimates)),
        "Requests": str(len(elevation_errors)),
        "Worst elevation error": f"{np.degrees(max(elevation_errors)):.3f}°",
        "Worst intensity error": f"{max(intensity_errors):.2%}",
    }


def _summarize_clipped_errors(name: str, errors: list[LightingErrors]) -> dict[str, str]:
    summary = summarize_errors(errors)
    return {
        "Picture": name,
        "Sun, when sunny": summary["Sun"],
        "Share error": summary["Share"],
        "Exposure, stops": summary["Stops"],
        "rmse": summary["rmse"],
    }


def _evaluate_inverse_tone_mapping(rng: np.random.Generator, environments: list[Lighting]) -> list[dict[str, str]]:
    clipped_errors = []
    reconstructed_errors = []
    for environment in environments * _CLIPPED_COPY_COUNT:
        rotated = environment.with_sun_azimuth(rng.uniform(-np.pi, np.pi))
        clipped, gain = simulate_clipped_panorama(rng, rotated)
        truth = rotated.apply_gain(gain)
        reconstructed = create_environment(*reconstruct_hdr(clipped, get_default_registry()))
        clipped_errors.append(compare_lighting(Lighting.from_map(clipped), truth))
        reconstructed_errors.append(compare_lighting(reconstructed, truth))
    return [
        _summarize_clipped_errors("Clipped", clipped_errors),
        _summarize_clipped_errors("Reconstructed", reconstructed_errors),
    ]


def write_report(context: EvaluationContext) -> None:
    page_path = context.docs_directory / "sky-models.md"
    image_directory = context.docs_directory / "images"
    images = [panorama.read_pixels() for panorama in context.panoramas]
    images.sort(key=lambda image: -Lighting.from_map(image).sun_share())
    results = [_fit_models(image) for image in tqdm(images, "Fits")]
    write_table(page_path, "models", _summarize_fits(results))
    _write_fit_figure(image_directory / "sky-models.jpg", results)
    write_table(page_path, "filling", _evaluate_inpainting(results, image_directory / "sky-filling.jpg"))
    write_sun_profile_figure(image_directory / "sun-profiles.png", images[:12:4])
    sunny = [editable_panorama(result.panorama) for result in results if result.truth.sun_share() > MIN_SUNNY_SHARE]
    if sunny:
        write_table(page_path, "sliders", [_evaluate_edits(sunny)])
        clearest = sorted(sunny[:8], key=lambda estimate: estimate.elevation)
        write_edit_figure(image_directory / "sky-edits.jpg", clearest[0], clearest[-1])
    rng = context.workspace.create_rng("clipped panorama evaluation")
    write_table(page_path, "lift", _evaluate_inverse_tone_mapping(rng, [result.truth for result in results]))

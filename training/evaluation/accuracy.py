"""The estimator's errors on held-out panoramas, streets and photos."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...model_runtime.estimation.lighting_estimate import Estimate
from ...model_runtime.estimation.plate import Plate, load_plate
from ...model_runtime.estimation.single_image import estimate_lighting
from ...model_runtime.geometry.camera import Camera
from ...model_runtime.geometry.equirectangular import angles_to_direction, compute_angular_distance, get_row_elevations
from ...model_runtime.imaging.colour import linear_to_srgb
from ..data.panoramas import Panorama, SunVisibility, find_panoramas, is_held_out
from ..data.photos import find_photos
from .context import EvaluationContext
from .metrics import (
    MIN_SUNNY_SHARE,
    Weather,
    classify_weather,
    format_mean,
    format_median,
    score_estimate,
    summarize_scores,
)
from .report_writer import write_image_grid, write_table
from .test_cases import PlateCase, create_panorama_cases

_STREET_VIEW_COUNT = 12
_STREET_PLATE_SHAPE = (360, 480)
_HIGH_SUN = np.radians(55)
_LOW_SUN = np.radians(25)
_WORST_CASE_COUNT = 8


@dataclass(frozen=True)
class SunCase:
    """An estimate and the true sun, in radians. `azimuth` is None for a photo, whose heading is unknown."""

    pixels: np.ndarray
    estimate: Estimate
    azimuth: float | None
    elevation: float

    @property
    def error(self) -> float:
        if self.azimuth is None:
            return abs(self.estimate.elevation - self.elevation)
        actual = angles_to_direction(self.estimate.azimuth, self.estimate.elevation)
        return float(compute_angular_distance(actual, angles_to_direction(self.azimuth, self.elevation)))

    @property
    def is_covered(self) -> bool:
        """Whether the truth is in the 80% region: the stated radius, or for a photo an interval of elevations."""
        if self.azimuth is not None:
            return self.error <= self.estimate.uncertainty
        distribution = self.estimate.sun_distribution
        distances = np.abs(get_row_elevations(*distribution.probabilities.shape) - self.estimate.elevation)
        return bool(distribution.probabilities[distances < self.error].sum() <= 0.8)


def _has_sun(estimate: Estimate) -> bool:
    return estimate.lighting().sun_share() > MIN_SUNNY_SHARE


def _estimate_street(context: EvaluationContext, panorama: Panorama) -> list[SunCase]:
    """Return views that stay above the panorama's vehicle."""
    rng = context.workspace.create_rng("streets", panorama.name)
    image = panorama.read_pixels()
    row_count, column_count = _STREET_PLATE_SHAPE
    cases = []
    for heading in rng.uniform(0, 2 * np.pi) + np.arange(_STREET_VIEW_COUNT) * 2 * np.pi / _STREET_VIEW_COUNT:
        fov = np.radians(rng.uniform(50, 80))
        lowest_pitch = (panorama.min_elevation or -np.pi / 2) + np.arctan(np.tan(fov / 2) * row_count / column_count)
        camera = Camera(fov, max(np.radians(rng.uniform(-12, 8)), lowest_pitch))
        pixels = camera.render_view(image, row_count, column_count, heading)
        azimuth = (panorama.sun_azimuth or 0.0) - heading
        cases.append(SunCase(pixels, estimate_lighting(Plate(pixels)), azimuth, panorama.sun_elevation or 0.0))
    return cases


def _estimate_photos(context: EvaluationContext) -> list[SunCase]:
    cases = []
    for photo in find_photos(context.photo_directory) if context.photo_directory else ():
        if photo.is_validation and photo.sun_elevation is not None:
            plate = load_plate(photo.path)
            cases.append(SunCase(plate.pixels, estimate_lighting(plate, use_metadata=False), None, photo.sun_elevation))
    return cases


def _summarize_suns(name: str, cases: Sequence[SunCase]) -> dict[str, object]:
    def format_bias(selected: list[SunCase]) -> str:
        errors = [np.degrees(case.estimate.elevation - case.elevation) for case in selected]
        return f"{format_median(errors, '{:+.1f}°')} ({len(errors)})" if errors else ""

    return {
        "Sunny plates": name,
        "Count": len(cases),
        "Error": format_median([np.degrees(case.error) for case in cases], "{:.1f}°"),
        "Within the uncertainty": format_mean([case.is_covered for case in cases], "{:.0%}"),
        "Elevation bias above 55°": format_bias([case for case in cases if case.elevation > _HIGH_SUN]),
        "Below 25°": format_bias([case for case in cases if case.elevation < _LOW_SUN]),
    }


def _summarize_cameras(results: Sequence[tuple[PlateCase, Estimate]]) -> dict[str, str]:
    cells = {}
    for name, title in (("fov", "Field of view"), ("pitch", "Pitch"), ("roll", "Roll")):
        errors = [abs(getattr(estimate.camera, name) - getattr(case.camera, name)) for case, estimate in results]
        cells[title] = format_median(list(np.degrees(errors)), "{:.1f}°")
    return cells


def _write_worst_cases(context: EvaluationContext, cases: Sequence[SunCase]) -> None:
    worst = sorted(cases, key=lambda case: -case.error)[:_WORST_CASE_COUNT]
    titles = [f"{np.degrees(case.error):.0f}° ± {np.degrees(case.estimate.uncertainty):.0f}°" for case in worst]
    write_image_grid(
        context.docs_directory / "images" / "worst.jpg", [[linear_to_srgb(case.pixels) for case in worst]], titles
    )


def write_report(context: EvaluationContext) -> None:
    page_path = context.docs_directory / "accuracy.md"
    plates = [case for panorama in context.panoramas for case in create_panorama_cases(context.workspace, panorama)]
    results = [(case, estimate_lighting(Plate(case.pixels))) for case in plates]
    scores = [score_estimate(estimate, case.truth) for case, estimate in results]
    groups = {"All": scores}
    for weather in Weather:
        groups[weather.capitalize()] = [
            score for score in scores if classify_weather(score.errors.true_share) == weather
        ]
    rows = [
        {"Sky": name, "Plates": len(group)}
        | summarize_scores(group)
        | {"Weather right": format_mean([score.errors.is_weather_correct for score in group], "{:.0%}")}
        for name, group in groups.items()
    ]
    write_table(page_path, "panoramas", rows)
    write_table(page_path, "camera", [_summarize_cameras(results)])

    streets = [
        item for item in find_panoramas(context.workspace.panorama_directory) if is_held_out(item) and not item.is_hdr
    ]
    street_cases = {street: _estimate_street(context, street) for street in streets[: context.config.panorama_count]}

    def select_streets(visibility: SunVisibility) -> list[SunCase]:
        return [case for street, cases in street_cases.items() if street.sun_visibility == visibility for case in cases]

    sunny_sets = {
        "HDR panoramas": [
            SunCase(case.pixels, estimate, case.truth.sun.azimuth, case.truth.sun.elevation)
            for case, estimate in results
            if case.truth.sun_share() > MIN_SUNNY_SHARE
        ],
        "Streets": select_streets(SunVisibility.VISIBLE),
        "Photos, elevation only": [case for case in _estimate_photos(context) if _has_sun(case.estimate)],
    }
    write_table(page_path, "suns", [_summarize_suns(name, cases) for name, cases in sunny_sets.items()])
    false_suns = [_has_sun(case.estimate) for case in select_streets(SunVisibility.OVERCAST)]
    write_table(
        page_path,
        "overcast",
        [{"Overcast street views": len(false_suns), "Given a sun": format_mean(false_suns, "{:.0%}")}],
    )
    if sunny_sets["Streets"]:
        _write_worst_cases(context, sunny_sets["Streets"])

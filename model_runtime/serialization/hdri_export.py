"""Export of an estimate as an environment map and a JSON report."""

import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import ImageReadError, ValidationError
from ..estimation.lighting_estimate import Estimate
from ..geometry.equirectangular import compute_irradiance
from ..imaging.colour import LUMA
from ..imaging.image_io import read_header, read_linear_pixels, write_image
from ..lighting.edits import DEFAULT_EDITS, Edits
from ..output_guard import OUTPUT_MARKER, check_replaceable, get_path_key, write_output

MAP_SUFFIXES = (".exr", ".hdr")
MAP_HEIGHTS = [2**power for power in range(5, 13)]
_UNMARKED_REPORT_KEYS = ["format", "kind", "sun", "lamp", "camera", "ground_light", "z"]
_MAX_REPORT_SIZE = 10_000
_IRRADIANCE_TOLERANCE = 0.02


def _read_unmarked_report(path: Path) -> dict[str, Any] | None:
    """Return the report at `path` if it has exactly the keys and layout that release 0.1 wrote without a marker."""
    if not path.is_file() or path.stat().st_size > _MAX_REPORT_SIZE:
        return None
    try:
        text = path.read_text()
        report = json.loads(text)
    except ValueError:
        return None
    is_report = isinstance(report, dict) and list(report) == _UNMARKED_REPORT_KEYS
    return report if is_report and text == json.dumps(report, indent=1) else None


def _is_unmarked_report(path: Path) -> bool:
    return _read_unmarked_report(path) is not None


def _is_unmarked_map(path: Path) -> bool:
    """Recognise a map of release 0.1 by its size, and by having the irradiance in the report beside it."""
    report = _read_unmarked_report(path.with_suffix(".json"))
    if report is None:
        return False
    try:
        width, height = read_header(path).size
        if height not in MAP_HEIGHTS or width != 2 * height:
            return False
        irradiance = compute_irradiance(read_linear_pixels(path)[0]) @ LUMA
        lamp = report["lamp"]
        lamp_irradiance = (
            lamp["strength"] * (lamp["colour"] @ LUMA) * np.sin(np.radians(report["sun"]["elevation_deg"]))
        )
        errors = np.array([irradiance, irradiance + lamp_irradiance]) - report["ground_light"]
        return bool(np.abs(errors).min() < _IRRADIANCE_TOLERANCE * report["ground_light"])
    except (ImageReadError, KeyError, TypeError, ValueError):
        return False


def check_light_outputs(path: Path) -> None:
    """Raise `OutputError` if `write_light` may not replace the map at `path` or the report beside it."""
    check_replaceable(path, _is_unmarked_map)
    check_replaceable(path.with_suffix(".json"), _is_unmarked_report)


def write_light(
    path: str | Path,
    estimate: Estimate,
    edits: Edits = DEFAULT_EDITS,
    rows: int = 128,
    with_sun: bool = True,
    heading: float | None = None,
) -> None:
    """Write the environment map, and beside it a JSON report. Neither is written unless both may be.

    Args:
        path: The map's path, ending in .exr or .hdr.
        estimate: The light to write.
        edits: Applied to the map and the report.
        rows: The map's height, one of `MAP_HEIGHTS`.
        with_sun: False leaves the sun to a lamp, whose values are in the report.
        heading: The azimuth of the map's centre in a scene, in radians clockwise from +Y, for the report.
    """
    path = Path(path)
    if path.suffix.lower() not in MAP_SUFFIXES:
        raise ValidationError("a map is written as .exr or .hdr.", path)
    if rows not in MAP_HEIGHTS:
        raise ValidationError(f"map height {rows} is not a power of two from {MAP_HEIGHTS[0]} to {MAP_HEIGHTS[-1]}.")
    check_light_outputs(path)
    report: dict[str, Any] = estimate.report(edits) | {"generator": OUTPUT_MARKER}
    if heading is not None:
        report["camera"]["heading_deg"] = round(float(np.degrees(heading)), 3)
    write_image(path, estimate.lighting(edits).to_map(rows, with_sun), overwrite=True)
    with write_output(path.with_suffix(".json"), _is_unmarked_report) as temporary_path:
        temporary_path.write_text(json.dumps(report, indent=1))


def assign_output_paths(
    input_paths: list[Path], output_directory: Path, suffix: str = ".exr", companion_suffixes: Sequence[str] = ()
) -> list[Path]:
    """Name one output after each input. Stems get `-2`, `-3` and so on until no output is another, or an input.

    Args:
        input_paths: The run's inputs.
        output_directory: Where the outputs go.
        suffix: That of the returned paths.
        companion_suffixes: Those of other files that are written with the same stem.
    """

    def get_keys(stem: str) -> set[str]:
        return {get_path_key(output_directory / f"{stem}{ending}") for ending in (suffix, *companion_suffixes)}

    used_keys = {get_path_key(path) for path in input_paths}
    default_keys = {key for path in input_paths for key in get_keys(path.stem)}
    output_paths = []
    for path in input_paths:
        stem = path.stem
        if get_keys(stem) & used_keys:
            reserved_keys = used_keys | default_keys
            numbered_stems = (f"{path.stem}-{number}" for number in itertools.count(2))
            stem = next(candidate for candidate in numbered_stems if not get_keys(candidate) & reserved_keys)
        used_keys |= get_keys(stem)
        output_paths.append(output_directory / f"{stem}{suffix}")
    return output_paths

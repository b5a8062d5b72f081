"""The `deepsky` command."""

import argparse
import math
import os
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from tqdm import tqdm

from .model_runtime.blas_threads import limit_blas_threads
from .model_runtime.errors import DeepSkyError, ValidationError, escape_unprintable, prefix_errors
from .model_runtime.estimation.panorama import load_panorama
from .model_runtime.estimation.plate import load_plate
from .model_runtime.estimation.single_image import estimate_lighting
from .model_runtime.estimation.sky_fitting import SkyModel, fit_panorama
from .model_runtime.imaging.image_io import read_image, write_image
from .model_runtime.inference.model_registry import get_default_registry, get_threaded_registry
from .model_runtime.lighting.edits import Edits
from .model_runtime.multiview.photo_collection import SharingMode
from .model_runtime.output_guard import check_outputs, check_replaceable
from .model_runtime.reconstruction.scene_geometry import estimate_geometry
from .model_runtime.serialization.geometry_export import GEOMETRY_SUFFIX, write_geometry
from .model_runtime.serialization.hdri_export import MAP_HEIGHTS, assign_output_paths, check_light_outputs, write_light

_CONCURRENT_FILE_COUNT = 2
_MIN_BATCH_SIZE = 6
"""Fewer plates are done sooner one at a time, with every core on each."""
_USAGE_ERROR_STATUS = 2
_INTERRUPTED_STATUS = 130


@dataclass(frozen=True)
class _EditOption:
    """The command-line option for the `Edits` field `name`."""

    name: str
    metavar: str
    description: str


_EDIT_OPTIONS = (
    _EditOption("sun_azimuth", "DEG", "from the camera's heading, growing to the right"),
    _EditOption("sun_elevation", "DEG", "0 to 90"),
    _EditOption("sun_intensity", "FACTOR", "on the light within 6° of the sun, 0 to 4"),
    _EditOption("sun_reveal", "AMOUNT", "bring a clear sun out, 0 to 1"),
    _EditOption("exposure", "STOPS", "brighten or darken the whole light"),
    _EditOption("warmth", "AMOUNT", "-1 (cool) to 1 (warm)"),
    _EditOption("softness", "AMOUNT", "soften shadows, 0 to 1"),
)


class _ArgumentParser(argparse.ArgumentParser):
    """Reports a usage error in one line."""

    def error(self, message: str) -> NoReturn:
        self.exit(_USAGE_ERROR_STATUS, f"{self.prog}: {escape_unprintable(message)}. See `{self.prog} --help`.\n")


def _build_edits(options: argparse.Namespace) -> Edits:
    values = {}
    for option in _EDIT_OPTIONS:
        if (value := getattr(options, option.name)) is not None:
            values[option.name] = math.radians(value) if option.metavar == "DEG" else value
    return Edits(**values, keep_exposure=options.keep_exposure)


def _process_files(
    input_paths: list[Path],
    output_directory: Path,
    process_file: Callable[[Path, Path], None],
    companion_suffixes: Sequence[str] = (),
    file_count: int = 1,
) -> int:
    """Call `process_file(input_path, output_path)` for each input. Return the exit status.

    `file_count` inputs are processed at once, so that one is read or written while another is in the networks.
    Failures are reported in order.
    """
    # A bad DEEPSKY_MODELS is reported once, not for each input.
    get_default_registry()
    output_paths = assign_output_paths(input_paths, output_directory, companion_suffixes=companion_suffixes)

    def find_error(input_path: Path, output_path: Path) -> str | None:
        try:
            with prefix_errors(input_path):
                process_file(input_path, output_path)
        except DeepSkyError as error:
            return str(error)
        return None

    def iterate_errors() -> Generator[str | None, None, None]:
        # The first input runs alone, so that the models are loaded once.
        yield find_error(input_paths[0], output_paths[0])
        with ThreadPoolExecutor(file_count) as executor:
            yield from executor.map(find_error, input_paths[1:], output_paths[1:])

    exit_status = 0
    with closing(iterate_errors()) as errors:
        for error in tqdm(errors, total=len(input_paths), unit="file", disable=None, delay=1):
            if error is not None:
                tqdm.write(error, sys.stderr)
                exit_status = 1
    return exit_status


def _run_estimate(options: argparse.Namespace) -> int:
    edits = _build_edits(options)
    models = get_default_registry()
    file_count = 1
    # Full-size geometry takes too much memory for several plates at once.
    if len(options.plates) >= _MIN_BATCH_SIZE and not options.geometry:
        file_count = _CONCURRENT_FILE_COUNT
        models = get_threaded_registry(models, math.ceil((os.cpu_count() or 1) / file_count))
    # It bounds the memory for decoding, and the readers change the process's warning filters.
    read_lock = threading.Lock()

    def estimate_file(input_path: Path, output_path: Path) -> None:
        with read_lock:
            plate = load_plate(input_path)
        check_light_outputs(output_path)
        geometry_path = output_path.with_suffix(GEOMETRY_SUFFIX)
        if options.geometry:
            check_replaceable(geometry_path)
        estimate = estimate_lighting(plate, use_metadata=not options.no_metadata, models=models)
        write_light(output_path, estimate, edits, options.height, with_sun=not options.no_sun)
        if options.geometry:
            pixels = read_image(input_path, sys.maxsize).pixels
            write_geometry(geometry_path, estimate_geometry(plate, estimate, pixels=pixels))

    companion_suffixes = [".json", GEOMETRY_SUFFIX] if options.geometry else [".json"]
    return _process_files(options.plates, options.out, estimate_file, companion_suffixes, file_count)


def _run_fit(options: argparse.Namespace) -> int:
    def fit_file(input_path: Path, output_path: Path) -> None:
        check_replaceable(output_path)
        write_image(output_path, fit_panorama(load_panorama(input_path), options.model))

    return _process_files(options.panoramas, options.out, fit_file)


@contextmanager
def _explain_missing_blender() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise DeepSkyError(f"this command needs Blender's module ({error}). Install the `blender` extra.") from error


def _check_sample_count(sample_count: int) -> None:
    if sample_count < 1:
        raise ValidationError(f"--samples {sample_count} is below the minimum of 1.")


def _run_collection(options: argparse.Namespace) -> int:
    _check_sample_count(options.samples)
    with _explain_missing_blender():
        from .deepsky_blender.headless.collection_command import build_collection

    messages = build_collection(
        input_directory=options.input_directory,
        output_directory=options.out,
        sparse_directory=options.colmap,
        sharing=options.sharing,
        object_path=options.object,
        should_render=options.render,
        sample_count=options.samples,
        use_metadata=not options.no_metadata,
    )
    for message in messages:
        print(message, file=sys.stderr)
    return 0


def _run_composite(options: argparse.Namespace) -> int:
    edits = _build_edits(options)
    _check_sample_count(options.samples)
    if options.at and not all(0 <= coordinate <= 1 for coordinate in options.at):
        raise ValidationError(
            f"--at {options.at[0]:g} {options.at[1]:g} is off the plate. U and V run from 0 to 1, from its top left."
        )
    check_outputs(
        filter(None, (options.out, options.blend, options.layers)), filter(None, (options.plate, options.object))
    )
    with _explain_missing_blender():
        from .deepsky_blender.headless.composite_command import render_composite

    render_composite(
        plate_path=options.plate,
        output_path=options.out,
        edits=edits,
        object_path=options.object,
        blend_path=options.blend,
        layers_path=options.layers,
        sample_count=options.samples,
        image_point=tuple(options.at) if options.at else None,
        use_metadata=not options.no_metadata,
        use_geometry=not options.no_geometry,
    )
    return 0


def _add_metadata_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-metadata", action="store_true", help="ignore the photo's lens, time, place and heading")


def _add_lighting_options(parser: argparse.ArgumentParser) -> None:
    _add_metadata_option(parser)
    for option in _EDIT_OPTIONS:
        flag = f"--{option.name.replace('_', '-')}"
        parser.add_argument(flag, type=float, metavar=option.metavar, help=option.description)
    parser.add_argument(
        "--keep-exposure", action="store_true", help="keep the light on the ground as --sun-elevation moves the sun"
    )


def _add_render_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--object", type=Path, metavar="FILE", help=".blend, glTF, OBJ, FBX or USD")
    parser.add_argument("--samples", type=int, default=32, help="for each pixel (default 32)")


def _configure_estimate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plates", type=Path, nargs="+", metavar="PLATE")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--height", type=int, default=128, choices=MAP_HEIGHTS, help="of the map (default 128)")
    parser.add_argument("--no-sun", action="store_true", help="leave the sun out of the map, for use with a lamp")
    parser.add_argument("--geometry", action="store_true", help="also write depth, normals and masks as one EXR")
    _add_lighting_options(parser)
    parser.set_defaults(run_command=_run_estimate)


def _configure_fit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("panoramas", type=Path, nargs="+", metavar="PANORAMA")
    parser.add_argument("--model", choices=[model.value for model in SkyModel], default=SkyModel.SKYNET)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.set_defaults(run_command=_run_fit)


def _configure_composite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plate", type=Path, metavar="PLATE")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="IMAGE", help=".png, .jpg, .tif, .webp, .exr, .hdr or .dpx"
    )
    parser.add_argument("--at", type=float, nargs=2, metavar=("U", "V"), help="object position: 0 to 1, from top left")
    parser.add_argument("--no-geometry", action="store_true", help="treat the plate as flat ground that hides nothing")
    parser.add_argument("--blend", type=Path, metavar="FILE", help="also save the scene")
    parser.add_argument(
        "--layers", type=Path, metavar="FILE", help="also write the composite and its layers as one EXR"
    )
    _add_lighting_options(parser)
    _add_render_options(parser)
    parser.set_defaults(run_command=_run_composite)


def _configure_collection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input_directory", type=Path, metavar="FOLDER")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--colmap", type=Path, metavar="SPARSE", help="an existing COLMAP model of the photos")
    parser.add_argument("--render", action="store_true", help="also write each photo's composite in DIR/renders")
    sharing = parser.add_mutually_exclusive_group()
    for flag, mode, description in (
        ("--same-light", SharingMode.LIGHT, "all photos were taken under one sky"),
        ("--separate", SharingMode.NOTHING, "estimate each photo independently"),
    ):
        sharing.add_argument(flag, action="store_const", dest="sharing", const=mode, help=description)
    _add_metadata_option(parser)
    _add_render_options(parser)
    parser.set_defaults(run_command=_run_collection, sharing=SharingMode.SITE)


def _build_parser() -> argparse.ArgumentParser:
    parser = _ArgumentParser("deepsky", description="Light a virtual object to match an outdoor photo.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _configure_estimate(commands.add_parser("estimate", help="write each plate's light as an HDRI and a report"))
    _configure_fit(commands.add_parser("fit", help="replace each panorama's sky by a fitted model"))
    _configure_composite(commands.add_parser("composite", help="render an object into a plate"))
    _configure_collection(commands.add_parser("collection", help="make a scene with a lit camera for each photo"))
    return parser


@limit_blas_threads
def main(arguments: list[str] | None = None) -> int:
    """Run the command with `arguments`, or those of the process, and return its exit status."""
    options = _build_parser().parse_args(arguments)
    try:
        return int(options.run_command(options))
    except DeepSkyError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED_STATUS

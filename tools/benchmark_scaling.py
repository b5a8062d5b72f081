"""Time Deep Sky on long clips, large collections and large batches, and rewrite the second table in docs/speed.md.

It needs Linux and ffmpeg, and takes about 40 minutes. `--only collections --photo-count 60` takes about three.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from deepsky import estimate_geometry, estimate_lighting, load_plate
from deepsky.model_runtime.geometry.camera import Viewpoint
from deepsky.training.core.configuration import parse_count
from deepsky.training.evaluation.colmap_text import write_text_model
from deepsky.training.evaluation.report_writer import write_table
from PIL import Image

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"
SAMPLE_PATH = DOCS_DIRECTORY.parent / "tests" / "fixtures" / "sample.jpg"
POINTS_PER_CAMERA = 100
OBSERVATIONS_PER_CAMERA = 300
CAMERA_SCATTER_METRES = 0.05
SMALL_COLLECTION_FRACTION = 0.1
MIN_PHOTO_COUNT = 30
Rows = Iterator[tuple[str, str]]
PEAK_MEMORY_SCRIPT = """
import atexit, sys
atexit.register(lambda: print("peak", open("/proc/self/status").read().split("VmHWM:")[1].split()[0], flush=True))
"""
COMMAND_SCRIPT = "from deepsky.cli import main; sys.exit(main())"
COLLECTION_SCRIPT = """
from deepsky.cli import main
from deepsky.model_runtime.inference.model_registry import ModelRegistry
run_model = ModelRegistry.run_model
def report_model_run(registry, model_name, **inputs):
    if model_name == "backbone":
        print("backbone 1")
    return run_model(registry, model_name, **inputs)
ModelRegistry.run_model = report_model_run
sys.exit(main())
"""
CLIP_SCRIPT = """
import bpy, deepsky
deepsky.register()
bpy.ops.deepsky.choose_plate(filepath=sys.argv[1])
bpy.ops.deepsky.setup_composite()
"""
EDITING_SCRIPT = """
import bpy, deepsky, time
from functools import partial
deepsky.register()
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
bpy.ops.deepsky.leave_farm_scene()
settings = bpy.context.scene.deepsky
settings.photo = 1
select_photo = partial(setattr, settings, "photo", 2)
move_slider = partial(setattr, settings, "sun_elevation", 0.4)
for action in (select_photo, move_slider, bpy.ops.wm.save_mainfile):
    start = time.perf_counter()
    action()
    print("duration", time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Measurement:
    """One process's wall time and peak resident memory, and the durations and backbone runs that it printed."""

    seconds: float
    peak_megabytes: float
    step_durations: list[float]
    backbone_run_count: int

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_megabytes:.0f} MB"


def measure_script(script: str, *arguments: str | Path) -> Measurement:
    command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT + script, *arguments]
    start = time.perf_counter()
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    seconds = time.perf_counter() - start

    def parse_values(key: str) -> list[float]:
        return [float(line.split()[1]) for line in lines if line.startswith(f"{key} ")]

    return Measurement(seconds, parse_values("peak")[0] / 1024, parse_values("duration"), len(parse_values("backbone")))


def benchmark_batches(directory: Path) -> Rows:
    # There are more distinct plates than the backbone's cache holds.
    plate_paths = [directory / f"plate-{index}.jpg" for index in range(20)]
    for index, path in enumerate(plate_paths):
        Image.open(SAMPLE_PATH).save(path, quality=70 + index)
    for plate_count in (100, 1000):
        measurement = measure_script(
            COMMAND_SCRIPT, "estimate", *plate_paths * (plate_count // len(plate_paths)), "--out", directory
        )
        yield f"`deepsky estimate`, {plate_count:,} plates", str(measurement)
    Image.open(SAMPLE_PATH).resize((12240, 8160)).save(directory / "large.jpg")
    measurement = measure_script(COMMAND_SCRIPT, "estimate", directory / "large.jpg", "--out", directory)
    yield "`deepsky estimate`, one plate of 100 megapixels", str(measurement)


def benchmark_clips(directory: Path) -> Rows:
    ffmpeg = ["ffmpeg", "-loglevel", "error"]
    short_path = directory / "short.mp4"
    long_path = directory / "long.mp4"
    encoding = ["-vf", "scale=3840:2160,noise=alls=4:allf=t,format=yuv420p", "-preset", "veryfast", "-g", "60"]
    subprocess.run([*ffmpeg, "-loop", "1", "-r", "24", "-i", SAMPLE_PATH, "-t", "5", *encoding, short_path], check=True)
    subprocess.run([*ffmpeg, "-stream_loop", "119", "-i", short_path, "-c", "copy", long_path], check=True)
    for label, path in (("five seconds", short_path), ("ten minutes", long_path)):
        yield f"Starting Blender and Set Up Composite, 4K H.264, {label}", str(measure_script(CLIP_SCRIPT, path))


def write_collection(directory: Path, photo_count: int) -> None:
    """Write distinct copies of the sample, and a COLMAP model that agrees with them, so that they share their light.

    The points lie on the sample's own estimated surfaces, and the cameras are scattered around its estimated one.
    """
    rng = np.random.default_rng(0)
    plate = load_plate(SAMPLE_PATH)
    estimate = estimate_lighting(plate)
    geometry = estimate_geometry(plate, estimate)
    height, width = geometry.depth.shape
    centre = Viewpoint(estimate.camera, plate.aspect, np.array([0, 0, geometry.eye_height]), 0.0, 0.0)
    pixel_indices = rng.choice(np.argwhere(geometry.confidence > 0), POINTS_PER_CAMERA * photo_count)
    rays = centre.get_rays((pixel_indices[:, ::-1] + rng.random(pixel_indices.shape)) / (width, height))
    points = centre.position + rays * geometry.depth[tuple(pixel_indices.T)][:, None]
    sample = np.asarray(Image.open(SAMPLE_PATH))
    directory.mkdir()
    viewpoints = {}
    for index in range(photo_count):
        filename = f"{index:04}.jpg"
        Image.fromarray((sample * rng.uniform(0.7, 1) * rng.uniform(0.95, 1, 3)).astype(np.uint8)).save(
            directory / filename
        )
        viewpoints[filename] = replace(centre, position=rng.normal(centre.position, CAMERA_SCATTER_METRES))
    tracks = [rng.permutation(len(points))[:OBSERVATIONS_PER_CAMERA] for _ in viewpoints]
    write_text_model(directory, viewpoints, (sample.shape[1], sample.shape[0]), points, tracks, radial_distortion=-0.02)


def measure_collection(input_directory: Path, output_directory: Path, *options: str) -> Measurement:
    arguments: tuple[str | Path, ...] = (
        input_directory,
        "--colmap",
        input_directory,
        "--out",
        output_directory,
        *options,
    )
    measurement = measure_script(COLLECTION_SCRIPT, "collection", *arguments)
    report = json.loads((output_directory / "collection.json").read_text())
    if messages := report["warnings"] + report["left_out"]:
        raise RuntimeError(f"Not every photo was shared, so the time is not representative: {messages[0]}")
    return measurement


def benchmark_collections(directory: Path, photo_count: int) -> Rows:
    """Run a small and a large collection. Their difference gives the cost of a photo without the start-up."""
    photo_counts = (max(round(photo_count * SMALL_COLLECTION_FRACTION), 3), photo_count)
    for count in photo_counts:
        write_collection(directory / str(count), count)
    for options in ((), ("--same-light",)):
        command = " ".join(["deepsky collection", *options])
        measurements = []
        for count in photo_counts:
            output_directory = directory / f"out-{count}{''.join(options)}"
            measurement = measure_collection(directory / str(count), output_directory, *options)
            measurements.append(measurement)
            megabytes = sum(path.stat().st_size for path in output_directory.rglob("*")) // 10**6
            yield (
                f"`{command}`, {count} photos with their model",
                f"{measurement}; {megabytes} MB on disk, {measurement.backbone_run_count} backbone runs",
            )
        small, large = measurements
        added_count = photo_counts[1] - photo_counts[0]
        seconds = (large.seconds - small.seconds) / added_count
        added_megabytes = (large.peak_megabytes - small.peak_megabytes) / added_count
        yield "Each further photo", f"{seconds:.2f} s, {added_megabytes:.1f} MB"
    selection, slider_step, saving = measure_script(EDITING_SCRIPT, output_directory / "scene.blend").step_durations
    yield (
        "In that file: choosing a photo, a slider step, saving",
        f"{selection:.2f} s, {slider_step * 1000:.0f} ms, {saving:.1f} s",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("batches", "clips", "collections"), help="run one group; docs are unchanged")
    parser.add_argument("--photo-count", type=parse_count, default=750, help="of the larger collection (default: 750)")
    options = parser.parse_args()
    if options.photo_count < MIN_PHOTO_COUNT:
        parser.error(f"--photo-count must be at least {MIN_PHOTO_COUNT}, not {options.photo_count}")
    benchmarks: dict[str, Callable[[Path], Rows]] = {
        "batches": benchmark_batches,
        "clips": benchmark_clips,
        "collections": partial(benchmark_collections, photo_count=options.photo_count),
    }
    rows = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name in [options.only] if options.only else benchmarks:
            for label, result in benchmarks[name](Path(temporary_directory)):
                print(f"| {label} | {result} |", flush=True)
                rows.append({"What": label, "Time, and peak memory": result})
    if not options.only:
        write_table(DOCS_DIRECTORY / "speed.md", "scale", rows)


if __name__ == "__main__":
    main()

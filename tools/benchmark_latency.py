"""Time Deep Sky through the API, the command line and Blender, and rewrite the first table in docs/speed.md."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import deepsky
import numpy as np
import timm
import torch
from deepsky.cli import main
from deepsky.deepsky_blender.bpy_utils.narrowing import require
from deepsky.deepsky_blender.data.properties import get_settings
from deepsky.deepsky_blender.ui.previews import get_summary
from deepsky.model_runtime.inference.model_registry import import_onnxruntime
from deepsky.model_runtime.limits import EDIT_LIMITS
from deepsky.model_runtime.worker.dispatch import submit_call
from deepsky.training.evaluation.report_writer import write_table
from PIL import Image

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"
SAMPLE_PATH = DOCS_DIRECTORY.parent / "tests" / "fixtures" / "sample.jpg"
PLATE_SIZES = {"640×480": (640, 480), "24 megapixels": (6000, 4000)}
BATCH_SIZE = 40
COLD_START_COUNT = 3
CLICK_DELAY_SECONDS = 2
CONTROL_STEP_COUNT = 100
DRAG_STEP_COUNT = 1000
SLIDER_RANGES = EDIT_LIMITS | {
    "sun_azimuth": (-np.pi, np.pi),
    "gloss": (0, 1),
    "eye_height": (0.5, 5),
    "finish_grain": (0, 12),
    "finish_softness": (0, 4),
    "shadow_density": (0, 2),
}
SWITCH_NAMES = ("keep_exposure", "use_shade", "use_geometry", "use_finish")
SKY_SLIDER_NAMES = ("sun_elevation", "sun_intensity", "sun_reveal")
OPERATORS: Any = bpy.ops.deepsky  # type: ignore[attr-defined]
Rows = Iterator[tuple[str, str]]
COLD_START_SCRIPT = """
import json, os, sys, time, bpy
def get_megabytes(process_id, field):
    return int(next(line for line in open(f"/proc/{process_id}/status") if field in line).split()[1]) / 1024
def measure_seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start
initial_megabytes = get_megabytes("self", "VmRSS")
result = {"enable": measure_seconds(lambda: __import__("deepsky").register())}
result["choose"] = measure_seconds(lambda: bpy.ops.deepsky.choose_plate(filepath=sys.argv[1]))
time.sleep(float(sys.argv[2]))
result["estimate"] = measure_seconds(bpy.ops.deepsky.estimate_lighting)
from deepsky.model_runtime.worker.dispatch import submit_call
result["blender"] = get_megabytes("self", "VmHWM") - initial_megabytes
result["worker"] = get_megabytes(submit_call(os.getpid).get_result(), "VmHWM")
print("result:", json.dumps(result))
"""


def measure_median_seconds(
    function: Callable[[], object], run_count: int = 9, prepare: Callable[[], object] = lambda: None
) -> float:
    """Discard one warm-up run. `prepare` precedes each run, and is not timed."""
    durations = []
    for _ in range(run_count + 1):
        prepare()
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations[1:])


def format_milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms"


def write_plate(path: Path, size: tuple[int, int], rng: np.random.Generator) -> Path:
    """Write the sample at `size` (width, height) with new noise, so that no cache holds its pixels."""
    pixels = np.asarray(Image.open(SAMPLE_PATH).resize(size)) + rng.normal(0, 3, (*size[::-1], 1))
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=92)
    return path


def benchmark_inference(directory: Path) -> Rows:
    """Compare with the paper's two DenseNet-161 encoders. Their weights do not affect their speed."""
    onnxruntime = import_onnxruntime()
    # The backbone's features of recent plates are cached, so every timed plate differs from those.
    rng = np.random.default_rng(1)
    plate_paths = [write_plate(directory / f"batch-{index}.jpg", (640, 480), rng) for index in range(BATCH_SIZE)]
    arguments = ["estimate", *map(str, plate_paths), "--out", str(directory / "out")]
    batch_seconds = measure_median_seconds(partial(main, arguments), 1) / BATCH_SIZE
    yield (
        "`deepsky estimate`, each 640×480 plate of a batch, with reading and writing",
        format_milliseconds(batch_seconds),
    )
    plates = iter([deepsky.load_plate(path) for path in plate_paths])
    seconds = measure_median_seconds(lambda: deepsky.estimate_lighting(next(plates)))
    yield "`estimate_lighting` on a decoded 640×480 plate", format_milliseconds(seconds)
    image = torch.rand(1, 3, 240, 320)
    densenet = timm.create_model("densenet161", num_classes=0).eval()
    torch.onnx.export(densenet, (image,), directory / "densenet.onnx", input_names=["image"], verbose=False)
    session = onnxruntime.InferenceSession(directory / "densenet.onnx", providers=["CPUExecutionProvider"])
    baselines: dict[str, Callable[[], object]] = {
        "torch": torch.inference_mode()(lambda: densenet(image)),
        "onnxruntime": lambda: session.run(None, {"image": image.numpy()}),
    }
    for name, run_baseline in baselines.items():
        baseline_seconds = 2 * measure_median_seconds(run_baseline)
        result = (
            f"{format_milliseconds(baseline_seconds)} ({baseline_seconds / batch_seconds:.2f}× a plate of the batch)"
        )
        yield f"Two DenseNet-161 passes at 320×240, in {name}", result


def benchmark_fitting(directory: Path) -> Rows:
    panorama_path = DOCS_DIRECTORY.parent / "tests" / "fixtures" / "panoramas" / "sunrise.exr"
    for model in ("skynet", "lalonde-matthews", "hosek-wilkie"):
        arguments = ["fit", str(panorama_path), "--model", model, "--out", str(directory)]
        seconds = measure_median_seconds(partial(main, arguments), 1)
        yield f"`deepsky fit`, {model}, 1024×512", format_milliseconds(seconds)


def measure_cold_start(plate_path: Path, delay_seconds: float, bytecode_directory: Path) -> dict[str, float]:
    """Run `COLD_START_SCRIPT` in a new process. Like Blender, it caches bytecode whatever the environment says."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(bytecode_directory)}
    command = [sys.executable, "-c", COLD_START_SCRIPT, str(plate_path), str(delay_seconds)]
    output = subprocess.run(command, env=environment, capture_output=True, check=True, text=True).stdout
    return json.loads(output.split("result:")[1].splitlines()[0])


def measure_median_start(plate_path: Path, delay_seconds: float, bytecode_directory: Path) -> dict[str, float]:
    runs = [measure_cold_start(plate_path, delay_seconds, bytecode_directory) for _ in range(COLD_START_COUNT)]
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}


def benchmark_cold_start(directory: Path) -> Rows:
    rng = np.random.default_rng(2)
    bytecode_directory = directory / "bytecode"
    plate_paths = {
        label: write_plate(directory / f"cold-{size[0]}.jpg", size, rng) for label, size in PLATE_SIZES.items()
    }
    first = measure_cold_start(plate_paths["640×480"], 0, bytecode_directory)
    delayed = {
        label: measure_median_start(path, CLICK_DELAY_SECONDS, bytecode_directory)
        for label, path in plate_paths.items()
    }
    enable_seconds = (statistics.mean(run["enable"] for run in delayed.values()), first["enable"])
    yield (
        "Enabling the add-on; the very first time, which compiles it",
        "; ".join(map(format_milliseconds, enable_seconds)),
    )
    for label, run in delayed.items():
        immediate = measure_median_start(plate_paths[label], 0, bytecode_directory)
        yield f"The first Choose Plate, which starts the worker, {label}", format_milliseconds(run["choose"])
        yield (
            f"The first Estimate Lighting, {CLICK_DELAY_SECONDS} s after that; at once, {label}",
            f"{format_milliseconds(run['estimate'])}; {format_milliseconds(immediate['estimate'])}",
        )
        yield (
            f"Peak memory added by then: Blender + worker, {label}",
            f"{run['blender']:.0f} + {run['worker']:.0f} = {run['blender'] + run['worker']:.0f} MB",
        )


def benchmark_set_up(label: str, size: tuple[int, int], directory: Path) -> Rows:
    """Each run has a new scene and a new plate, and a worker whose models are loaded."""
    rng = np.random.default_rng(0)
    plate_path = directory / f"plate-{size[0]}.jpg"

    def start_scene(use_fine_geometry: bool = True) -> None:
        bpy.ops.wm.read_factory_settings()
        get_settings(require(bpy.context.scene)).use_fine_geometry = use_fine_geometry
        write_plate(plate_path, size, rng)

    def estimate_plate() -> None:
        OPERATORS.choose_plate(filepath=str(plate_path))
        OPERATORS.estimate_lighting()
        require(bpy.context.view_layer).update()

    def set_up_plate() -> None:
        estimate_plate()
        OPERATORS.setup_composite()
        require(bpy.context.view_layer).update()

    def time_operator(function: Callable[[], object], prepare: Callable[[], object] = lambda: None) -> str:
        return format_milliseconds(measure_median_seconds(function, 3, prepare))

    match_shadow = partial(OPERATORS.match_shadow, first=(0.3, 0.8), second=(0.3, 0.5), third=(0.6, 0.8))
    match_shade = partial(OPERATORS.match_shade, first=(0.15, 0.7), second=(0.02, 0.66))
    yield f"Choose Plate and Estimate Lighting on a further plate, {label}", time_operator(estimate_plate, start_scene)
    results = [time_operator(set_up_plate, partial(start_scene, is_fine)) for is_fine in (False, True)]
    yield f"The same and Set Up Composite: without Fine Outlines; with them, {label}", "; ".join(results)
    results = [time_operator(match_shadow), time_operator(match_shade)]
    yield f"In that composite: Pick Sun Direction; Pick Sun Contrast, {label}", "; ".join(results)


def measure_control_step(name: str, rng: np.random.Generator) -> float:
    """Change a control, update the scene and redraw the panel's pictures. Return the seconds taken."""
    scene = require(bpy.context.scene)
    settings = get_settings(scene)
    value = rng.uniform(*SLIDER_RANGES[name]) if name in SLIDER_RANGES else not getattr(settings, name)
    start = time.perf_counter()
    setattr(settings, name, value)
    require(bpy.context.view_layer).update()
    get_summary(scene)
    return time.perf_counter() - start


def format_percentiles(durations: list[float]) -> str:
    return "; ".join(f"{seconds * 1000:.1f} ms" for seconds in np.percentile(durations, [50, 95]))


def benchmark_controls() -> Rows:
    """Move each control of the current composite alone."""
    settings: Any = get_settings(require(bpy.context.scene))
    rng = np.random.default_rng(0)
    for name in (*SLIDER_RANGES, *SWITCH_NAMES):
        initial_value = getattr(settings, name)
        durations = [measure_control_step(name, rng) for _ in range(CONTROL_STEP_COUNT)]
        setattr(settings, name, initial_value)
        yield f"{settings.bl_rna.properties[name].name}: median; 95th percentile", format_percentiles(durations)
    durations = [measure_control_step("use_fine_geometry", rng) for _ in range(4)]
    yield (
        "Fine Outlines, which rebuilds the proxy from cached features: off; on",
        "; ".join(map(format_milliseconds, durations[2:])),
    )


def get_resident_megabytes(process_id: int) -> int:
    return int(Path(f"/proc/{process_id}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 2**20


def benchmark_long_drag(directory: Path) -> Rows:
    """Move Sun Elevation while the other sky sliders are off their defaults, so that each step solves all three."""
    rng = np.random.default_rng(0)
    blend_path = directory / "sliders.blend"
    process_ids = (os.getpid(), submit_call(os.getpid).get_result())
    for name in SKY_SLIDER_NAMES:
        measure_control_step(name, rng)
    durations = []
    sizes = []
    for step in range(1, DRAG_STEP_COUNT + 1):
        durations.append(measure_control_step("sun_elevation", rng))
        if step in (100, DRAG_STEP_COUNT):
            bpy.ops.wm.save_as_mainfile(filepath=str(blend_path), copy=True)
            sizes.append(f"{sum(map(get_resident_megabytes, process_ids))} MB, {blend_path.stat().st_size // 1000} kB")
    yield (
        "Sun Elevation with Sun Intensity and Bring Sun Out set: median; 95th percentile",
        format_percentiles(durations),
    )
    yield f"Memory and file size after 100 such steps; after {DRAG_STEP_COUNT:,}", "; ".join(sizes)


def run_benchmarks(directory: Path) -> Rows:
    yield from benchmark_inference(directory)
    yield from benchmark_fitting(directory)
    yield from benchmark_cold_start(directory)
    deepsky.register()
    for label, size in PLATE_SIZES.items():
        yield from benchmark_set_up(label, size, directory)
    yield from benchmark_controls()
    yield from benchmark_long_drag(directory)
    deepsky.unregister()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        rows = [{"What": label, "Time": result} for label, result in run_benchmarks(Path(temporary_directory))]
    write_table(DOCS_DIRECTORY / "speed.md", "speed", rows)

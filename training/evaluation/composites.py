"""The table and figure of docs/compositing.md: composites against the same object rendered in the scene itself."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path

import bpy
import numpy as np
from scipy import ndimage
from tqdm import trange

from ...deepsky_blender.bpy_utils.narrowing import require
from ...deepsky_blender.bpy_utils.stdout_redirect import suppress_stdout
from ...deepsky_blender.builders.composite_setup import apply_estimate
from ...deepsky_blender.builders.object_placement import add_pawn
from ...deepsky_blender.data.properties import get_settings
from ...deepsky_blender.data.scene_state import get_estimate
from ...deepsky_blender.headless.session import open_session
from ...deepsky_blender.plate.camera_conversion import apply_viewpoint
from ...deepsky_blender.workflows.scene_commands import choose_plate, set_up_composite
from ...model_runtime.geometry import equirectangular
from ...model_runtime.imaging.colour import linear_to_srgb, srgb_to_linear
from ...model_runtime.imaging.image_io import read_image, write_image
from ...model_runtime.lighting.backdrop import Backdrop, compute_white_ground_radiance
from ...model_runtime.lighting.environment import Lighting
from ..core.cache import load_or_compute
from .composite_truth import ROW_COUNT, SAMPLE_COUNT, CompositeTruth, render_manual_composite, render_truth
from .context import EvaluationContext
from .report_writer import write_image_grid, write_table

_MIN_PIXEL_CHANGE = 0.04
_FIGURE_QUANTILES = (0, 0.2, 0.4, 0.6, 0.85, 0.95, 1)


class Method(StrEnum):
    TRUE_LIGHT = "true light"
    ESTIMATE = "our estimate"
    MANUAL = "manual set-up"


def apply_true_lighting(scene: bpy.types.Scene, truth: Lighting) -> None:
    """Replace the scene's estimate by one whose sun and backdrop reproduce `truth`."""
    mean_radiance = equirectangular.integrate_radiance(equirectangular.get_upper_hemisphere(truth.sky)) / (2 * np.pi)
    estimate = replace(require(get_estimate(scene)), gain=mean_radiance).with_sun(truth.sun)
    reflectance = truth.sky / compute_white_ground_radiance(estimate.get_hemisphere())
    apply_estimate(scene, replace(estimate, backdrop=Backdrop(np.zeros_like(truth.sky), reflectance)))


def render_composite(scene: bpy.types.Scene, output_path: Path) -> np.ndarray:
    set_up_composite(scene)
    scene.render.filepath = str(output_path)
    with suppress_stdout():
        bpy.ops.render.render(write_still=True)
    return linear_to_srgb(read_image(output_path, scene.render.resolution_x).pixels)


@contextmanager
def open_plate(truth: CompositeTruth) -> Iterator[tuple[bpy.types.Scene, Path]]:
    """Yield a new scene with the plate, and a path for renders. It has the true camera, so that pixels align."""
    with open_session() as scene, tempfile.TemporaryDirectory() as temporary_directory:
        plate_path = Path(temporary_directory) / "plate.png"
        write_image(plate_path, np.round(truth.plate * 255).astype(np.uint8))
        scene.render.engine = "CYCLES"  # type: ignore[assignment]
        scene.cycles.samples = SAMPLE_COUNT  # type: ignore[attr-defined]
        choose_plate(scene, plate_path)
        apply_viewpoint(require(scene.camera), truth.viewpoint)
        get_settings(scene).use_scene_camera = True
        yield scene, plate_path.with_name("composite.png")


def _render_addon_composites(truth: CompositeTruth) -> tuple[np.ndarray, np.ndarray]:
    """Return sRGB composites under the estimated and the true light."""
    with open_plate(truth) as (scene, output_path):
        add_pawn(scene).location = truth.object_position.tolist()
        estimated = render_composite(scene, output_path)
        apply_true_lighting(scene, truth.lighting)
        return estimated, render_composite(scene, output_path)


def compute_composite_error(
    composite: np.ndarray, truth: CompositeTruth, is_included: np.ndarray | bool = False
) -> float:
    """Return the relative RMSE of an sRGB composite in linear light, where the object changes the plate.

    `is_included` marks further (H, W) pixels to count.
    """
    is_changed = ndimage.gaussian_filter(np.abs(truth.image - truth.plate).max(-1), 1) > _MIN_PIXEL_CHANGE
    is_changed |= is_included
    actual = srgb_to_linear(composite)[is_changed]
    expected = srgb_to_linear(truth.image)[is_changed]
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def load_composites(context: EvaluationContext, scene_index: int) -> tuple[CompositeTruth, dict[Method, np.ndarray]]:
    """Return a scene's truth and each method's composite, rendering those that are not cached."""
    truth_path = context.get_truth_path("composites", scene_index, ROW_COUNT, SAMPLE_COUNT, bpy.app.version_string)
    truth = load_or_compute(truth_path, partial(render_truth, context, scene_index))
    manual_path = context.get_truth_path("manual-composites", truth_path)
    manual = load_or_compute(manual_path, partial(render_manual_composite, truth))
    estimate_path = context.get_estimate_path("composites", truth_path)
    estimated, true_light = load_or_compute(estimate_path, partial(_render_addon_composites, truth))
    return truth, {Method.TRUE_LIGHT: true_light, Method.ESTIMATE: estimated, Method.MANUAL: manual}


def write_report(context: EvaluationContext) -> None:
    results = [load_composites(context, index) for index in trange(context.config.scene_count, desc="Composites")]
    errors = {
        method: np.array([compute_composite_error(composites[method], truth) for truth, composites in results])
        for method in Method
    }
    rows = [
        {
            "Light": method,
            "Median": f"{np.median(values):.3f}",
            "Mean": f"{values.mean():.3f}",
            "Worst": f"{values.max():.3f}",
        }
        for method, values in errors.items()
    ]
    write_table(context.docs_directory / "compositing.md", "closed loop", rows)
    ranks = sorted({round(quantile * (len(results) - 1)) for quantile in _FIGURE_QUANTILES})
    image_rows = []
    labels = []
    for scene_index in errors[Method.ESTIMATE].argsort()[ranks]:
        truth, composites = results[scene_index]
        image_rows.append([truth.image, *(composites[method] for method in Method)])
        labels.append("\n".join(f"{errors[method][scene_index]:.2f}" for method in Method))
    write_image_grid(context.docs_directory / "images" / "closed-loop.jpg", image_rows, ["truth", *Method], labels)

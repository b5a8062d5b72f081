"""The table and figure of docs/geometry.md: composites with the proxy and with flat ground, against the truth."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from unittest.mock import patch

import bpy
import numpy as np
from tqdm import trange

from ...deepsky_blender.bpy_utils.compat import get_node_tree
from ...deepsky_blender.bpy_utils.narrowing import require
from ...deepsky_blender.bpy_utils.node_builder import set_socket_value
from ...deepsky_blender.builders.object_placement import add_pawn, find_default_position
from ...deepsky_blender.data.properties import get_settings
from ...deepsky_blender.workflows.scene_commands import place_objects, set_up_composite
from ...model_runtime.estimation import intrinsic_decomposition
from ...model_runtime.geometry.camera import Viewpoint
from ...model_runtime.inference.estimator import DenseMaps
from ...model_runtime.inference.segmentation import SegmentationMasks
from ...model_runtime.reconstruction import scene_geometry
from ..core.cache import load_or_compute
from ..data.cycles_renderer import render_image
from .composite_truth import ROW_COUNT, SAMPLE_COUNT, CompositeTruth, create_scene, render_pair, trace_dense_maps
from .composites import apply_true_lighting, compute_composite_error, open_plate, render_composite
from .context import EvaluationContext
from .report_writer import write_image_grid, write_table
from .scenes import props
from .scenes.layouts import build_car_park, build_square, build_street
from .scenes.mesh_builder import Material, MeshBuilder

_LAYOUTS = (build_square, build_car_park, build_street)
_STEP_SIZE = (0.32, 0.16)
"""Tread and rise, in metres."""
_STEP_COUNT = 3


class Case(StrEnum):
    OPEN = "on open ground"
    OCCLUDED = "behind an occluder"
    WALL = "beside a wall"
    STEPS = "on steps"
    CHROME = "chrome ball in a street"


@dataclass(frozen=True)
class _Render:
    """An (H, W, 3) sRGB image, and the (H, W) booleans of where it shows the object."""

    image: np.ndarray
    is_visible: np.ndarray


@dataclass(frozen=True)
class _Variant:
    """True maps replace the network's depth, normals and masks. True light is a probe at the object, and the sun."""

    title: str
    use_geometry: bool = True
    has_true_maps: bool = False
    has_true_light: bool = False


_VARIANTS = (
    _Variant("Flat ground", use_geometry=False),
    _Variant("With the proxy"),
    _Variant("True maps", has_true_maps=True),
    _Variant("True light", has_true_light=True),
    _Variant("Both", has_true_maps=True, has_true_light=True),
)


@dataclass(frozen=True)
class _Result:
    """One scene's error for each variant, the IoU of its hidden region, and the true image before each variant's."""

    errors: list[float]
    overlap: float
    images: list[np.ndarray]


def _add_chrome_ball(scene: bpy.types.Scene) -> bpy.types.Object:
    bpy.ops.mesh.primitive_uv_sphere_add(radius=0.6, location=(0, 0, 0.6))
    bpy.ops.object.transform_apply()
    bpy.ops.object.shade_smooth()
    material = bpy.data.materials.new("Chrome")
    shader = get_node_tree(material).nodes["Principled BSDF"]
    set_socket_value(shader.inputs["Metallic"], 1)
    set_socket_value(shader.inputs["Roughness"], 0)
    ball = require(bpy.context.object)
    ball.active_material = material
    return ball


def _add_props(mesh: MeshBuilder, case: Case, viewpoint: Viewpoint) -> np.ndarray:
    """Add the case's props, and return the object's position. Their frame has y along the camera's heading."""
    rng = mesh.rng
    position = find_default_position(viewpoint)
    forward = np.array([np.sin(viewpoint.heading), np.cos(viewpoint.heading), 0])
    with mesh.use_local_frame(position[0], position[1], -viewpoint.heading):
        if case == Case.OCCLUDED:
            size = (rng.uniform(0.6, 1.0), 0.4, rng.uniform(0.9, 1.4))
            mesh.add_box((rng.choice((-0.5, 0.5)) * size[0], 0, 0), size, props.sample_painted_surface(rng))
            return position + 1.5 * forward
        if case == Case.WALL:
            mesh.add_box((0, 0.9, 0), (7, 0.4, 3), props.sample_earth_surface(rng, Material.MASONRY))
        if case == Case.STEPS:
            surface = props.sample_earth_surface(rng, Material.PAVING, 0.2, 0.45)
            tread, rise = _STEP_SIZE
            for index in range(_STEP_COUNT):
                mesh.add_box((0, 1.2, index * rise), (3.5, 2.4 - 2 * index * tread, rise), surface)
            return position + 1.2 * forward + (0, 0, _STEP_COUNT * rise)
    return position


def _render_visibility(scene: bpy.types.Scene, truth: CompositeTruth) -> np.ndarray:
    scene.render.film_transparent = True
    scene.render.use_compositing = False
    scene.render.image_settings.file_format = "OPEN_EXR"
    scene.render.image_settings.color_mode = "RGBA"
    scene.cycles.use_denoising = False  # type: ignore[attr-defined]
    scene.cycles.samples = 4  # type: ignore[attr-defined]
    return render_image(scene, *truth.plate.shape[:2])[..., 3] > 0.5


def _render_truth(
    context: EvaluationContext, case: Case, scene_index: int
) -> tuple[CompositeTruth, np.ndarray, DenseMaps]:
    """Return the true images, the (H, W) booleans of where they show the object, and the plate's true maps."""
    rng = context.workspace.create_rng("geometry scene", scene_index)
    layout = build_street if case == Case.CHROME else _LAYOUTS[scene_index % len(_LAYOUTS)]
    generated, viewpoint = create_scene(context, rng, layout, scene_index)
    mesh = MeshBuilder(rng)
    position = _add_props(mesh, case, viewpoint)
    if mesh.parts:
        generated.add_parts(mesh)
    scenery = list(generated.scene.objects)
    truth = render_pair(generated, viewpoint, position, _add_chrome_ball if case == Case.CHROME else add_pawn)
    for member in scenery:
        member.is_holdout = True
    is_visible = _render_visibility(generated.scene, truth)
    (inserted,) = set(generated.scene.objects) - set(scenery)
    bpy.data.objects.remove(inserted)
    return truth, is_visible, trace_dense_maps(generated.scene, truth)


@contextmanager
def _substitute_maps(maps: DenseMaps) -> Iterator[None]:
    """Make the reconstruction and the shade mask use `maps`. This needs them to run in this process."""
    masks = SegmentationMasks(maps.sky, maps.sunlit, maps.ground)
    with (
        patch.object(scene_geometry, "predict_dense_maps", return_value=maps),
        patch.object(intrinsic_decomposition, "predict_masks", return_value=masks),
    ):
        yield


def _render_estimate(truth: CompositeTruth, true_maps: DenseMaps, case: Case, variant: _Variant) -> _Render:
    with open_plate(truth) as (scene, output_path), ExitStack() as stack:
        if variant.has_true_maps:
            stack.enter_context(_substitute_maps(true_maps))
        # The truth is denoised in the same way.
        scene.cycles.denoising_prefilter = "NONE"  # type: ignore[attr-defined]
        scene.cycles.denoising_quality = "FAST"  # type: ignore[attr-defined]
        get_settings(scene).use_geometry = variant.use_geometry
        inserted = _add_chrome_ball(scene) if case == Case.CHROME else add_pawn(scene)
        inserted.location = truth.object_position.tolist()
        set_up_composite(scene)
        if variant.has_true_light:
            apply_true_lighting(scene, truth.lighting)
        if case == Case.STEPS:
            # The object's distance is unknown to the user, who clicks the top step.
            u, v = truth.viewpoint.project_points(truth.object_position)
            place_objects(scene, [inserted], (u, v))
        return _Render(render_composite(scene, output_path), _render_visibility(scene, truth))


def _evaluate_scene(context: EvaluationContext, case: Case, scene_index: int) -> _Result:
    truth_path = context.get_truth_path("geometry-scenes", scene_index, ROW_COUNT, SAMPLE_COUNT, bpy.app.version_string)
    truth, is_visible, true_maps = load_or_compute(truth_path, partial(_render_truth, context, case, scene_index))
    # Substitution explains the errors of each case's first scene.
    variants = _VARIANTS if scene_index < len(Case) else _VARIANTS[:2]
    renders = [
        load_or_compute(
            context.get_estimate_path("geometry", truth_path, variant),
            partial(_render_estimate, truth, true_maps, case, variant),
        )
        for variant in variants
    ]
    # The whole silhouette counts, so that showing a part that should be hidden is an error.
    silhouette = renders[0].is_visible
    errors = [compute_composite_error(render.image, truth, silhouette) for render in renders]
    expected = silhouette & ~is_visible
    actual = silhouette & ~renders[1].is_visible
    overlap = (expected & actual).sum() / max((expected | actual).sum(), 1)
    return _Result(errors, overlap, [truth.image, *(render.image for render in renders)])


def write_report(context: EvaluationContext) -> None:
    results: dict[Case, list[_Result]] = {}
    for scene_index in trange(context.config.scene_count, desc="Geometry"):
        case = list(Case)[scene_index % len(Case)]
        results.setdefault(case, []).append(_evaluate_scene(context, case, scene_index))
    rows = []
    for case, case_results in results.items():
        flat_error, proxy_error = np.mean([result.errors[:2] for result in case_results], 0)
        overlap = np.mean([result.overlap for result in case_results])
        rows.append(
            {
                "Object": case,
                "Scenes": len(case_results),
                "Flat ground": f"{flat_error:.3f}",
                "With the proxy": f"{proxy_error:.3f}",
                "Ratio": f"{proxy_error / flat_error:.2f}",
                "IoU of the hidden region": f"{overlap:.2f}" if case == Case.OCCLUDED else "",
            }
        )
    page_path = context.docs_directory / "geometry.md"
    write_table(page_path, "closed loop", rows)
    titles = [variant.title for variant in _VARIANTS]
    substitution_rows = [
        {"Object": case} | {title: f"{error:.3f}" for title, error in zip(titles, first.errors)}
        for case, (first, *_) in results.items()
    ]
    write_table(page_path, "substitution", substitution_rows)
    figure_path = context.docs_directory / "images" / "geometry-closed-loop.jpg"
    write_image_grid(figure_path, [first.images for first, *_ in results.values()], ["Truth", *titles])

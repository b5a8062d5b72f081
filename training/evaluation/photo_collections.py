"""The table and figure of docs/collections.md: the photos of a site, estimated jointly and one by one."""

import tempfile
from enum import StrEnum
from functools import partial
from itertools import product
from pathlib import Path

import bpy
import numpy as np
from PIL import Image
from tqdm import tqdm

from ...deepsky_blender.bpy_utils.narrowing import require
from ...deepsky_blender.bpy_utils.stdout_redirect import suppress_stdout
from ...deepsky_blender.builders.object_placement import add_pawn
from ...deepsky_blender.headless.collection_command import build_collection
from ...model_runtime.estimation.plate import WORKING_SIZE
from ...model_runtime.imaging.image_io import read_image
from ...model_runtime.inference.feature_store import retain_features
from ...model_runtime.jobs import run_job
from ...model_runtime.multiview import colmap
from ...model_runtime.multiview.photo_collection import Photo, SharingMode, estimate_photos
from ..core.cache import load_or_compute
from .context import EvaluationContext
from .metrics import EstimateScore, format_median, score_estimate, summarize_scores
from .report_writer import write_image_grid, write_table
from .site_files import SiteFiles, prepare_site, read_aligned_model

_SHARING_MODES = {"Alone": SharingMode.NOTHING, "Together": SharingMode.SITE}
_STATUE_SCALE = 2.4
_STATUE_SAMPLE_COUNT = 16
_STATUE_FRAME_COUNT = 12
_STATUE_COLUMN_COUNT = 4


class CameraSource(StrEnum):
    COLMAP = "COLMAP's"
    TRUE_WITH_CLOUD = "True, with a cloud"
    TRUE = "True"


def _score_site(site: SiteFiles, camera_source: CameraSource, sharing_mode: SharingMode) -> list[EstimateScore]:
    if camera_source is CameraSource.TRUE:
        photos = [
            Photo(str(path), partial(partial, read_image, path, WORKING_SIZE), site.photos[int(path.stem)].viewpoint)
            for path in colmap.list_photos(site.photo_directory)
        ]
        point_cloud = np.zeros((0, 3))
    elif camera_source is CameraSource.TRUE_WITH_CLOUD:
        photos, point_cloud = read_aligned_model(site.photo_directory, site.true_model_directory)
    elif site.is_reconstructed:
        photos, point_cloud = read_aligned_model(site.photo_directory, site.model_directory)
    else:
        return []
    warnings: list[str] = []
    estimates = run_job(estimate_photos(photos, point_cloud, sharing_mode, True, warnings))
    for warning in warnings:
        print(f"{camera_source} cameras: {warning}")
    return [
        score_estimate(estimate, site.photos[int(Path(photos[index].name).stem)].lighting)
        for index, estimate in estimates.items()
    ]


def _summarize_sites(site_scores: list[list[EstimateScore]]) -> dict[str, str]:
    exposure_deviations: list[float] = []
    for scores in filter(None, site_scores):
        stops = np.array([score.errors.exposure_stops for score in scores])
        exposure_deviations.extend(np.abs(stops - np.median(stops)))
    return {
        "Photos": ", ".join(str(len(scores)) for scores in site_scores),
        **summarize_scores([score for scores in site_scores for score in scores]),
        "Stops about the site's median": format_median(exposure_deviations, "{:.2f}"),
        "rmse by site": ", ".join(summarize_scores(scores)["rmse"] or "none" for scores in site_scores),
    }


def _render_statue_frames(site: SiteFiles) -> list[np.ndarray]:
    """Run the `collection` command with a statue, and return up to 12 half-size frames of its scene as 8-bit sRGB."""
    with tempfile.TemporaryDirectory() as temporary_directory, suppress_stdout():
        statue_path = Path(temporary_directory) / "statue.blend"
        output_directory = Path(temporary_directory) / "scene"
        bpy.ops.wm.read_factory_settings(use_empty=True)
        add_pawn(require(bpy.context.scene)).scale = (_STATUE_SCALE,) * 3
        bpy.ops.wm.save_as_mainfile(filepath=str(statue_path))
        build_collection(
            site.photo_directory,
            output_directory,
            site.true_model_directory,
            object_path=statue_path,
            sample_count=_STATUE_SAMPLE_COUNT,
        )
        bpy.ops.wm.open_mainfile(filepath=str(output_directory / "scene.blend"))
        scene = require(bpy.context.scene)
        scene.frame_step = max((scene.frame_end - scene.frame_start + 1) // _STATUE_FRAME_COUNT, 1)
        scene.frame_end = min(scene.frame_end, scene.frame_start + scene.frame_step * (_STATUE_FRAME_COUNT - 1))
        scene.render.resolution_percentage = 50
        bpy.ops.render.render(animation=True)
        return [np.asarray(Image.open(path).convert("RGB")) for path in sorted((output_directory / "frames").iterdir())]


def _write_statue_figure(context: EvaluationContext, site: SiteFiles) -> None:
    cache_path = context.get_estimate_path("statue", site.compute_content_key())
    frames = np.array(load_or_compute(cache_path, partial(_render_statue_frames, site))) / 255
    column_count = min(len(frames), _STATUE_COLUMN_COUNT)
    rows = [list(frames[end - column_count : end]) for end in range(column_count, len(frames) + 1, column_count)]
    write_image_grid(context.docs_directory / "images" / "statue.jpg", rows, [""] * column_count)


def write_report(context: EvaluationContext) -> None:
    sites = [prepare_site(context, site_index) for site_index in range(context.config.site_count)]
    rows = []
    with retain_features():
        for camera_source, (method, mode) in tqdm(list(product(CameraSource, _SHARING_MODES.items())), "Methods"):
            site_scores = [
                load_or_compute(
                    context.get_estimate_path("sites", site.compute_content_key(), camera_source, mode),
                    partial(_score_site, site, camera_source, mode),
                )
                for site in sites
            ]
            rows.append({"Cameras": camera_source.value, "Estimated": method} | _summarize_sites(site_scores))
    write_table(context.docs_directory / "collections.md", "sites", rows)
    if context.config.has_figures:
        _write_statue_figure(context, sites[0])

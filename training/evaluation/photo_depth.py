"""The depth table of docs/collections.md: each photo's depth against the points of a reconstruction."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ...model_runtime.errors import ValidationError
from ...model_runtime.estimation.single_image import estimate_lighting
from ...model_runtime.inference.feature_store import retain_features
from ...model_runtime.multiview import colmap
from ...model_runtime.multiview.photo_collection import Photo, read_plate
from ...model_runtime.multiview.pose_verification import compute_log_depths
from ...model_runtime.reconstruction.multiple_views import PosedReconstruction, align_to_points
from ...model_runtime.reconstruction.scene_geometry import Reconstruction, reconstruct_plate
from ..core.cache import compute_cache_key, load_or_compute
from .context import EvaluationContext
from .metrics import format_mean, format_median
from .report_writer import write_table
from .site_files import prepare_site, read_aligned_model, reconstruct_once

_MAX_PHOTO_COUNT = 12
_MIN_POINT_COUNT = 12
_MIN_POINT_HEIGHT_METRES = 0.3
"""Points on the ground are left out, since a known camera alone gives their depth."""
_TARGET_ERROR = 0.05


@dataclass(frozen=True)
class DepthErrors:
    """The (N,) absolute relative errors at one photo's test points, after one scale for each method."""

    single_photo: np.ndarray
    before_alignment: np.ndarray
    after_alignment: np.ndarray


def compute_depth_errors(
    reconstruction: Reconstruction, image_points: np.ndarray, expected_log_depths: np.ndarray
) -> np.ndarray:
    """Return the (N,) absolute relative errors of the depth at (N, 2) image points, after the median scale."""
    log_depth = reconstruction.grid.log_depth
    # The nearest sample, since interpolation would blend the two sides of an outline.
    indices = np.clip(image_points[:, ::-1] * log_depth.shape, 0, np.subtract(log_depth.shape, 1)).astype(int)
    residuals = log_depth[tuple(indices.T)] - expected_log_depths
    return np.abs(np.expm1(residuals - np.median(residuals)))


def _measure_photo(photo: Photo, point_cloud: np.ndarray) -> DepthErrors | None:
    """Test on the cloud's odd points, and align to its even ones. Return None if the photo has too few to test."""
    is_tested = (photo.point_indices % 2 == 1) & (point_cloud[photo.point_indices, 2] > _MIN_POINT_HEIGHT_METRES)
    if is_tested.sum() < _MIN_POINT_COUNT:
        return None
    compute_errors = partial(
        compute_depth_errors,
        image_points=photo.get_undistorted_points()[is_tested],
        expected_log_depths=compute_log_depths(photo.viewpoint, point_cloud[photo.point_indices[is_tested]]),
    )
    plate = read_plate(photo)
    estimate = estimate_lighting(plate)
    single_photo = reconstruct_plate(plate.pixels, estimate, estimate.camera)
    posed = reconstruct_plate(plate.pixels, estimate, photo.viewpoint.camera, is_detailed=False)
    aligned = align_to_points(PosedReconstruction(posed, photo.viewpoint), point_cloud[::2]).reconstruction
    return DepthErrors(compute_errors(single_photo), compute_errors(posed), compute_errors(aligned))


def _measure_photos(photo_directory: Path, model_directory: Path) -> list[DepthErrors]:
    with retain_features():
        photos, point_cloud = read_aligned_model(photo_directory, model_directory)
        subset = photos[:: math.ceil(len(photos) / _MAX_PHOTO_COUNT)]
        return list(filter(None, (_measure_photo(photo, point_cloud) for photo in tqdm(subset, "Depth"))))


def _summarize_errors(label: str, photo_errors: list[DepthErrors]) -> dict[str, object]:
    def format_errors(errors_by_photo: list[np.ndarray]) -> str:
        median = format_median([np.median(errors) for errors in errors_by_photo], "{:.1%}")
        fraction = format_mean([np.mean(errors < _TARGET_ERROR) for errors in errors_by_photo], "{:.0%}")
        return f"{median} ({fraction})"

    return {
        "Photos of": label,
        "Photos": len(photo_errors),
        "Points": sum(len(errors.single_photo) for errors in photo_errors),
        "One photo": format_errors([errors.single_photo for errors in photo_errors]),
        "Collection, before alignment": format_errors([errors.before_alignment for errors in photo_errors]),
        "Collection": format_errors([errors.after_alignment for errors in photo_errors]),
    }


def _load_errors(context: EvaluationContext, photo_directory: Path, model_directory: Path) -> list[DepthErrors]:
    content_key = compute_cache_key(colmap.list_photos(photo_directory), sorted(model_directory.iterdir()))
    path = context.get_estimate_path("depth", content_key, Path(__file__))
    return load_or_compute(path, partial(_measure_photos, photo_directory, model_directory))


def write_report(context: EvaluationContext) -> None:
    rows = []
    if photo_directory := context.building_directory:
        model_directory = context.workspace.get_cache_path(
            "truth/buildings", colmap.list_photos(photo_directory), suffix=""
        )
        reconstruct_once(photo_directory, model_directory)
        if not any(model_directory.iterdir()):
            raise ValidationError("COLMAP found no model of these photos.", photo_directory)
        errors = _load_errors(context, photo_directory, model_directory)
        rows.append(_summarize_errors(f"{photo_directory.name} (real)", errors))
    for site_index in range(context.config.site_count):
        site = prepare_site(context, site_index)
        errors = _load_errors(context, site.photo_directory, site.true_model_directory)
        rows.append(_summarize_errors(f"Rendered square {site_index + 1}", errors))
    write_table(context.docs_directory / "collections.md", "depth", rows)

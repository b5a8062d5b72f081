"""Jobs that align a photo collection and estimate the lighting of each photo.

`models` defaults to `get_default_registry()`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from pathlib import PurePath
from typing import TypeVar

import numpy as np

from ..errors import DeepSkyError, prefix_errors
from ..estimation.lighting_estimate import Estimate
from ..estimation.plate import Plate
from ..estimation.single_image import estimate_lighting
from ..geometry.camera import Camera, Viewpoint
from ..geometry.equirectangular import sample_bilinear
from ..imaging.image_io import DecodedImage
from ..imaging.resampling import downscale_image
from ..inference.estimator import encode_image, predict_dense_maps
from ..inference.model_registry import ModelRegistry, get_default_registry
from ..inference.preprocessing import normalize_exposure
from ..jobs import Job, Step
from ..lens import LensDistortion
from .gravity_alignment import compute_gravity_rotation, compute_ground_alignment
from .joint_refinement import PhotoEvidence, refine_estimates
from .observations import sample_observations
from .pose_verification import compute_log_depths, verify_depths, verify_headings
from .shared_lighting import ViewEstimate, estimate_view, fuse_view_estimates
from .surface_points import SurfacePoints, select_surface_points

T = TypeVar("T")
MAX_PHOTO_COUNT = 2000
_MAX_HORIZON_SAMPLE_COUNT = 30
_SAMPLING_IMAGE_SIZE = 320
_MAX_GROUND_DISTANCE = 15  # In eye heights.
_MIN_GROUND_PROBABILITY = 0.6
_MIN_CONSISTENT_FRACTION = 0.5
"""If fewer of the photos agree with the reconstruction, those that do may do so by chance, and none is trusted."""
_MAX_NAMED_PHOTO_COUNT = 5


class SharingMode(StrEnum):
    """What the photos have in common: the scene, the scene and its lighting, or nothing."""

    SITE = "SITE"
    LIGHT = "LIGHT"
    NOTHING = "NOTHING"


@dataclass(frozen=True)
class Photo:
    """A posed photo.

    Attributes:
        name: Identifies the photo in error messages.
        create_reader: Called in the job's process; returns a picklable function that decodes the photo.
        point_indices: (N,) indices of the cloud points that the photo shows.
        image_points: (N, 2) their (u, v) in the upright, distorted photo.
    """

    name: str
    create_reader: Callable[[], Callable[[], DecodedImage]]
    viewpoint: Viewpoint
    distortion: LensDistortion | None = None
    point_indices: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    image_points: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))

    def get_undistorted_points(self) -> np.ndarray:
        """Return the (N, 2) `image_points` as the pinhole camera of `viewpoint` sees them."""
        if self.distortion is None:
            return self.image_points
        return self.distortion.undistort_points(self.image_points, self.viewpoint.camera, self.viewpoint.aspect)


@dataclass(frozen=True)
class _PhotoAnalysis:
    """`log_depths` is the network's (N,) depth at the photo's `image_points`, in eye heights."""

    view: ViewEstimate
    evidence: PhotoEvidence
    log_depths: np.ndarray


def read_plate(photo: Photo) -> Plate:
    """Return the photo as the pinhole camera of its viewpoint sees it."""
    return Plate.from_image(photo.create_reader()()).remove_distortion(photo.distortion, photo.viewpoint)


def _map_photos(
    description: str, photos: Sequence[Photo], function: Callable[[Photo], T], error_messages: list[str]
) -> Job[dict[int, T]]:
    """Apply a picklable `function` to each photo, and return the results by photo index.

    A photo that fails is skipped, and its error is appended to `error_messages`.
    """
    results = {}
    for index, photo in enumerate(photos):
        try:
            with prefix_errors(photo.name):
                # The photo's own `create_reader` may refer to Blender's data, which cannot be pickled.
                work = partial(function, replace(photo, create_reader=partial(partial, photo.create_reader())))
                results[index] = yield Step(f"{description} {index + 1} of {len(photos)}", work)
        except DeepSkyError as error:
            error_messages.append(str(error))
    if not results:
        raise DeepSkyError(" ".join(["No photo could be used.", *error_messages[:1]]))
    return results


def _estimate_camera(photo: Photo, *, models: ModelRegistry) -> Camera:
    return estimate_lighting(Plate(read_plate(photo).pixels, photo.viewpoint.camera.fov), models=models).camera


def estimate_gravity_rotation(photos: Sequence[Photo], models: ModelRegistry | None = None) -> Job[np.ndarray]:
    """Return the (4, 4) rotation that aligns the cameras with gravity, from the horizons of a subset of the photos."""
    estimate_camera = partial(_estimate_camera, models=models or get_default_registry())
    subset = photos[:: math.ceil(len(photos) / _MAX_HORIZON_SAMPLE_COUNT)]
    cameras = yield from _map_photos("Finding horizon", subset, estimate_camera, [])
    return compute_gravity_rotation([subset[index].viewpoint for index in cameras], list(cameras.values()))


def align_to_ground(
    photos: Sequence[Photo], point_cloud: np.ndarray, eye_height: float, models: ModelRegistry | None = None
) -> Job[tuple[list[Photo], np.ndarray]]:
    """Return the photos and the (P, 3) cloud with z up, the ground at z = 0 and the median camera at `eye_height`."""
    rotation = yield from estimate_gravity_rotation(photos, models)
    viewpoints = [photo.viewpoint for photo in photos]
    matrix = compute_ground_alignment(viewpoints, rotation, point_cloud, eye_height, rescale=True)
    aligned_photos = [replace(photo, viewpoint=photo.viewpoint.apply_transform(matrix)) for photo in photos]
    return aligned_photos, point_cloud @ matrix[:3, :3].T + matrix[:3, 3]


def sample_image_points(values: np.ndarray, image_points: np.ndarray) -> np.ndarray:
    """Interpolate a (rows, columns) map of an image at (N, 2) image points, clamping to its edges."""
    rows, columns = np.clip(image_points[:, ::-1] * values.shape, 0.5, np.subtract(values.shape, 0.501)).T
    return sample_bilinear(values[..., None], rows, columns)[:, 0]


def _locate_surface_points(
    photo: Photo, surface: SurfacePoints, ground_mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N,) indices of the surface points that a photo shows, and their (N, 2) undistorted image points."""
    viewpoint = photo.viewpoint
    _, tracked_indices, track_indices = np.intersect1d(surface.cloud_indices, photo.point_indices, return_indices=True)
    tracked_points = photo.get_undistorted_points()[track_indices]
    ground_indices = np.arange(len(surface.cloud_indices), len(surface.positions))
    distances = np.linalg.norm(surface.positions[ground_indices] - viewpoint.position, axis=1)
    ground_indices = ground_indices[distances < _MAX_GROUND_DISTANCE * viewpoint.eye_height]
    ground_points = viewpoint.project_points(surface.positions[ground_indices])
    is_visible = sample_image_points(ground_mask, ground_points) > _MIN_GROUND_PROBABILITY
    return np.append(tracked_indices, ground_indices[is_visible]), np.vstack(
        [tracked_points, ground_points[is_visible]]
    )


def _estimate_independently(photo: Photo, *, use_metadata: bool, models: ModelRegistry) -> Estimate:
    return estimate_lighting(read_plate(photo), photo.viewpoint.camera, use_metadata, models)


def _analyze_photo(
    photo: Photo, *, surface: SurfacePoints, use_metadata: bool, models: ModelRegistry
) -> _PhotoAnalysis:
    plate = read_plate(photo)
    camera = photo.viewpoint.camera
    view = estimate_view(plate, photo.viewpoint, use_metadata, models)
    downscaled = downscale_image(plate.pixels, _SAMPLING_IMAGE_SIZE)
    maps = predict_dense_maps(encode_image(normalize_exposure(plate.pixels)[0], models), camera)
    observations = sample_observations(downscaled, *_locate_surface_points(photo, surface, maps.ground))
    sunlit_probabilities = sample_image_points(maps.sunlit, observations.image_points)
    evidence = PhotoEvidence(view.estimate, photo.viewpoint.heading, observations, sunlit_probabilities)
    return _PhotoAnalysis(view, evidence, sample_image_points(maps.log_depth, photo.get_undistorted_points()))


def _select_consistent_photos(
    photos: Sequence[Photo], point_cloud: np.ndarray, analyses: dict[int, _PhotoAnalysis], sharing_mode: SharingMode
) -> list[int]:
    """Return the indices of the analyzed photos whose poses can be trusted."""
    residuals = [
        compute_log_depths(photos[index].viewpoint, point_cloud[photos[index].point_indices]) - analysis.log_depths
        for index, analysis in analyses.items()
    ]
    indices = np.array(list(analyses))[verify_depths([photos[index].viewpoint for index in analyses], residuals)]
    if len(indices) and sharing_mode == SharingMode.LIGHT:
        views = [analyses[index].view for index in indices]
        distributions = [view.estimate.sun_distribution.rotate_azimuth(view.viewpoint.heading) for view in views]
        indices = indices[verify_headings(distributions)]
    return indices.tolist() if len(indices) >= _MIN_CONSISTENT_FRACTION * len(analyses) else []


def _describe_inconsistency(rejected_photos: Sequence[Photo], photo_count: int) -> str:
    if len(rejected_photos) == photo_count:
        return (
            "Most photos disagree with their reconstructed cameras, so each is estimated alone. "
            "Check the cameras, the ground and the scale."
        )
    names = [PurePath(photo.name).name for photo in rejected_photos[:_MAX_NAMED_PHOTO_COUNT]]
    if len(rejected_photos) > len(names):
        names.append("...")
    return (
        f"{len(rejected_photos)} of {photo_count} photos disagree with their reconstructed cameras, and are estimated "
        f"alone: {', '.join(names)}"
    )


def estimate_photos(
    photos: Sequence[Photo],
    point_cloud: np.ndarray,
    sharing_mode: SharingMode,
    use_metadata: bool,
    error_messages: list[str],
    models: ModelRegistry | None = None,
    warnings: list[str] | None = None,
) -> Job[dict[int, Estimate]]:
    """Return estimates by photo index, for photos and a (P, 3) cloud in a z-up frame.

    A photo that cannot be used is omitted, and its error is appended to `error_messages`. A photo that disagrees with
    its pose shares nothing, which is reported in `warnings`, by default the same list.
    """
    models = models or get_default_registry()
    warnings = error_messages if warnings is None else warnings
    if sharing_mode == SharingMode.NOTHING:
        estimate_photo = partial(_estimate_independently, use_metadata=use_metadata, models=models)
        return (yield from _map_photos("Estimating", photos, estimate_photo, error_messages))
    viewpoints = [photo.viewpoint for photo in photos]
    tracks = [photo.point_indices for photo in photos]
    surface = yield Step("Finding surfaces", partial(select_surface_points, viewpoints, point_cloud, tracks))
    analyze_photo = partial(_analyze_photo, surface=surface, use_metadata=use_metadata, models=models)
    analyses = yield from _map_photos("Estimating", photos, analyze_photo, error_messages)
    estimates = {index: analysis.view.estimate for index, analysis in analyses.items()}
    indices = _select_consistent_photos(photos, point_cloud, analyses, sharing_mode)
    if rejected_indices := sorted(analyses.keys() - indices):
        warnings.append(_describe_inconsistency([photos[index] for index in rejected_indices], len(analyses)))
    if not indices:
        return estimates
    evidence = [analyses[index].evidence for index in indices]
    if sharing_mode == SharingMode.LIGHT:
        views = [analyses[index].view for index in indices]
        combine_estimates = partial(fuse_view_estimates, views, [photo.observations for photo in evidence])
    else:
        combine_estimates = partial(refine_estimates, evidence, surface)
    shared_estimates = yield Step("Comparing the photos", combine_estimates)
    return estimates | dict(zip(indices, shared_estimates, strict=True))

"""Creating and reading the COLMAP sparse model of a directory of photos."""

import tempfile
import unicodedata
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import DeepSkyError, ValidationError, WorkerError, escape_unprintable, prefix_errors
from ..estimation.plate import WORKING_SIZE
from ..geometry.camera import Camera, Viewpoint, rotate_image_points
from ..geometry.equirectangular import compute_angular_distance
from ..imaging.image_io import ImageHeader, read_header, read_image
from ..imaging.resampling import get_quarter_turns
from ..lens import LensDistortion, fit_lens_distortion
from ..limits import STILL_SUFFIXES
from ..worker.process import WorkerProcess, call_by_name
from .colmap_images import read_feature_image, write_feature_image
from .photo_collection import MAX_PHOTO_COUNT, Photo

if TYPE_CHECKING:
    from .colmap_worker import ImageRecord, ModelRecord

_MODEL_FILE_STEMS = ("cameras", "images", "points3D")
_MODEL_SUBDIRECTORIES = ("", "0", "sparse", "sparse/0")
_BASE_TIMEOUT_SECONDS = 20
_TIMEOUT_BYTES_PER_SECOND = 1e6  # Far below the rate at which a valid model is read.
_MIN_PHOTO_COUNT = 3
_MAX_MAGNITUDE = 1e9
_LOG_ASPECT_TOLERANCE = 0.02
_MIN_FOV = 0.02
_MAX_FOV = 2.6
_MAX_RAY_ERROR = np.radians(1)
_RAY_ERROR_PERCENTILE = 90  # COLMAP's inverse distortion may diverge in the corners of a usable camera.


@dataclass(frozen=True)
class SparseModel:
    """A reconstruction in its own arbitrary frame and scale.

    Attributes:
        photos: The usable photos, named by their paths.
        points: (P, 3) positions.
        colours: (P, 3) 8-bit sRGB.
        error_messages: One line for each photo that was skipped.
    """

    photos: list[Photo]
    points: np.ndarray
    colours: np.ndarray
    error_messages: list[str]


def _run_worker(function_name: str, arguments: tuple[object, ...], timeout_seconds: float | None = None) -> Any:
    """Call a function of `colmap_worker` in a process of its own. Raises `WorkerError` for any failure of it."""
    if find_spec("pycolmap") is None:
        raise DeepSkyError("Collections require pycolmap. Install the `collections` extra.")
    call = partial(call_by_name, f"{__package__}.colmap_worker:{function_name}", *arguments)
    with WorkerProcess(is_quiet=True) as worker:
        try:
            return worker.submit_call(call).get_result(timeout_seconds)
        except Exception as error:  # pycolmap reports damaged input with many exception types.
            raise WorkerError(f"COLMAP's {function_name} failed: {error}") from error


def list_photos(input_directory: Path) -> list[Path]:
    """Return the sorted paths of a directory's image files, omitting hidden ones."""
    if not input_directory.is_dir():
        raise ValidationError("No such directory.", input_directory)
    paths = sorted(
        path
        for path in input_directory.iterdir()
        if path.suffix.lower() in STILL_SUFFIXES and not path.name.startswith(".")
    )
    if len(paths) > MAX_PHOTO_COUNT:
        raise ValidationError(f"{len(paths)} photos exceed the maximum of {MAX_PHOTO_COUNT}.", input_directory)
    return paths


def _write_feature_images(input_directory: Path, image_directory: Path) -> dict[str, str]:
    """Write a decoded copy of each readable photo, and return the photos' names by the copies' names."""
    photo_names = {}
    error_messages = []
    for index, path in enumerate(list_photos(input_directory)):
        try:
            with prefix_errors(path):
                pixels, header = read_feature_image(path)
        except DeepSkyError as error:
            error_messages.append(str(error))
            continue
        # Sequential matching follows the order of the names.
        image_name = f"{index:06d}.jpg"
        write_feature_image(image_directory / image_name, pixels, header)
        photo_names[image_name] = escape_unprintable(path.name)
    if len(photo_names) < _MIN_PHOTO_COUNT:
        message = f"Found {len(photo_names)} readable photos; reconstruction needs {_MIN_PHOTO_COUNT} or more."
        raise ValidationError(" ".join([message, *error_messages[:1]]), input_directory)
    return photo_names


def reconstruct_model(input_directory: Path, output_directory: Path) -> None:
    """Run structure from motion on a directory's photos, and write the model to an existing, empty directory.

    Unreadable photos are left out of the model, and `read_model` reports them.
    """
    with tempfile.TemporaryDirectory() as image_directory:
        photo_names = _write_feature_images(input_directory, Path(image_directory))
        try:
            _run_worker("reconstruct_model", (image_directory, photo_names, str(output_directory)))
        except WorkerError as error:
            raise DeepSkyError("COLMAP failed. Pass an existing model with --colmap.", input_directory) from error
    if not any(output_directory.iterdir()):
        raise ValidationError(
            "The photos overlap too little to be registered. Add intermediate views.", input_directory
        )


def _read_model_record(model_directory: Path) -> "ModelRecord":
    for subdirectory in _MODEL_SUBDIRECTORIES:
        for suffix in (".bin", ".txt"):
            paths = [model_directory / subdirectory / f"{stem}{suffix}" for stem in _MODEL_FILE_STEMS]
            if not all(path.is_file() for path in paths):
                continue
            byte_count = sum(path.stat().st_size for path in paths)
            timeout_seconds = _BASE_TIMEOUT_SECONDS + byte_count / _TIMEOUT_BYTES_PER_SECOND
            try:
                return _run_worker(
                    "read_model", (str(model_directory / subdirectory), suffix == ".txt"), timeout_seconds
                )
            except WorkerError as error:
                raise ValidationError("The COLMAP model is damaged. Export it again.") from error
    raise ValidationError("Found no COLMAP model. Pass the directory that contains cameras, images and points3D.")


def _validate_camera(record: "ImageRecord") -> None:
    arrays = (record["size"], record["grid_tangents"], record["world_from_camera"], record["image_points"])
    is_finite = all((np.abs(array) < _MAX_MAGNITUDE).all() for array in arrays)
    is_principal_point_inside = np.abs(record["principal_point"] - 0.5).max() < 0.5
    if not is_finite or not is_principal_point_inside or record["size"].min() < 1:
        raise ValidationError(f"The {record['camera_model']} camera has invalid parameters. Register the photo again.")


def _get_remaining_quarter_turns(header: ImageHeader, model_size: np.ndarray) -> int:
    """Return the rotation from the image that COLMAP saw, which is either as stored or upright, to the upright one."""
    quarter_turns = get_quarter_turns(header.orientation)
    model_width, model_height = model_size
    width, height = header.size
    upright_aspects = np.array([width / height, header.aspect])
    stored_aspects = 1 / upright_aspects if header.is_transposed else upright_aspects
    for aspects, remaining_turns in ((stored_aspects, quarter_turns), (upright_aspects, 0)):
        if np.abs(np.log(aspects * model_height / model_width)).min() < _LOG_ASPECT_TOLERANCE:
            return remaining_turns
    raise ValidationError(
        f"Image size {width}x{height} differs in aspect ratio from its COLMAP camera's "
        f"{model_width:g}x{model_height:g}. Use the photo that the model was made from."
    )


def _fit_camera(record: "ImageRecord", upright: Viewpoint, quarter_turns: int) -> tuple[Camera, LensDistortion | None]:
    """Approximate a COLMAP camera by a pinhole camera with radial distortion, or raise if that is inaccurate."""
    points = rotate_image_points(record["grid_points"], quarter_turns)
    tangents = rotate_image_points(record["grid_tangents"] + 0.5, quarter_turns) - 0.5
    camera, distortion = fit_lens_distortion(points, tangents, upright.camera.principal_point, upright.aspect)
    if distortion:
        points = distortion.undistort_points(points, camera, upright.aspect)
    expected_rays = np.column_stack([tangents[:, 0], np.ones(len(tangents)), -tangents[:, 1]])
    ray_errors = compute_angular_distance(camera.get_rays(points, upright.aspect), expected_rays)
    if np.percentile(ray_errors, _RAY_ERROR_PERCENTILE) > _MAX_RAY_ERROR:
        raise ValidationError(f"The {record['camera_model']} camera is too distorted. Undistort the photo first.")
    if not _MIN_FOV < camera.fov < _MAX_FOV:
        raise ValidationError(
            f"The {record['camera_model']} camera's field of view of {np.degrees(camera.fov):.0f}° is not between "
            f"{np.degrees(_MIN_FOV):.0f}° and {np.degrees(_MAX_FOV):.0f}°."
        )
    return camera, distortion


def _create_photo(path: Path, record: "ImageRecord") -> Photo:
    header = read_header(path)
    _validate_camera(record)
    quarter_turns = _get_remaining_quarter_turns(header, record["size"])
    width, height = record["size"]
    # COLMAP's cameras look along +z with y down; ours look along -z with y up.
    pose = np.vstack([record["world_from_camera"] * (1, -1, -1, 1), [0, 0, 0, 1]])
    placeholder = Camera(1.0, principal_point=tuple(record["principal_point"]))
    upright = Viewpoint.from_pose(placeholder, width / height, pose).rotate_quarter_turns(quarter_turns)
    camera, distortion = _fit_camera(record, upright, quarter_turns)
    return Photo(
        str(path),
        partial(partial, read_image, path, WORKING_SIZE),
        Viewpoint.from_pose(camera, upright.aspect, upright.pose),
        distortion,
        record["point_indices"],
        rotate_image_points(record["image_points"], quarter_turns),
    )


def _normalize_name(name: str) -> str:
    """Return a form of a relative path that is the same on Windows, macOS and Linux."""
    return unicodedata.normalize("NFC", escape_unprintable(name).replace("\\", "/"))


def read_model(input_directory: Path, model_directory: Path) -> SparseModel:
    """Read a text or binary COLMAP model of the photos in `input_directory`."""
    paths = {_normalize_name(path.name): path for path in list_photos(input_directory)}
    with prefix_errors(model_directory):
        model = _read_model_record(model_directory)
        if not (np.abs(model["points"]) < _MAX_MAGNITUDE).all():
            raise ValidationError("The COLMAP model's points are damaged. Export it again.")
    records = {_normalize_name(name): record for name, record in model["images"].items()}
    unsupported = {_normalize_name(name): camera for name, camera in model["unsupported_cameras"].items()}
    photos = []
    error_messages = []
    for name in sorted({*paths, *records, *unsupported}):
        path = paths.get(name, input_directory / name)
        try:
            with prefix_errors(path):
                if name in unsupported:
                    raise ValidationError(f"Camera model {unsupported[name]} is unsupported. Use a perspective photo.")
                if name not in records:
                    read_feature_image(path)  # Raises the more specific error if the photo is unreadable.
                    raise ValidationError("The photo is not registered in the model. Add photos that overlap it.")
                photos.append(_create_photo(path, records[name]))
        except DeepSkyError as error:
            error_messages.append(str(error))
    return SparseModel(photos, model["points"], model["colours"], error_messages)

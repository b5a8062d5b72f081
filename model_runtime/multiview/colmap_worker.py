"""The only code that calls pycolmap. It has its own process, since a damaged model can crash or hang that library."""

import codecs
import tempfile
from pathlib import Path
from typing import TypedDict

import numpy as np
import pycolmap

_MAX_EXHAUSTIVE_MATCHING_COUNT = 80
_MAX_FEATURE_COUNT = 4096
_SIFT_PEAK_THRESHOLD = 0.002  # Lower than the default, as ground and overcast walls have little contrast.
_GRID_POINTS = np.stack(np.meshgrid(*[np.linspace(0, 1, 17)] * 2), -1).reshape(-1, 2)


class ImageRecord(TypedDict):
    """A registered image. Image points are (u, v) in [0, 1], in the orientation that COLMAP saw."""

    camera_model: str
    size: np.ndarray
    """Width and height, in pixels."""
    principal_point: np.ndarray
    grid_points: np.ndarray
    grid_tangents: np.ndarray
    """The rightward and downward components, at depth 1, of the ray through each of the (G, 2) `grid_points`."""
    world_from_camera: np.ndarray
    """(3, 4), for a camera that looks along +z with y down."""
    point_indices: np.ndarray
    image_points: np.ndarray


class ModelRecord(TypedDict):
    """(P, 3) positions and 8-bit colours, and the registered images by name.

    An image whose camera has no perspective projection is in `unsupported_cameras`, with its camera model.
    """

    points: np.ndarray
    colours: np.ndarray
    images: dict[str, ImageRecord]
    unsupported_cameras: dict[str, str]


def reconstruct_model(image_directory: str, photo_names: dict[str, str], output_directory: str) -> None:
    """Write the largest model that the images give. `photo_names` maps their file names to the names in the model."""
    image_names = list(photo_names)
    with tempfile.TemporaryDirectory() as work_directory:
        database_path = Path(work_directory) / "features.db"
        extraction_options = pycolmap.FeatureExtractionOptions()
        extraction_options.sift.max_num_features = _MAX_FEATURE_COUNT
        extraction_options.sift.peak_threshold = _SIFT_PEAK_THRESHOLD
        pycolmap.extract_features(database_path, image_directory, image_names, extraction_options=extraction_options)
        if len(image_names) <= _MAX_EXHAUSTIVE_MATCHING_COUNT:
            pycolmap.match_exhaustive(database_path)
        else:
            pycolmap.match_sequential(database_path)
        options = pycolmap.IncrementalPipelineOptions(min_model_size=3, random_seed=0)
        models = pycolmap.incremental_mapping(database_path, image_directory, work_directory, options).values()
        if models:
            largest_model = max(models, key=lambda model: model.num_reg_images())
            for image in largest_model.images.values():
                image.name = photo_names[image.name]
            largest_model.write(output_directory)


def _create_image_record(
    image: pycolmap.Image, camera: pycolmap.Camera, index_by_point_id: dict[int, int]
) -> ImageRecord:
    observations = image.get_observation_points2D()
    size = np.array([camera.width, camera.height], np.float64)
    return ImageRecord(
        camera_model=camera.model_name,
        size=size,
        principal_point=np.array([camera.principal_point_x, camera.principal_point_y]) / size,
        grid_points=_GRID_POINTS,
        grid_tangents=np.asarray(camera.cam_from_img(_GRID_POINTS * size)),
        world_from_camera=image.cam_from_world().inverse().matrix(),
        point_indices=np.array([index_by_point_id[observation.point3D_id] for observation in observations], int),
        image_points=np.array([observation.xy for observation in observations]).reshape(-1, 2) / size,
    )


def _replace_unknown_cameras(cameras_path: Path) -> dict[int, str]:
    """Substitute a placeholder for each camera model that COLMAP would reject, and return their names by camera ID."""
    unknown_models = {}
    lines = []
    for line in cameras_path.read_text("utf-8", errors="replace").splitlines():
        if not line.strip() or line.startswith("#"):
            continue
        camera_id, model_name, *_ = line.split()
        if model_name in pycolmap.CameraModelId.__members__:
            lines.append(line)
        else:
            unknown_models[int(camera_id)] = model_name
            lines.append(f"{camera_id} SIMPLE_PINHOLE 1 1 1 0 0")
    cameras_path.write_text("\n".join(lines) + "\n", "utf-8")
    return unknown_models


def _read_text_model(model_directory: Path) -> tuple[pycolmap.Reconstruction, dict[int, str]]:
    """Return a text model, and the names of its unknown camera models by camera ID.

    COLMAP's reader fails on a byte order mark or an unknown camera model, and truncates a name at its first space.
    """
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        for path in model_directory.glob("*.txt"):
            (directory / path.name).write_bytes(path.read_bytes().removeprefix(codecs.BOM_UTF8))
        unknown_models = _replace_unknown_cameras(directory / "cameras.txt")
        model = pycolmap.Reconstruction(directory)
        lines = (directory / "images.txt").read_text("utf-8", errors="backslashreplace").splitlines()
    content = "\n".join(line for line in lines if not line.startswith("#")).strip()
    # Each image has two lines, of which the second may be empty. The first has the ID, eight numbers and the name.
    for line in content.split("\n")[::2]:
        image_id, *_, name = line.split(maxsplit=9)
        model.images[int(image_id)].name = name.strip()
    return model, unknown_models


def read_model(model_directory: str, is_text: bool) -> ModelRecord:
    if is_text:
        model, unknown_models = _read_text_model(Path(model_directory))
    else:
        model = pycolmap.Reconstruction(model_directory)
        unknown_models = {}
    points = dict(model.points3D)
    index_by_point_id = {point_id: index for index, point_id in enumerate(points)}
    record = ModelRecord(
        points=np.array([point.xyz for point in points.values()]).reshape(-1, 3),
        colours=np.array([point.color for point in points.values()]).reshape(-1, 3),
        images={},
        unsupported_cameras={},
    )
    for image in model.images.values():
        if not image.has_pose:
            continue
        camera = model.cameras[image.camera_id]
        if image.camera_id in unknown_models or not camera.is_perspective():
            record["unsupported_cameras"][image.name] = unknown_models.get(image.camera_id, camera.model_name)
        else:
            record["images"][image.name] = _create_image_record(image, camera, index_by_point_id)
    return record

"""The rendered site as a user would have it: JPEG files and COLMAP models."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from ...model_runtime.atomic_write import write_atomically
from ...model_runtime.errors import ValidationError
from ...model_runtime.jobs import run_job
from ...model_runtime.multiview import colmap
from ...model_runtime.multiview.photo_collection import Photo, align_to_ground
from ..core.cache import compute_cache_key
from .colmap_text import write_text_model
from .context import EvaluationContext
from .synthetic_site import EYE_HEIGHT, SitePhoto, get_site_directory, load_site_photos, trace_site_cloud


@dataclass(frozen=True)
class SiteFiles:
    """A site's JPEG files, named by photo index, and two models of them.

    Attributes:
        model_directory: COLMAP's reconstruction. It is empty if that failed.
        true_model_directory: The true cameras, and points traced in the scene.
    """

    photos: list[SitePhoto]
    photo_directory: Path
    model_directory: Path
    true_model_directory: Path

    @property
    def is_reconstructed(self) -> bool:
        return any(self.model_directory.iterdir())

    def compute_content_key(self) -> str:
        directories = (self.photo_directory, self.model_directory, self.true_model_directory)
        return compute_cache_key(sorted(path for directory in directories for path in directory.iterdir()))


def reconstruct_once(photo_directory: Path, model_directory: Path) -> None:
    """Write COLMAP's model of the photos, unless `model_directory` exists. It is left empty if COLMAP finds none."""
    if model_directory.exists():
        return
    with write_atomically(model_directory) as temporary_path:
        temporary_path.mkdir()
        try:
            colmap.reconstruct_model(photo_directory, temporary_path)
        except ValidationError as error:
            print(error)


def prepare_site(context: EvaluationContext, site_index: int) -> SiteFiles:
    """Return a site's files, creating those that are not cached."""
    photos = load_site_photos(context, site_index)
    directory = get_site_directory(context, site_index) / f"{len(photos)}-photos"
    site = SiteFiles(photos, directory / "photos", directory / "sparse", directory / "true")
    photos_by_filename = {f"{index:02}.jpg": photo for index, photo in enumerate(photos)}
    if not site.photo_directory.exists():
        with write_atomically(site.photo_directory) as temporary_path:
            temporary_path.mkdir()
            for filename, photo in photos_by_filename.items():
                Image.fromarray(photo.pixels).save(temporary_path / filename, quality=95)
    if not site.true_model_directory.exists():
        viewpoints = {filename: photo.viewpoint for filename, photo in photos_by_filename.items()}
        cloud = trace_site_cloud(context, site_index, list(viewpoints.values()))
        height, width, _ = photos[0].pixels.shape
        with write_atomically(site.true_model_directory) as temporary_path:
            write_text_model(temporary_path, viewpoints, (width, height), cloud.points, cloud.tracks)
    reconstruct_once(site.photo_directory, site.model_directory)
    return site


def read_aligned_model(photo_directory: Path, model_directory: Path) -> tuple[list[Photo], np.ndarray]:
    """Return the photos and the (P, 3) cloud of a model, levelled and scaled as the `collection` command does."""
    model = colmap.read_model(photo_directory, model_directory)
    return run_job(align_to_ground(model.photos, model.points, EYE_HEIGHT))

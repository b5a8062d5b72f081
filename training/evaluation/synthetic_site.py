"""A rendered town square, photographed from all sides under the validation skies."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import bpy
import numpy as np
from tqdm import trange

from ...model_runtime.geometry import equirectangular
from ...model_runtime.geometry.camera import Camera, Viewpoint
from ...model_runtime.lighting.environment import Lighting
from ..core.cache import load_or_compute
from ..data.camera_simulation import simulate_camera
from .context import EvaluationContext
from .scenes.assets import load_ground_patches, read_environment
from .scenes.generated_scene import GeneratedScene
from .scenes.layouts import build_square

EYE_HEIGHT = 1.6
_SITE_VERSION = 2
"""Increment it when the rendering changes, to invalidate cached sites."""
_ROW_COUNT = 480
_ASPECT = 4 / 3
_SAMPLE_COUNT = 4
_BOUNCE_COUNT = 2
_MIN_CLEARANCE_METRES = 3
_MAX_ATTEMPT_COUNT = 1000
_PROBE_POSITION = np.array([0, 0, 2.5])
_RAYS_PER_PHOTO = 200
_MAX_POINT_DISTANCE_METRES = 80
_POINT_NOISE = 0.003
"""The standard deviation of a cloud point's position along its ray, relative to its distance."""
_OCCLUSION_TOLERANCE = 0.01


@dataclass(frozen=True)
class SitePhoto:
    """`pixels` is 8-bit sRGB. `lighting` is that at the square's centre, in the photo's exposure and camera frame."""

    pixels: np.ndarray
    viewpoint: Viewpoint
    lighting: Lighting


@dataclass(frozen=True)
class SiteCloud:
    """What a correct reconstruction would give: (P, 3) points, and for each photo the indices of those that it sees."""

    points: np.ndarray
    tracks: list[np.ndarray]


def _create_site(context: EvaluationContext, site_index: int) -> GeneratedScene:
    rng = context.workspace.create_rng("site", site_index)
    site = GeneratedScene(rng, build_square, load_ground_patches(context), _SAMPLE_COUNT, _BOUNCE_COUNT)
    # With persistent data, Cycles keeps the first sky when its image is replaced by another of the same name.
    site.scene.render.use_persistent_data = False
    return site


def _sample_viewpoint(rng: np.random.Generator, site: GeneratedScene) -> Viewpoint:
    """Return a viewpoint that faces the centre approximately, with no object close in front or overhead."""
    for _ in range(_MAX_ATTEMPT_COUNT):
        bearing = rng.uniform(-np.pi, np.pi)
        camera = Camera(*np.radians(rng.normal((66, -2, 0), (6, 3, 1.5))))
        position = np.array([0, 0, rng.normal(EYE_HEIGHT, 0.1)])
        position -= rng.uniform(6, 13) * equirectangular.angles_to_direction(bearing, 0.0)
        viewpoint = Viewpoint(camera, _ASPECT, position, bearing + rng.normal(0, 0.15), 0.0)
        rays = [*viewpoint.get_rays([(x, 0.5) for x in (0.15, 0.3, 0.5, 0.7, 0.85)]), np.array([0, 0, 1])]
        if min(site.measure_ray_distance(position, ray) for ray in rays) > _MIN_CLEARANCE_METRES:
            return viewpoint
    raise RuntimeError(f"No unobstructed viewpoint was found in {_MAX_ATTEMPT_COUNT} attempts.")


def get_site_directory(context: EvaluationContext, site_index: int) -> Path:
    """Return the cache directory of a site. The photos in it do not depend on `photo_count`."""
    settings = (_SITE_VERSION, _ROW_COUNT, _SAMPLE_COUNT, _BOUNCE_COUNT, bpy.app.version_string)
    return context.get_truth_path("sites", site_index, settings, suffix="")


def load_site_photos(context: EvaluationContext, site_index: int) -> list[SitePhoto]:
    """Return the photos of a site, rendering those that are not cached."""
    get_site = cache(partial(_create_site, context, site_index))

    def render_photo(photo_index: int) -> SitePhoto:
        site = get_site()
        rng = context.workspace.create_rng("site photo", f"{site_index}-{photo_index}")
        site.set_lighting(read_environment(context, photo_index).with_sun_azimuth(rng.uniform(-np.pi, np.pi)))
        viewpoint = _sample_viewpoint(rng, site)
        encoded, gain = simulate_camera(rng, site.render_view(viewpoint, _ROW_COUNT))
        lighting = site.render_light_probe(_PROBE_POSITION, viewpoint.heading).apply_gain(gain)
        return SitePhoto(np.round(encoded * 255).astype(np.uint8), viewpoint, lighting)

    directory = get_site_directory(context, site_index)
    return [
        load_or_compute(directory / f"{photo_index}.pickle", partial(render_photo, photo_index))
        for photo_index in trange(context.config.photo_count, desc=f"Site {site_index}")
    ]


def _find_visible_points(site: GeneratedScene, viewpoint: Viewpoint, points: np.ndarray) -> np.ndarray:
    indices = np.flatnonzero((np.abs(viewpoint.project_points(points) - 0.5) < 0.5).all(1))
    offsets = points[indices] - viewpoint.position
    hit_distances = np.array([site.measure_ray_distance(viewpoint.position, offset) for offset in offsets])
    return indices[np.abs(hit_distances / np.linalg.norm(offsets, axis=1) - 1) < _OCCLUSION_TOLERANCE]


def trace_site_cloud(context: EvaluationContext, site_index: int, viewpoints: list[Viewpoint]) -> SiteCloud:
    """Return the surface points that random pixels of `viewpoints` show."""
    site = _create_site(context, site_index)
    rng = context.workspace.create_rng("site cloud", site_index)
    exact_points = []
    noisy_points = []
    for viewpoint in viewpoints:
        for ray in viewpoint.get_rays(rng.random((_RAYS_PER_PHOTO, 2))):
            distance = site.measure_ray_distance(viewpoint.position, ray)
            if distance < _MAX_POINT_DISTANCE_METRES:
                offset = ray * distance / np.linalg.norm(ray)
                exact_points.append(viewpoint.position + offset)
                noisy_points.append(viewpoint.position + offset * rng.normal(1, _POINT_NOISE))
    tracks = [_find_visible_points(site, viewpoint, np.array(exact_points)) for viewpoint in viewpoints]
    return SiteCloud(np.array(noisy_points), tracks)

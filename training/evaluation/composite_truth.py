"""The parts of the composite evaluation that use no model: the true image, and the manual baseline."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import bpy
import numpy as np
from mathutils import Vector

from ...deepsky_blender.bpy_utils.narrowing import require
from ...deepsky_blender.builders.object_placement import add_pawn, find_default_position
from ...deepsky_blender.plate.camera_conversion import apply_viewpoint
from ...model_runtime.geometry.camera import Camera, Viewpoint, get_pixel_centres
from ...model_runtime.geometry.equirectangular import angles_to_direction
from ...model_runtime.imaging.colour import LUMA, linear_to_srgb, srgb_to_linear
from ...model_runtime.inference.estimator import DenseMaps
from ...model_runtime.lighting.environment import Lighting
from ...model_runtime.reconstruction.surface_grid import MAX_DEPTH
from ..data.cycles_renderer import add_world_texture, create_empty_scene, render_image
from .context import EvaluationContext
from .scenes.assets import load_ground_patches, read_environment
from .scenes.generated_scene import GeneratedScene
from .scenes.layouts import LAYOUTS, Layout

ROW_COUNT = 192
SAMPLE_COUNT = 12
_ASPECT = 4 / 3
_BOUNCE_COUNT = 4
_EYE_HEIGHT = 1.6
_MAX_ATTEMPT_COUNT = 1000
_MIN_CLEARANCE_METRES = 3.5
_FOOTPRINT_OFFSETS = np.array(list(product((-0.7, 0, 0.7), (-0.7, 0, 0.7), (0,))))
_GROUND_TOLERANCE_METRES = 0.12
_MAX_GROUND_HEIGHT_METRES = 0.6
_MIN_GROUND_NORMAL_Z = 0.9
_TRUE_DEPTH_ERROR = 0.01
_PLATE_MEAN_LUMINANCE = 0.17
_GREY_CARD_ALBEDO = 0.18
_DEFAULT_MATERIAL_ALBEDO = 0.8


@dataclass(frozen=True)
class CompositeTruth:
    """A scene rendered without and with the object. Images are (192, 256, 3) sRGB in [0, 1].

    Attributes:
        lighting: The light at the object, in the plate's exposure and the camera's frame.
    """

    plate: np.ndarray
    image: np.ndarray
    viewpoint: Viewpoint
    object_position: np.ndarray
    lighting: Lighting


def _is_view_clear(generated: GeneratedScene, viewpoint: Viewpoint) -> bool:
    """Return whether nothing is close to the camera, and it sees bare, level ground around the object's position."""
    forward_rays = viewpoint.get_rays([(0.5, 0.5), (0.2, 0.4), (0.8, 0.4)])
    if min(generated.measure_ray_distance(viewpoint.position, ray) for ray in forward_rays) < _MIN_CLEARANCE_METRES:
        return False
    ground_rays = find_default_position(viewpoint) + _FOOTPRINT_OFFSETS - viewpoint.position
    distances = [generated.measure_ray_distance(viewpoint.position, ray) for ray in ground_rays]
    return bool(np.abs(distances - np.linalg.norm(ground_rays, axis=1)).max() < _GROUND_TOLERANCE_METRES)


def _sample_viewpoint(rng: np.random.Generator, generated: GeneratedScene) -> Viewpoint:
    for _ in range(_MAX_ATTEMPT_COUNT):
        camera = Camera(*np.radians([rng.uniform(55, 75), rng.uniform(-14, -4)]))
        position = np.append(rng.uniform(-1, 1, 2) * generated.camera_area, _EYE_HEIGHT)
        viewpoint = Viewpoint(camera, _ASPECT, position, rng.uniform(-np.pi, np.pi), 0.0)
        if _is_view_clear(generated, viewpoint):
            return viewpoint
    raise RuntimeError(f"No view of bare ground was found in {_MAX_ATTEMPT_COUNT} attempts.")


def _encode_8_bit(linear: np.ndarray) -> np.ndarray:
    return np.round(linear_to_srgb(linear) * 255) / 255


def create_scene(
    context: EvaluationContext, rng: np.random.Generator, layout: Layout, scene_index: int
) -> tuple[GeneratedScene, Viewpoint]:
    """Return a lit scene, and a view of it with bare ground at the object's default position."""
    generated = GeneratedScene(rng, layout, load_ground_patches(context), SAMPLE_COUNT, _BOUNCE_COUNT)
    generated.set_lighting(read_environment(context, scene_index).with_sun_azimuth(rng.uniform(-np.pi, np.pi)))
    return generated, _sample_viewpoint(rng, generated)


def render_truth(context: EvaluationContext, scene_index: int) -> CompositeTruth:
    rng = context.workspace.create_rng("composite scene", scene_index)
    generated, viewpoint = create_scene(context, rng, LAYOUTS[scene_index % len(LAYOUTS)], scene_index)
    return render_pair(generated, viewpoint, find_default_position(viewpoint), add_pawn)


def render_pair(
    generated: GeneratedScene,
    viewpoint: Viewpoint,
    object_position: np.ndarray,
    add_object: Callable[[bpy.types.Scene], bpy.types.Object],
) -> CompositeTruth:
    """Render the scene without and with an object, which stays in it."""
    lighting = generated.render_light_probe(object_position + (0, 0, 0.5), viewpoint.heading)
    plate = generated.render_view(viewpoint, ROW_COUNT)
    add_object(generated.scene).location = object_position.tolist()
    image = generated.render_view(viewpoint, ROW_COUNT)
    luminance = plate @ LUMA
    gain = _PLATE_MEAN_LUMINANCE / np.minimum(luminance, np.percentile(luminance, 80)).mean()
    return CompositeTruth(
        _encode_8_bit(plate * gain), _encode_8_bit(image * gain), viewpoint, object_position, lighting.apply_gain(gain)
    )


def trace_dense_maps(scene: bpy.types.Scene, truth: CompositeTruth) -> DenseMaps:
    """Return the maps that a perfect network would predict from the plate. `scene` must not hold the object."""
    viewpoint = truth.viewpoint
    depsgraph = bpy.context.evaluated_depsgraph_get()
    rays = viewpoint.get_rays(get_pixel_centres(*truth.plate.shape[:2]))
    sun = truth.lighting.sun
    sun_direction = Vector(angles_to_direction(sun.azimuth + viewpoint.heading, sun.elevation).tolist())
    positions = viewpoint.position + rays * MAX_DEPTH * viewpoint.eye_height
    normal = np.zeros_like(rays)
    sunlit = np.zeros(rays.shape[:2])
    for index in np.ndindex(rays.shape[:2]):
        is_hit, location, hit_normal, *_ = scene.ray_cast(depsgraph, viewpoint.position.tolist(), rays[index].tolist())
        if is_hit:
            positions[index] = location
            normal[index] = hit_normal
            sunlit[index] = not scene.ray_cast(depsgraph, location + 0.01 * sun_direction, sun_direction)[0]
    normal *= -np.sign((normal * rays).sum(-1, keepdims=True))
    depth = (positions - viewpoint.position) @ viewpoint.camera.get_axes(viewpoint.heading)[1] / viewpoint.eye_height
    is_ground = (normal[..., 2] > _MIN_GROUND_NORMAL_Z) & (positions[..., 2] < _MAX_GROUND_HEIGHT_METRES)
    level_normal = normal @ Camera(1.0).get_axes(viewpoint.heading).T
    maps = (np.log(depth), np.full_like(depth, _TRUE_DEPTH_ERROR), level_normal, ~normal.any(-1), sunlit, is_ground)
    return DenseMaps(*(values.astype(np.float32) for values in maps))


def render_manual_composite(truth: CompositeTruth) -> np.ndarray:
    """Return the sRGB composite of a default Sky Texture and an alpha shadow catcher, exposed for 18% grey ground."""
    scene = create_empty_scene(SAMPLE_COUNT)
    apply_viewpoint(require(scene.camera), truth.viewpoint)
    add_world_texture(scene, bpy.types.ShaderNodeTexSky)
    bpy.ops.mesh.primitive_plane_add(size=400)
    ground = require(bpy.context.object)
    white_luminance = np.median(render_image(scene, 12, 16)[-2:, :, :3] @ LUMA) / _DEFAULT_MATERIAL_ALBEDO
    add_pawn(scene).location = truth.object_position.tolist()
    ground.is_shadow_catcher = True
    scene.render.film_transparent = True
    scene.cycles.use_denoising = True  # type: ignore[attr-defined]
    foreground = render_image(scene, *truth.plate.shape[:2])
    plate = srgb_to_linear(truth.plate)
    exposure = (plate[len(plate) // 2 :] @ LUMA).mean() / _GREY_CARD_ALBEDO / white_luminance
    return linear_to_srgb(foreground[..., :3] * exposure + plate * (1 - foreground[..., 3:]))

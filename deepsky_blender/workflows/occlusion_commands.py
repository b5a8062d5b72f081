"""The user's corrections to the estimated occlusion."""

from bpy.types import Image, Scene

from ...model_runtime.errors import ValidationError
from ...model_runtime.imaging.resampling import resize_image
from ...model_runtime.inference.preprocessing import normalize_exposure
from ..bpy_utils.colour_management import get_image_size
from ..builders import composite_setup, occlusion_matte
from ..builders.composite_inputs import CompositeInputs, read_composite_inputs
from ..data.addon_state import Stage
from ..data.properties import get_settings


def _read_inputs(scene: Scene) -> CompositeInputs:
    settings = get_settings(scene)
    if not (settings.has_composite and settings.use_geometry):
        raise ValidationError("The scene has no proxy. Press Set Up Composite, and turn on Scene Geometry.")
    inputs = read_composite_inputs(scene)
    if inputs.other_views:
        raise ValidationError("The camera moves, so one image cannot be its matte. Use a Foreground sequence.")
    return inputs


def prepare_matte(scene: Scene) -> Image:
    """Return the plate's occlusion matte, which is created and connected to the proxy if necessary."""
    inputs = _read_inputs(scene)
    matte = occlusion_matte.find_matte(inputs.plate)
    if matte is None:
        matte = occlusion_matte.ensure_matte(inputs.plate, normalize_exposure(inputs.detailed_pixels)[0])
        composite_setup.run_stages(scene, Stage.PROXY)
    return matte


def move_region(scene: Scene, image_point: tuple[float, float], is_in_front: bool) -> None:
    """Move the thing at `image_point` in front of every object, or behind every object."""
    inputs = _read_inputs(scene)
    coverage = inputs.reconstruction.select_region(image_point, normalize_exposure(inputs.detailed_pixels)[0])
    matte = prepare_matte(scene)
    width, height = get_image_size(matte)
    occlusion_matte.fill_region(matte, resize_image(coverage[..., None], height, width)[..., 0], is_in_front)

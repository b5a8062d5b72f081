# mypy: disable-error-code="valid-type"
"""The properties of the composite. Each control names the stages that it reruns."""

from collections.abc import Callable
from typing import cast

from bpy.props import BoolProperty, FloatProperty, PointerProperty, StringProperty
from bpy.types import ID, Context, Image, Material, NodeTree, Object, PropertyGroup, Scene

from ..bpy_utils.ownership import is_owned_or_copy
from .addon_state import STATE, Stage
from .light_properties import EstimateProperties

MASK_PLATE_KEY = "deepsky_source"
"""A shade mask's custom property that points to its plate."""
MASK_DIGEST_KEY = "deepsky_digest"
"""A paintable mask's custom property with the digest of its generated pixels."""


def create_stage_callback(stages: Stage) -> Callable[[PropertyGroup, Context], None]:
    """Return an `update` callback that reruns `stages` if the scene has a composite."""

    def update(settings: PropertyGroup, _context: Context) -> None:
        if STATE.update_callbacks and cast(CompositeProperties, settings).has_composite:
            STATE.update_callbacks.run_stages(cast(Scene, settings.id_data), stages)

    return update


def _update_eye_height(group: PropertyGroup, _context: Context) -> None:
    if STATE.update_callbacks:
        cast(CompositeProperties, group).is_eye_height_set = True
        # Objects can be placed before there is a composite.
        if cast(EstimateProperties, group).token:
            STATE.update_callbacks.run_stages(cast(Scene, group.id_data), Stage.SCALE)


def _is_user_still(_group: PropertyGroup, image: Image) -> bool:
    return image.source == "FILE" and not is_owned_or_copy(image)


class CompositeProperties:
    eye_height: FloatProperty(
        name="Eye Height",
        description="The camera's height over the ground",
        default=1.6,
        min=1e-5,
        soft_min=0.01,
        unit="LENGTH",
        options=set(),
        update=_update_eye_height,
    )
    gloss: FloatProperty(
        name="Wet Ground",
        description="How much the ground reflects the object",
        min=0,
        max=1,
        options=set(),
        update=create_stage_callback(Stage.GLOSS),
    )
    use_shade: BoolProperty(
        name="Receive Plate's Shadows",
        description="Keep the sun off whatever stands in the plate's own shadows",
        default=True,
        options=set(),
        update=create_stage_callback(Stage.SHADE_VISIBILITY),
    )
    use_geometry: BoolProperty(
        name="Scene Geometry",
        description="Let the plate's walls, cars and posts hide the object, catch its shadow and reflect in it",
        default=True,
        options=set(),
        update=create_stage_callback(Stage.PROXY_VISIBILITY),
    )
    use_fine_geometry: BoolProperty(
        name="Fine Outlines",
        description="Find the plate's geometry at a higher resolution. Set Up Composite takes about a second longer",
        default=True,
        options=set(),
        update=create_stage_callback(Stage.PROXY),
    )
    reflection_image: PointerProperty(
        name="Reflections",
        description="An HDRI for reflections, matched to the plate's sun, exposure and colour. It does not add light",
        type=Image,
        options=set(),
        poll=_is_user_still,
        update=create_stage_callback(Stage.REFLECTIONS | Stage.PROXY),
    )
    use_finish: BoolProperty(
        name="Match Finish",
        description="Give the object the plate's grain, softness, black level and highlights",
        default=True,
        options=set(),
        update=create_stage_callback(Stage.FINISH),
    )
    matte: PointerProperty(
        name="Foreground",
        description="An image that is white where the plate hides the object",
        type=Image,
        options=set(),
        update=create_stage_callback(Stage.MATTE),
    )
    layers_path: StringProperty(
        name="Layers",
        description="Also write the composite and its layers as one EXR, named from this path and the frame number",
        subtype="FILE_PATH",
        options={"PATH_SUPPORTS_BLEND_RELATIVE"},
        update=create_stage_callback(Stage.LAYERS),
    )

    # Internal properties. docs/formats.md describes them.
    has_composite: BoolProperty()
    is_eye_height_set: BoolProperty()
    applied_eye_height: FloatProperty()
    is_camera_corrected: BoolProperty()
    composite_plate: PointerProperty(type=ID)
    ground_material: PointerProperty(type=Material)
    canopy_material: PointerProperty(type=Material)
    proxy_material: PointerProperty(type=Material)
    occluder_material: PointerProperty(type=Material)
    shade_mask: PointerProperty(type=Image)
    ground: PointerProperty(type=Object)
    canopy: PointerProperty(type=Object)
    proxy: PointerProperty(type=Object)
    occluder: PointerProperty(type=Object)
    compositor: PointerProperty(type=NodeTree)
    own_compositor: PointerProperty(type=NodeTree)

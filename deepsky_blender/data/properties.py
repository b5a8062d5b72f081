# mypy: disable-error-code="valid-type"
"""`scene.deepsky`, composed of one mixin for each feature. Property names are stored in .blend files."""

from bpy.props import IntProperty, PointerProperty, StringProperty
from bpy.types import Collection, PropertyGroup, Scene

from .camera_properties import CameraProperties
from .collection_properties import CollectionProperties, DEEPSKY_PG_photo
from .composite_properties import CompositeProperties
from .light_properties import EstimateProperties, LightProperties
from .output_properties import OutputProperties


class DEEPSKY_PG_settings(
    EstimateProperties,
    LightProperties,
    CameraProperties,
    CompositeProperties,
    OutputProperties,
    CollectionProperties,
    PropertyGroup,
):
    """`changed` belongs to `setting_overrides`, `collection` to `scene_objects`, and `format` to `migration`."""

    format: IntProperty(default=1)
    changed: StringProperty(default="{}")
    collection: PointerProperty(type=Collection)


def get_settings(scene: Scene) -> DEEPSKY_PG_settings:
    return scene.deepsky  # type: ignore[attr-defined]


CLASSES = (DEEPSKY_PG_photo, DEEPSKY_PG_settings)

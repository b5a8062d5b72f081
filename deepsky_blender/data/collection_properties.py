# mypy: disable-error-code="valid-type"
"""The properties of a photo collection."""

from typing import cast

from bpy.props import CollectionProperty, EnumProperty, IntProperty, PointerProperty, StringProperty
from bpy.types import Context, Image, Object, PropertyGroup, Scene

from ...model_runtime.errors import DeepSkyError
from .addon_state import STATE
from .light_properties import EstimateProperties

THUMBNAIL_ROWS = 16
PER_PHOTO_PROPERTIES = ("estimate", "token", "heading", "quarters", "shade_mask", "matte")
"""The scene properties that each photo stores its own value of, besides the sliders."""
NO_PHOTO = -1
"""The value of `shown` when the scene's settings belong to no photo."""


class DEEPSKY_PG_photo(EstimateProperties, PropertyGroup):
    """One photo. `sliders` is JSON, `thumbnail` is base64 RGB bytes, and `verdict` is its label in the list."""

    sliders: StringProperty()
    thumbnail: StringProperty()
    verdict: StringProperty()
    camera: PointerProperty(type=Object)
    shade_mask: PointerProperty(type=Image)
    matte: PointerProperty(type=Image)


def _select_photo(group: PropertyGroup, _context: Context) -> None:
    settings = cast(CollectionProperties, group)
    if STATE.update_callbacks and 0 <= settings.photo < len(settings.photos):
        try:
            STATE.update_callbacks.select_photo(cast(Scene, group.id_data), settings.photo)
            settings.fault = ""
        except DeepSkyError as error:
            settings.fault = str(error)


class CollectionProperties:
    sharing: EnumProperty(
        name="Photos Share",
        description="What the photos have in common",
        items=[
            ("SITE", "One Site", "Each photo has its own light. Their shared ground evens exposure and colour"),
            ("LIGHT", "One Moment", "All were taken under the same sky"),
            ("NOTHING", "Nothing", "Estimate each photo alone"),
        ],
        options=set(),
    )
    photo: IntProperty(
        name="Photo", description="The photo that the scene shows", min=0, update=_select_photo, options=set()
    )

    # Internal properties. `fault` is the last error message, and `source` is set on farm scenes only.
    photos: CollectionProperty(type=DEEPSKY_PG_photo)
    shown: IntProperty(default=NO_PHOTO)
    fault: StringProperty()
    source: PointerProperty(type=Scene)

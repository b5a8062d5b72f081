"""The Photos panel, and the panel that replaces all others in a farm scene."""

from itertools import islice

import bpy
from bpy.types import Context, Scene, UILayout, UIList

from ..bpy_utils.camera_backgrounds import iter_photo_cameras
from ..data.collection_properties import DEEPSKY_PG_photo
from ..data.properties import get_settings
from .panels import SidebarPanel, draw_large_button, draw_warning
from .previews import get_thumbnail_icon


class DEEPSKY_UL_photos(UIList):
    def draw_item(  # type: ignore[override]
        self,
        _context: Context,
        layout: UILayout,
        _data: object,
        photo: DEEPSKY_PG_photo,
        _icon: int,
        _active_data: object,
        _active_property: str,
    ) -> None:
        row = layout.split(factor=0.7)
        row.label(text=photo.name, icon_value=get_thumbnail_icon(photo.thumbnail), translate=False)
        row.label(text=photo.verdict)


def _has_several_photo_cameras(scene: Scene) -> bool:
    # Checking the camera count first avoids iterating over a large scene's objects on every redraw.
    return len(bpy.data.cameras) > 1 and len(list(islice(iter_photo_cameras(scene), 2))) == 2


class DEEPSKY_PT_photos(SidebarPanel):
    bl_label = "Photos"

    @classmethod
    def is_visible(cls, scene: Scene) -> bool:
        return super().is_visible(scene) and (bool(get_settings(scene).photos) or _has_several_photo_cameras(scene))

    def draw_scene(self, layout: UILayout, scene: Scene) -> None:
        settings = get_settings(scene)
        row = layout.row(align=True)
        row.operator("deepsky.estimate_all")
        row.prop(settings, "sharing", text="")
        if settings.photos:
            layout.template_list(DEEPSKY_UL_photos.__name__, "", settings, "photos", settings, "photo", rows=4)
            if settings.fault:
                draw_warning(layout, settings.fault)
            layout.operator("deepsky.render_all", icon="RENDER_ANIMATION")


class DEEPSKY_PT_farm(SidebarPanel):
    bl_label = "Farm Scene"

    @classmethod
    def is_visible(cls, scene: Scene) -> bool:
        return get_settings(scene).source is not None

    def draw_scene(self, layout: UILayout, scene: Scene) -> None:
        source = get_settings(scene).source
        if fault := get_settings(source).fault:
            draw_warning(layout, fault)
        draw_warning(layout, f"Each frame is a photo. This scene is recreated when you save from {source.name}.")
        draw_large_button(layout, "deepsky.leave_farm_scene", "BACK")


CLASSES = (DEEPSKY_UL_photos, DEEPSKY_PT_photos, DEEPSKY_PT_farm)

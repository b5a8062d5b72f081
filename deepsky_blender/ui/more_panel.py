"""The More panel: estimation options, Fit HDRI, and Remove."""

from bpy.types import Scene, UILayout

from ..data.properties import get_settings
from .panels import SidebarPanel


class DEEPSKY_PT_more(SidebarPanel):
    bl_label = "More"
    bl_options = {"DEFAULT_CLOSED"}

    def draw_scene(self, layout: UILayout, scene: Scene) -> None:
        settings = get_settings(scene)
        layout.prop(settings, "use_scene_camera")
        layout.prop(settings, "use_metadata")
        layout.operator("deepsky.fit_hdri", icon="WORLD")
        column = layout.column()
        column.enabled = bool(settings.token)
        column.operator("deepsky.remove_lighting", icon="X")


CLASSES = (DEEPSKY_PT_more,)

"""The Camera panel: the scale, and the tools that correct the estimated camera."""

from bpy.types import Scene, UILayout

from ...model_runtime.errors import DeepSkyError
from .. import lazy
from ..bpy_utils.camera_backgrounds import find_plate, is_moving
from ..data.properties import get_settings
from .panels import EstimatePanel, draw_section, draw_warning


class DEEPSKY_PT_camera(EstimatePanel):
    bl_label = "Camera"

    def draw_scene(self, layout: UILayout, scene: Scene) -> None:
        settings = get_settings(scene)
        if settings.use_scene_camera:
            layout.prop(settings, "use_scene_camera")
            return
        try:
            focal_length = lazy.camera_commands.get_focal_length(scene)
        except DeepSkyError as error:
            draw_warning(layout, str(error))
            return
        if settings.has_camera_motion:
            draw_warning(layout, "The camera moves, so objects will slide until it is solved.")
        if is_moving(find_plate(scene, scene.camera)):
            layout.operator("deepsky.solve_camera", icon="CON_CAMERASOLVER")
        column = layout.column(align=True)
        column.prop(settings, "eye_height")
        row = column.row(align=True)
        row.operator("deepsky.set_known_height")
        row.operator("deepsky.set_scale")
        if body := draw_section(layout, "deepsky_perspective", "Lens and Horizon"):
            column = body.column(align=True)
            column.operator("deepsky.set_focal_length", text=f"Focal Length: {focal_length:.1f} mm")
            column.operator("deepsky.set_horizon")
            column.operator_menu_enum("deepsky.match_vanishing_lines", "axes")


CLASSES = (DEEPSKY_PT_camera,)

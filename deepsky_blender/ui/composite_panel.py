"""The Composite panel."""

from bpy.types import Scene, UILayout

from .. import lazy
from ..data.properties import DEEPSKY_PG_settings, get_settings
from .panels import EstimatePanel, draw_large_button, draw_section, draw_warning


def _draw_ground(layout: UILayout, settings: DEEPSKY_PG_settings) -> None:
    row = layout.row()
    row.prop(settings, "use_shade")
    row.operator("deepsky.paint_shade", text="", icon="BRUSH_DATA")
    layout.prop(settings, "gloss", slider=True)
    layout.operator("deepsky.draw_catcher")
    layout.operator_menu_enum("deepsky.set_role", "role")


def _draw_geometry(layout: UILayout, settings: DEEPSKY_PG_settings) -> None:
    layout.prop(settings, "use_geometry")
    column = layout.column()
    column.enabled = settings.use_geometry
    column.prop(settings, "use_fine_geometry")
    row = column.row(align=True)
    row.operator_enum("deepsky.move_region", "side")
    row.operator("deepsky.paint_occlusion", text="", icon="BRUSH_DATA")
    layout.label(text="HDRI for reflections")
    layout.template_ID(settings, "reflection_image", open="image.open")


class DEEPSKY_PT_composite(EstimatePanel):
    bl_label = "Composite"

    def draw_scene(self, layout: UILayout, scene: Scene) -> None:
        settings = get_settings(scene)
        draw_large_button(layout, "deepsky.setup_composite", "RENDER_STILL")
        if not settings.has_composite:
            return
        if lamps := lazy.other_lamps.get_active_lamps(scene):
            others = f" and {len(lamps) - 1} more" if len(lamps) > 1 else ""
            draw_warning(layout, f"Light from {lamps[0].name!r}{others} is added to the plate's light.")
        row = layout.row(align=True)
        row.operator("deepsky.place_object")
        row.operator("deepsky.add_reference_balls", text="Add Balls")
        if body := draw_section(layout, "deepsky_ground", "Ground"):
            _draw_ground(body, settings)
        if body := draw_section(layout, "deepsky_geometry", "Occlusion and Reflections"):
            _draw_geometry(body, settings)


CLASSES = (DEEPSKY_PT_composite,)

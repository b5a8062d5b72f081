"""The Output panel: the object's finish, the matte, and the files for a compositor."""

from bpy.types import Scene, UILayout

from ..data.output_properties import UNSET
from ..data.properties import DEEPSKY_PG_settings, get_settings
from .panels import EstimatePanel, draw_sliders


def _draw_finish(layout: UILayout, scene: Scene, settings: DEEPSKY_PG_settings) -> None:
    layout.prop(settings, "use_finish")
    # A scene from release 0.1 has no measured values until its compositor is rebuilt.
    if settings.measured_grain != UNSET:
        column = layout.column()
        column.active = settings.use_finish
        draw_sliders(column, scene, ("finish_grain", "finish_softness"))
    draw_sliders(layout, scene, ("shadow_density",))


class DEEPSKY_PT_output(EstimatePanel):
    bl_label = "Output"
    bl_options = {"DEFAULT_CLOSED"}

    def draw_scene(self, layout: UILayout, scene: Scene) -> None:
        settings = get_settings(scene)
        if settings.has_composite:
            _draw_finish(layout, scene, settings)
            layout.label(text="Foreground matte")
            layout.template_ID(settings, "matte", open="image.open")
            layout.label(text="Layers (EXR)")
            layout.prop(settings, "layers_path", text="")
            layout.operator("deepsky.export_camera", icon="EXPORT")
        layout.operator("deepsky.export_hdri", icon="EXPORT")


CLASSES = (DEEPSKY_PT_output,)

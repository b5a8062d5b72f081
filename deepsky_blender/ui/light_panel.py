"""The Light panel: previews of the estimate, and the sliders and tools that correct it."""

from bpy.types import Scene, UILayout

from ...model_runtime.errors import DeepSkyError
from ..data.addon_state import LightingSummary
from ..data.light_properties import MIN_DISPLAYED_SUN_SHARE
from ..data.properties import get_settings
from .panels import EstimatePanel, draw_section, draw_sliders, draw_warning
from .previews import get_summary

_SUNLESS_KIND_LABELS = {"indoor": "an indoor", "night": "a night"}


def _draw_summary(layout: UILayout, summary: LightingSummary) -> None:
    row = layout.split(factor=0.6)
    row.template_icon(summary.sky_icon, scale=5.5)
    row.template_icon(summary.compass_icon, scale=3.8)
    if kind_label := _SUNLESS_KIND_LABELS.get(summary.kind):
        draw_warning(layout, f"This looks like {kind_label} photo, so the light is soft and has no sun.")
    elif summary.sun_share < MIN_DISPLAYED_SUN_SHARE:
        layout.label(text="Little or no direct sun")
    else:
        layout.label(text=f"Sun likely within {summary.uncertainty_deg:.0f}°")
    if summary.has_other_sun:
        layout.operator("deepsky.switch_sun", icon="FILE_REFRESH")


class DEEPSKY_PT_light(EstimatePanel):
    bl_label = "Light"

    def draw_scene(self, layout: UILayout, scene: Scene) -> None:
        try:
            summary = get_summary(scene)
        except DeepSkyError as error:
            draw_warning(layout, str(error))
            return
        _draw_summary(layout, summary)
        if scene.world != get_settings(scene).world:
            draw_warning(layout, "The scene uses your own world, so the sliders change only the sun lamp.")
        draw_sliders(layout, scene, ("sun_azimuth", "sun_elevation", "sun_intensity", "exposure"))
        row = layout.row()
        row.prop(get_settings(scene), "keep_exposure")
        row.prop(get_settings(scene), "show_sun_gizmo", text="", icon="GIZMO")
        column = layout.column(align=True)
        column.operator("deepsky.match_shadow", icon="LIGHT_SUN")
        column.operator("deepsky.match_shade", icon="IMAGE_ALPHA")
        column.operator("deepsky.match_grey_point", icon="EYEDROPPER")
        row = column.split(factor=0.4, align=True)
        row.operator("deepsky.make_overcast")
        row.operator("deepsky.make_shaded")
        if body := draw_section(layout, "deepsky_look", "Look"):
            draw_sliders(body, scene, ("sun_reveal", "warmth", "softness"))


CLASSES = (DEEPSKY_PT_light,)

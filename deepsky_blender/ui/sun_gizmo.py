"""The viewport gizmo at the tip of the active object's shadow."""

from bpy.types import Context, GizmoGroup, Object
from mathutils import Matrix

from .. import lazy
from ..bpy_utils.narrowing import require
from ..data.properties import get_settings

_CASTER_TYPES = ("MESH", "CURVE", "SURFACE", "META", "FONT")
_COLOUR = (1.0, 0.72, 0.1)
_HIGHLIGHT_COLOUR = (1.0, 0.9, 0.5)
_SCALE = 0.16


def find_shadow_caster(context: Context) -> Object | None:
    """Return the active object, if the scene has an estimate and the object casts a shadow into the plate."""
    caster = context.active_object
    if not get_settings(require(context.scene)).token or caster is None or caster.type not in _CASTER_TYPES:
        return None
    return None if caster.is_shadow_catcher or caster.is_holdout else caster


class DEEPSKY_GGT_sun(GizmoGroup):
    bl_idname = "DEEPSKY_GGT_sun"
    bl_label = "Sun Gizmo"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"
    bl_options = {"3D", "PERSISTENT", "SHOW_MODAL_ALL"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        if context.mode != "OBJECT" or not get_settings(require(context.scene)).show_sun_gizmo:
            return False
        caster = find_shadow_caster(context)
        return caster is not None and caster.select_get()

    def setup(self, context: Context) -> None:
        ring = self.gizmos.new("GIZMO_GT_move_3d")
        ring.draw_options = {"ALIGN_VIEW", "FILL_SELECT"}  # type: ignore[attr-defined]
        ring.color[:] = _COLOUR
        ring.color_highlight[:] = _HIGHLIGHT_COLOUR
        ring.scale_basis = _SCALE
        ring.line_width = 3
        ring.target_set_operator("deepsky.drag_sun")

    def draw_prepare(self, context: Context) -> None:
        caster = find_shadow_caster(context)
        tip = lazy.shadow_tip.find_shadow_tip(require(context.scene), caster) if caster else None
        ring = self.gizmos[0]
        ring.hide = tip is None
        if tip is not None:
            ring.matrix_basis = Matrix.Translation(tip[:])


CLASSES = (DEEPSKY_GGT_sun,)

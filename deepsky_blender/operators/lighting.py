# mypy: disable-error-code="valid-type"
"""Operators that estimate, correct and remove the lighting."""

from bpy.props import BoolProperty, EnumProperty, FloatProperty, FloatVectorProperty
from bpy.types import Context, Event, Scene
from bpy_extras.view3d_utils import region_2d_to_origin_3d, region_2d_to_vector_3d
from mathutils import Vector

from .. import lazy
from ..bpy_utils.narrowing import require
from ..data.light_properties import SLIDER_NAMES
from ..data.output_properties import FINISH_SLIDER_NAMES
from ..data.properties import get_settings
from ..ui.overlay import Point, Segment
from ..ui.sun_gizmo import find_shadow_caster
from .base import ModalJobOperator, OperatorJob, OperatorResult, SceneOperator
from .point_picking import PointPickingOperator


class DEEPSKY_OT_estimate_lighting(ModalJobOperator):
    """Light the scene as the plate is lit, with a sky and a sun lamp"""

    bl_idname = "deepsky.estimate_lighting"
    bl_label = "Estimate Lighting"

    def create_job(self, scene: Scene) -> OperatorJob:
        return lazy.estimation_jobs.estimate_lighting_job(scene)


class DEEPSKY_OT_remove_lighting(SceneOperator):
    """Remove what Deep Sky added, and restore your own world, camera, lamps and settings"""

    bl_idname = "deepsky.remove_lighting"
    bl_label = "Remove"
    bl_options = {"UNDO"}

    def run(self, context: Context, scene: Scene) -> None:
        lazy.scene_commands.remove_all(scene)


class DEEPSKY_OT_reset_slider(SceneOperator):
    """Reset the slider to the estimate's value"""

    bl_idname = "deepsky.reset_slider"
    bl_label = "Reset Slider"
    bl_options = {"UNDO", "INTERNAL"}

    slider: EnumProperty(items=[(name, name, "") for name in (*SLIDER_NAMES, *FINISH_SLIDER_NAMES)])

    def run(self, context: Context, scene: Scene) -> None:
        lazy.scene_commands.reset_slider(scene, self.slider)


class DEEPSKY_OT_switch_sun(SceneOperator):
    """Move the sun to the other direction that the plate allows"""

    bl_idname = "deepsky.switch_sun"
    bl_label = "Try the Other Direction"
    bl_options = {"UNDO"}

    def run(self, context: Context, scene: Scene) -> None:
        lazy.scene_commands.switch_sun(scene)


class DEEPSKY_OT_match_shadow(PointPickingOperator):
    """Fix the sun's direction: click an upright object's foot, its top, and the tip of its shadow"""

    bl_idname = "deepsky.match_shadow"
    bl_label = "Pick Sun Direction"
    bl_options = {"UNDO"}
    prompts = ("Click an upright object's foot", "Click its top", "Click the tip of its shadow")

    def get_segments(self, region_points: list[Point]) -> list[Segment]:
        return super().get_segments([*region_points, region_points[0]])

    def describe_result(self, scene: Scene, image_points: list[Point]) -> str:
        return lazy.scene_commands.describe_shadow(scene, image_points)

    def run(self, context: Context, scene: Scene) -> None:
        lazy.scene_commands.match_shadow(scene, self.get_image_points())


class DEEPSKY_OT_match_shade(PointPickingOperator):
    """Fix the shadows' depth and colour: click the same ground in sun, then in shade"""

    bl_idname = "deepsky.match_shade"
    bl_label = "Pick Sun Contrast"
    bl_options = {"UNDO"}
    prompts = ("Click sunlit ground", "Click the same ground in shade")

    def run(self, context: Context, scene: Scene) -> None:
        lazy.scene_commands.match_shade(scene, self.get_image_points())


class DEEPSKY_OT_match_grey_point(PointPickingOperator):
    """Fix the light's exposure and tint: click level, neutral grey ground in the open"""

    bl_idname = "deepsky.match_grey_point"
    bl_label = "Pick Grey Point"
    prompts = ("Click level, neutral grey ground in the open",)

    albedo: FloatProperty(
        name="Reflectance",
        description="Asphalt is about 0.1, a grey card 0.18, concrete 0.35 and snow 0.85",
        default=0.18,
        min=0.01,
        max=1,
        subtype="FACTOR",
    )
    is_tint_only: BoolProperty(name="Tint Only", description="Keep the exposure")

    def run(self, context: Context, scene: Scene) -> None:
        albedo = None if self.is_tint_only else self.albedo
        lazy.light_commands.match_grey_point(scene, self.get_image_points()[0], albedo)


class DEEPSKY_OT_make_overcast(SceneOperator):
    """Replace the sun and sky with even cloud, and keep the light on the ground"""

    bl_idname = "deepsky.make_overcast"
    bl_label = "Overcast"
    bl_options = {"UNDO"}

    def run(self, context: Context, scene: Scene) -> None:
        lazy.light_commands.make_overcast(scene)


class DEEPSKY_OT_make_shaded(SceneOperator):
    """Block the sun and keep the sky, for an object that stands in the shade of something outside the frame"""

    bl_idname = "deepsky.make_shaded"
    bl_label = "Object in Shade"
    bl_options = {"UNDO"}

    def run(self, context: Context, scene: Scene) -> None:
        lazy.light_commands.make_shaded(scene)


class DEEPSKY_OT_drag_sun(SceneOperator):
    """Drag the tip of the object's shadow to move the sun"""

    bl_idname = "deepsky.drag_sun"
    bl_label = "Drag Sun"
    bl_options = {"UNDO", "INTERNAL"}

    tip: FloatVectorProperty(description="The world position of the shadow's tip", options={"SKIP_SAVE"})

    @classmethod
    def poll(cls, context: Context) -> bool:
        return find_shadow_caster(context) is not None

    def run(self, context: Context, scene: Scene) -> None:
        lazy.shadow_tip.move_shadow_tip(scene, require(context.active_object), Vector(self.tip))

    def invoke(self, context: Context, event: Event) -> OperatorResult:
        scene = require(context.scene)
        tip = lazy.shadow_tip.find_shadow_tip(scene, require(context.active_object))
        if tip is None or context.region_data is None:
            return self.execute(context)
        self.tip = tip
        self._initial_direction = get_settings(scene).sun_azimuth, get_settings(scene).sun_elevation
        require(context.window_manager).modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> OperatorResult:
        if event.type in ("ESC", "RIGHTMOUSE"):
            lazy.shadow_tip.set_sun_direction(require(context.scene), *self._initial_direction)
            return {"CANCELLED"}
        if event.type == "LEFTMOUSE" and event.value == "RELEASE":
            return {"FINISHED"}
        if event.type == "MOUSEMOVE":
            self._follow_cursor(context, event)
        return {"RUNNING_MODAL"}

    def _follow_cursor(self, context: Context, event: Event) -> None:
        """Move the tip to the ground under the cursor. Above the horizon it stays where it is."""
        cursor = (require(context.region), require(context.region_data), (event.mouse_region_x, event.mouse_region_y))
        origin = region_2d_to_origin_3d(*cursor)
        ray = region_2d_to_vector_3d(*cursor)
        height = self.tip[2] - origin.z
        if height * ray.z > 0:
            self.tip = origin + ray * (height / ray.z)
            self.execute(context)
            require(context.area).tag_redraw()


CLASSES = (
    DEEPSKY_OT_estimate_lighting,
    DEEPSKY_OT_remove_lighting,
    DEEPSKY_OT_reset_slider,
    DEEPSKY_OT_switch_sun,
    DEEPSKY_OT_match_shadow,
    DEEPSKY_OT_match_shade,
    DEEPSKY_OT_match_grey_point,
    DEEPSKY_OT_make_overcast,
    DEEPSKY_OT_make_shaded,
    DEEPSKY_OT_drag_sun,
)

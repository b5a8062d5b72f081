# mypy: disable-error-code="valid-type"
"""Operators that correct the estimated camera."""

import bpy
from bpy.props import EnumProperty, FloatProperty, FloatVectorProperty
from bpy.types import Context, Event, Operator, Scene

from .. import lazy
from ..bpy_utils.narrowing import require
from ..ui.overlay import Point, Segment
from .base import ModalJobOperator, OperatorJob, OperatorResult, SceneOperator
from .point_picking import PointPickingOperator

_HORIZON_EXTENSION_FACTOR = 99
_INITIAL_HORIZON_LENGTH_PIXELS = 100
_AXIS_DESCRIPTIONS = {"X": "across the street (X)", "Y": "along the street (Y)", "Z": "that is vertical (Z)"}


def _draw_focused_field(operator: Operator, property_name: str) -> None:
    layout = require(operator.layout)
    layout.activate_init = True
    layout.prop(operator, property_name)


class DEEPSKY_OT_set_horizon(PointPickingOperator):
    """Correct the camera's tilt: drag along the true horizon"""

    bl_idname = "deepsky.set_horizon"
    bl_label = "Horizon"
    bl_options = {"UNDO"}
    prompts = ("Drag along the horizon", "Release on the horizon")

    def get_segments(self, region_points: list[Point]) -> list[Segment]:
        """Extend the line through the points across the viewport. It is horizontal before the first click."""
        x, y = region_points[0]
        end_x, end_y = region_points[-1] if len(region_points) > 1 else (x + _INITIAL_HORIZON_LENGTH_PIXELS, y)
        offset_x = _HORIZON_EXTENSION_FACTOR * (end_x - x)
        offset_y = _HORIZON_EXTENSION_FACTOR * (end_y - y)
        return [((x - offset_x, y - offset_y), (x + offset_x, y + offset_y))]

    def run(self, context: Context, scene: Scene) -> None:
        lazy.scene_commands.set_horizon(scene, self.get_image_points())


class _MeasurementOperator(PointPickingOperator):
    """Picks two points, and then asks for their distance, `value_property`, in a dialog."""

    value_property = ""
    _is_picking = False

    def invoke(self, context: Context, event: Event) -> OperatorResult:
        if self.properties.is_property_set("second"):
            return require(context.window_manager).invoke_props_dialog(self)
        self._is_picking = True
        return super().invoke(context, event)

    def execute(self, context: Context) -> OperatorResult:
        if not self._is_picking or not self.properties.is_property_set("second"):
            return super().execute(context)
        # A running modal operator cannot open its own dialog, so a second instance does.
        _, operator_name = self.bl_idname.split("_OT_")
        getattr(bpy.ops.deepsky, operator_name)("INVOKE_DEFAULT", True, first=self.first, second=self.second)  # type: ignore[attr-defined]
        return {"CANCELLED"}

    def draw(self, context: Context) -> None:
        _draw_focused_field(self, self.value_property)


class DEEPSKY_OT_set_scale(_MeasurementOperator):
    """Set the scene's scale: click both ends of a known length on the ground, then type that length"""

    bl_idname = "deepsky.set_scale"
    bl_label = "Known Length"
    prompts = ("Click one end of a known length on the ground", "Click its other end")
    value_property = "length"

    length: FloatProperty(name="Length", description="Between the two points", default=1, min=0.001, unit="LENGTH")

    def run(self, context: Context, scene: Scene) -> None:
        self.report_warnings(lazy.scene_commands.set_scale(scene, self.get_image_points(), self.length))


class DEEPSKY_OT_set_known_height(_MeasurementOperator):
    """Set the scene's scale: click the foot and the top of a person, door or post, then type its height"""

    bl_idname = "deepsky.set_known_height"
    bl_label = "Known Height"
    prompts = ("Click the foot of something of known height", "Click its top")
    value_property = "height"

    height: FloatProperty(name="Height", description="From the foot to the top", default=1.75, min=0.001, unit="LENGTH")

    def run(self, context: Context, scene: Scene) -> None:
        self.report_warnings(lazy.camera_commands.set_known_height(scene, self.get_image_points(), self.height))


class DEEPSKY_OT_set_focal_length(SceneOperator):
    """Change the lens, and keep the horizon where it is in the plate"""

    bl_idname = "deepsky.set_focal_length"
    bl_label = "Focal Length"

    focal_length: FloatProperty(
        name="Focal Length", description="For a 36 mm wide sensor", default=35, min=4, max=2000, unit="CAMERA"
    )

    @classmethod
    def poll(cls, context: Context) -> bool:
        return PointPickingOperator.poll(context)

    def invoke(self, context: Context, event: Event) -> OperatorResult:
        self.focal_length = lazy.camera_commands.get_focal_length(require(context.scene))
        return require(context.window_manager).invoke_props_dialog(self)

    def draw(self, context: Context) -> None:
        _draw_focused_field(self, "focal_length")

    def run(self, context: Context, scene: Scene) -> None:
        lazy.camera_commands.set_focal_length(scene, self.focal_length)


class DEEPSKY_OT_match_vanishing_lines(PointPickingOperator):
    """Set the focal length, tilt and world axes: drag along two parallel edges in each of two directions"""

    bl_idname = "deepsky.match_vanishing_lines"
    bl_label = "Vanishing Lines"
    bl_options = {"UNDO"}

    axes: EnumProperty(
        name="Axes",
        items=[
            ("YX", "Two Level Directions", "Edges along the street (Y), then edges across it (X)"),
            ("YZ", "Level and Vertical", "Edges along the street (Y), then vertical edges (Z)"),
        ],
    )
    lines: FloatVectorProperty(
        description="U and V of the eight end points, in the order of `axes`", size=16, options={"HIDDEN", "SKIP_SAVE"}
    )

    def invoke(self, context: Context, event: Event) -> OperatorResult:
        self.prompts = tuple(
            prompt
            for axis in self.axes
            for ordinal in ("an", "another")
            for prompt in (f"Drag along {ordinal} edge {_AXIS_DESCRIPTIONS[axis]}", "Release on the same edge")
        )
        return super().invoke(context, event)

    def get_segments(self, region_points: list[Point]) -> list[Segment]:
        return list(zip(region_points[::2], region_points[1::2]))

    def get_image_points(self) -> list[Point]:
        return getattr(self, "_picked_points", None) or list(zip(self.lines[:][::2], self.lines[:][1::2]))

    def run(self, context: Context, scene: Scene) -> None:
        self.report_warnings(lazy.camera_commands.match_vanishing_lines(scene, self.get_image_points(), self.axes))


class DEEPSKY_OT_solve_camera(ModalJobOperator):
    """Track the plate with Blender's tracker, and add a camera that follows it, so that objects do not slide"""

    bl_idname = "deepsky.solve_camera"
    bl_label = "Solve Camera Motion"

    def create_job(self, scene: Scene) -> OperatorJob:
        return lazy.camera_solving.solve_camera_job(scene)


CLASSES = (
    DEEPSKY_OT_solve_camera,
    DEEPSKY_OT_set_horizon,
    DEEPSKY_OT_set_scale,
    DEEPSKY_OT_set_known_height,
    DEEPSKY_OT_set_focal_length,
    DEEPSKY_OT_match_vanishing_lines,
)

# mypy: disable-error-code="valid-type"
"""The base class of the operators that take clicks on the plate."""

import math
from itertools import pairwise

import bpy
from bpy.props import FloatVectorProperty
from bpy.types import Context, Event, RegionView3D, Scene, SpaceView3D

from ...model_runtime.errors import ValidationError
from ..bpy_utils.narrowing import require
from ..data.properties import get_settings
from ..ui.overlay import CameraFrame, Point, Segment, draw_overlay
from .base import OperatorResult, SceneOperator, enter_camera_view

_POINT_PROPERTIES = ("first", "second", "third")
_NAVIGATION_EVENT_PREFIXES = ("WHEEL", "TRACKPAD", "MIDDLEMOUSE")
_DRAG_THRESHOLD_PIXELS = 12


def _is_on_plate(image_point: Point) -> bool:
    return all(0 <= coordinate <= 1 for coordinate in image_point)


class PointPickingOperator(SceneOperator):
    """Collects one point for each of `prompts`, by clicks or by dragging between them, and then calls `run`.

    A script passes the points as `first`, `second` and `third`: (u, v) in [0, 1] from the plate's top left.
    """

    first: FloatVectorProperty(size=2, options={"HIDDEN", "SKIP_SAVE"})
    second: FloatVectorProperty(size=2, options={"HIDDEN", "SKIP_SAVE"})
    third: FloatVectorProperty(size=2, options={"HIDDEN", "SKIP_SAVE"})

    prompts: tuple[str, ...] = ()

    @classmethod
    def poll(cls, context: Context) -> bool:
        scene = require(context.scene)
        return bool(get_settings(scene).token and scene.camera)

    def get_image_points(self) -> list[Point]:
        vectors = (self.first, self.second, self.third)
        image_points = [(u, v) for u, v in vectors[: len(self.prompts)]]
        for name, (u, v) in zip(_POINT_PROPERTIES, image_points):
            if not _is_on_plate((u, v)):
                raise ValidationError(
                    f"{name}=({u:g}, {v:g}) is off the plate. U and V run from 0 to 1, from its top left."
                )
        return image_points

    def describe_result(self, scene: Scene, image_points: list[Point]) -> str:
        """Return a preview of the result for the last prompt, where the last of `image_points` is the cursor."""
        return ""

    def get_segments(self, region_points: list[Point]) -> list[Segment]:
        """Return the lines to draw for the points so far, the last of which is the cursor."""
        return list(pairwise(region_points))

    def invoke(self, context: Context, event: Event) -> OperatorResult:
        if not context.area or context.area.type != "VIEW_3D":
            return self.execute(context)
        enter_camera_view(context)
        self._region = next(region for region in context.area.regions if region.type == "WINDOW")
        self._picked_points: list[Point] = []
        self._update_cursor(event)
        self._hint = self.prompts[0]
        self._draw_handler = SpaceView3D.draw_handler_add(self._draw_overlay, (), "WINDOW", "POST_PIXEL")
        require(context.window).cursor_modal_set("CROSSHAIR")
        require(context.window_manager).modal_handler_add(self)
        context.area.tag_redraw()
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> OperatorResult:
        if event.type in ("ESC", "RIGHTMOUSE") or not self._is_camera_view():
            self.cancel(context)
            return {"CANCELLED"}
        if event.type.startswith(_NAVIGATION_EVENT_PREFIXES):
            return {"PASS_THROUGH"}
        scene = require(context.scene)
        frame = CameraFrame.from_region(scene, self._region)
        self._update_cursor(event)
        image_point = frame.to_image_point(*self._cursor)
        if _is_on_plate(image_point) and self._is_pick_event(event, frame):
            self._picked_points.append(image_point)
        if len(self._picked_points) == len(self.prompts):
            self.cancel(context)
            for name, picked_point in zip(_POINT_PROPERTIES, self._picked_points):
                setattr(self, name, picked_point)
            return self.execute(context)
        self._hint = self.prompts[len(self._picked_points)]
        if not _is_on_plate(image_point):
            self._hint += "  (this point is off the plate)"
        elif len(self._picked_points) == len(self.prompts) - 1:
            self._hint += self.describe_result(scene, [*self._picked_points, image_point])
        self._region.tag_redraw()
        return {"RUNNING_MODAL"}

    def cancel(self, context: Context) -> None:
        SpaceView3D.draw_handler_remove(self._draw_handler, "WINDOW")
        require(context.window).cursor_modal_restore()
        if context.area:
            context.area.tag_redraw()

    def _update_cursor(self, event: Event) -> None:
        self._cursor = (event.mouse_x - self._region.x, event.mouse_y - self._region.y)

    def _is_camera_view(self) -> bool:
        view = self._region.data
        return isinstance(view, RegionView3D) and view.view_perspective == "CAMERA"

    def _is_pick_event(self, event: Event, frame: CameraFrame) -> bool:
        """Return whether the event is a left click, or the release that ends a drag from the previous point."""
        if event.type != "LEFTMOUSE":
            return False
        if event.value == "RELEASE" and self._picked_points:
            return math.dist(frame.to_region_point(self._picked_points[-1]), self._cursor) > _DRAG_THRESHOLD_PIXELS
        return event.value == "PRESS"

    def _draw_overlay(self) -> None:
        if bpy.context.region == self._region and self._is_camera_view():
            frame = CameraFrame.from_region(require(bpy.context.scene), self._region)
            region_points = [*map(frame.to_region_point, self._picked_points), self._cursor]
            draw_overlay(region_points, self.get_segments(region_points), self._hint)

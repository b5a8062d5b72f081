"""The camera's frame in a viewport, and the overlay that the point-picking operators draw on it."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self, cast

import blf
import gpu
from bpy.types import Camera, Region, Scene
from bpy_extras.view3d_utils import location_3d_to_region_2d
from gpu_extras.batch import batch_for_shader

from ..bpy_utils.narrowing import require

Point = tuple[float, float]
Segment = tuple[Point, Point]

_OUTLINE_COLOUR = (0.0, 0.0, 0.0, 0.7)
_LINE_COLOUR = (1.0, 0.72, 0.1, 1.0)
_MARKER_RADIUS_PIXELS = 6
_MARKER_SEGMENT_COUNT = 12
_FONT_ID = 0


class CameraFrame(NamedTuple):
    """The camera's frame in region pixels, whose origin is at the bottom left."""

    left: float
    top: float
    width: float
    height: float

    @classmethod
    def from_region(cls, scene: Scene, region: Region) -> Self:
        """Measure the frame in a 3D viewport region that looks through the scene's camera."""
        camera_object = require(scene.camera)
        corners = [
            require(location_3d_to_region_2d(region, require(region.data), camera_object.matrix_world @ corner))
            for corner in cast(Camera, camera_object.data).view_frame(scene=scene)
        ]
        x_values = [corner.x for corner in corners]
        y_values = [corner.y for corner in corners]
        return cls(min(x_values), max(y_values), max(x_values) - min(x_values), max(y_values) - min(y_values))

    def to_image_point(self, x: float, y: float) -> Point:
        """Convert region pixels to (u, v) in [0, 1] from the plate's top left."""
        return (x - self.left) / self.width, (self.top - y) / self.height

    def to_region_point(self, image_point: Point) -> Point:
        return self.left + image_point[0] * self.width, self.top - image_point[1] * self.height


def draw_overlay(points: Sequence[Point], segments: Sequence[Segment], hint: str) -> None:
    """Draw a circle at each point, the segments, and `hint` beside the last point. Coordinates are region pixels."""
    marker_segments = [segment for point in points for segment in _create_circle(point)]
    _draw_segments([*marker_segments, *segments])
    _draw_text(hint, points[-1])


def _create_circle(centre: Point) -> list[Segment]:
    x, y = centre
    angles = [math.tau * index / _MARKER_SEGMENT_COUNT for index in range(_MARKER_SEGMENT_COUNT + 1)]
    radius = _MARKER_RADIUS_PIXELS
    return list(pairwise((x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles))


def _draw_segments(segments: Sequence[Segment]) -> None:
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    batch = batch_for_shader(shader, "LINES", {"pos": [(*point, 0) for segment in segments for point in segment]})
    gpu.state.blend_set("ALPHA")
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    for line_width, colour in ((4, _OUTLINE_COLOUR), (2, _LINE_COLOUR)):
        shader.uniform_float("lineWidth", line_width)
        shader.uniform_float("color", colour)
        batch.draw(shader)
    gpu.state.blend_set("NONE")


def _draw_text(text: str, anchor: Point) -> None:
    blf.size(_FONT_ID, 15)
    blf.color(_FONT_ID, 1, 1, 1, 1)
    blf.enable(_FONT_ID, blf.SHADOW)
    blf.shadow(_FONT_ID, 6, 0, 0, 0, 1)
    blf.position(_FONT_ID, anchor[0] + 16, anchor[1] + 12, 0)
    blf.draw(_FONT_ID, text)
    blf.disable(_FONT_ID, blf.SHADOW)

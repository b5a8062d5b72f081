# mypy: disable-error-code="valid-type"
"""Operators that place objects, shadow catchers and holdouts in the plate."""

import math

from bpy.props import EnumProperty, FloatProperty, IntProperty
from bpy.types import Context, Scene

from .. import lazy
from .base import SceneOperator
from .point_picking import PointPickingOperator


class DEEPSKY_OT_place_object(PointPickingOperator):
    """Click on the plate to stand the selected objects there"""

    bl_idname = "deepsky.place_object"
    bl_label = "Place Object"
    bl_options = {"UNDO"}
    prompts = ("Click the ground, step or table where it should stand",)

    def run(self, context: Context, scene: Scene) -> None:
        lazy.scene_commands.place_objects(scene, context.selected_objects, self.get_image_points()[0])


class DEEPSKY_OT_add_reference_balls(SceneOperator):
    """Stand a grey ball and a chrome ball on the ground, to judge the light by"""

    bl_idname = "deepsky.add_reference_balls"
    bl_label = "Reference Balls"
    bl_options = {"UNDO"}

    def run(self, context: Context, scene: Scene) -> None:
        lazy.scene_commands.add_reference_balls(scene)


class DEEPSKY_OT_draw_catcher(PointPickingOperator):
    """Add a wall, slope or steps that catch shadows: click both ends of its bottom edge, then its top edge"""

    bl_idname = "deepsky.draw_catcher"
    bl_label = "Draw Catcher"
    prompts = ("Click one end of the bottom edge", "Click its other end", "Click the top edge")

    tilt: FloatProperty(
        name="Tilt", description="90° is a wall", default=math.pi / 2, min=0.02, max=math.pi / 2, subtype="ANGLE"
    )
    steps: IntProperty(name="Steps", description="0 is a smooth surface", min=0, max=200)

    def run(self, context: Context, scene: Scene) -> None:
        lazy.scene_commands.draw_catcher(scene, self.get_image_points(), self.tilt, self.steps)


class DEEPSKY_OT_set_role(SceneOperator):
    """Make the selected meshes catch shadows, hide what is behind them, or render as usual"""

    bl_idname = "deepsky.set_role"
    bl_label = "Make Selected"

    role: EnumProperty(
        name="Role",
        items=[
            ("CATCHER", "Catcher", "Represent a surface in the plate that receives shadows"),
            ("HOLDOUT", "Holdout", "Represent something in the plate that hides the object"),
            ("OBJECT", "Object", "Render as usual"),
        ],
    )

    def run(self, context: Context, scene: Scene) -> None:
        lazy.scene_commands.set_role(scene, context.selected_objects, self.role)


CLASSES = (DEEPSKY_OT_place_object, DEEPSKY_OT_add_reference_balls, DEEPSKY_OT_draw_catcher, DEEPSKY_OT_set_role)

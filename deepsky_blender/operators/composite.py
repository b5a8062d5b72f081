# mypy: disable-error-code="valid-type"
"""Operators that set up the composite and edit its masks."""

from typing import cast

import bpy
from bpy.props import EnumProperty
from bpy.types import Context, Image, Scene, SpaceImageEditor

from .. import lazy
from ..bpy_utils.narrowing import require
from ..data.properties import get_settings
from .base import ModalJobOperator, OperatorJob, SceneOperator, enter_camera_view
from .point_picking import PointPickingOperator


def _open_paint_window(context: Context, image: Image) -> None:
    bpy.ops.wm.window_new()
    area = require(context.window_manager).windows[-1].screen.areas[0]
    area.type = "IMAGE_EDITOR"
    editor = cast(SpaceImageEditor, area.spaces.active)
    editor.image = image
    editor.mode = "PAINT"
    editor.overlay.show_overlays = False


class DEEPSKY_OT_setup_composite(ModalJobOperator):
    """Match the camera, add a shadow catcher, switch off other lamps and put the plate behind the render"""

    bl_idname = "deepsky.setup_composite"
    bl_label = "Set Up Composite"

    def create_job(self, scene: Scene) -> OperatorJob:
        return lazy.scene_commands.set_up_composite_job(scene)

    def show_result(self, context: Context) -> None:
        viewport = enter_camera_view(context)
        if viewport and viewport.shading.type == "SOLID":
            viewport.shading.type = "RENDERED"


class DEEPSKY_OT_paint_shade(SceneOperator):
    """Open the mask of the plate's shadows for painting. White is shade; X swaps black and white"""

    bl_idname = "deepsky.paint_shade"
    bl_label = "Paint Shade"
    bl_options = set()

    @classmethod
    def poll(cls, context: Context) -> bool:
        return get_settings(require(context.scene)).shade_mask is not None and context.area is not None

    def run(self, context: Context, scene: Scene) -> None:
        _open_paint_window(context, get_settings(scene).shade_mask)


class DEEPSKY_OT_move_region(PointPickingOperator):
    """Click a thing in the plate, to make it always hide the object or never hide it"""

    bl_idname = "deepsky.move_region"
    bl_label = "Move Region"
    bl_options = {"UNDO"}
    prompts = ("Click the middle of a thing in the plate",)

    side: EnumProperty(
        name="Side",
        items=[("FRONT", "In Front", "It hides the object"), ("BEHIND", "Behind", "It does not hide the object")],
    )

    def run(self, context: Context, scene: Scene) -> None:
        lazy.occlusion_commands.move_region(scene, self.get_image_points()[0], self.side == "FRONT")


class DEEPSKY_OT_paint_occlusion(SceneOperator):
    """Open the occlusion matte for painting. White hides the object, black never does, and mid-grey is automatic"""

    bl_idname = "deepsky.paint_occlusion"
    bl_label = "Paint Occlusion"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return get_settings(require(context.scene)).proxy is not None and context.area is not None

    def run(self, context: Context, scene: Scene) -> None:
        _open_paint_window(context, lazy.occlusion_commands.prepare_matte(scene))


CLASSES = (DEEPSKY_OT_setup_composite, DEEPSKY_OT_paint_shade, DEEPSKY_OT_move_region, DEEPSKY_OT_paint_occlusion)

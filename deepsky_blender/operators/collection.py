# mypy: disable-error-code="valid-type"
"""Operators for photo collections."""

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Event, Scene

from .. import lazy
from ..bpy_utils.narrowing import require
from ..data.properties import get_settings
from .base import (
    FileDialogJobOperator,
    ModalJobOperator,
    OperatorJob,
    OperatorResult,
    SceneOperator,
    open_file_dialog,
    resolve_path,
)


class DEEPSKY_OT_estimate_all(ModalJobOperator):
    """Estimate a light for every camera that has a photo behind it. This resets each photo's sliders"""

    bl_idname = "deepsky.estimate_all"
    bl_label = "Estimate All"

    def create_job(self, scene: Scene) -> OperatorJob:
        return lazy.collection_estimation.estimate_all_job(scene)


class DEEPSKY_OT_render_all(FileDialogJobOperator):
    """Write a composite for each photo into a directory. Esc stops it, and the next run resumes from there"""

    bl_idname = "deepsky.render_all"
    bl_label = "Render All"

    directory: StringProperty(name="Directory", description="The directory for the composites", subtype="DIR_PATH")

    def invoke(self, context: Context, event: Event) -> OperatorResult:
        if self.properties.is_property_set("directory", ghost=False):
            return self.execute(context)
        return open_file_dialog(self, context)

    def create_job(self, scene: Scene) -> OperatorJob:
        is_interactive = self.options.is_invoke and not bpy.app.background
        return lazy.batch_render.render_all_job(scene, resolve_path(self.directory), is_interactive)


class DEEPSKY_OT_leave_farm_scene(SceneOperator):
    """Go to the scene in which the photos' lights are edited"""

    bl_idname = "deepsky.leave_farm_scene"
    bl_label = "Edit the Photos"
    bl_options = {"INTERNAL"}

    def run(self, context: Context, scene: Scene) -> None:
        require(context.window).scene = get_settings(scene).source or scene


CLASSES = (DEEPSKY_OT_estimate_all, DEEPSKY_OT_render_all, DEEPSKY_OT_leave_farm_scene)

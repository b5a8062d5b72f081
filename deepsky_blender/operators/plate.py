# mypy: disable-error-code="valid-type"
"""Choosing the plate, from a file dialog or by dropping a file on the sidebar."""

from bpy.props import BoolProperty, StringProperty
from bpy.types import Context, Event, FileHandler, Scene

from ...model_runtime.limits import STILL_SUFFIXES
from .. import lazy
from ..ui.panels import SIDEBAR_CATEGORY
from .base import OperatorResult, SceneOperator, define_file_filter, enter_camera_view, open_file_dialog, resolve_path

_PLATE_SUFFIXES = (*STILL_SUFFIXES, ".mp4", ".mov", ".mkv", ".webm", ".avi", ".mxf")


class DEEPSKY_OT_choose_plate(SceneOperator):
    """Set a photo or a clip as the camera's background. You can also drop one on the sidebar"""

    bl_idname = "deepsky.choose_plate"
    bl_label = "Choose Plate"

    filepath: StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE"})
    filter_glob: define_file_filter(_PLATE_SUFFIXES)
    is_sequence: BoolProperty(
        name="Image Sequence", description="This is the first of many numbered frames", options={"SKIP_SAVE"}
    )

    def invoke(self, context: Context, event: Event) -> OperatorResult:
        if self.filepath:
            return self.execute(context)
        self.report_errors(lazy.estimation_jobs.start_loading_models)
        return open_file_dialog(self, context)

    def run(self, context: Context, scene: Scene) -> None:
        lazy.scene_commands.choose_plate(scene, resolve_path(self.filepath), self.is_sequence)
        lazy.estimation_jobs.start_encoding_plate(scene)
        for warning in lazy.estimation_jobs.get_plate_warnings(scene):
            self.report({"WARNING"}, warning)
        enter_camera_view(context)


class DEEPSKY_FH_plate(FileHandler):
    bl_label = "Deep Sky Plate"
    bl_import_operator = DEEPSKY_OT_choose_plate.bl_idname
    bl_file_extensions = ";".join(_PLATE_SUFFIXES)

    @classmethod
    def poll_drop(cls, context: Context | None) -> bool:
        region = context.region if context else None
        return region is not None and region.type == "UI" and region.active_panel_category == SIDEBAR_CATEGORY


CLASSES = (DEEPSKY_OT_choose_plate, DEEPSKY_FH_plate)

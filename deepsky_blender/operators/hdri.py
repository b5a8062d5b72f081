# mypy: disable-error-code="valid-type"
"""Operators that import environment maps, and export the light and the camera."""

from pathlib import Path

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context, Event, Scene
from bpy_extras.io_utils import ExportHelper

from .. import lazy
from .base import (
    FileDialogJobOperator,
    OperatorJob,
    OperatorResult,
    SceneOperator,
    define_file_filter,
    open_file_dialog,
    resolve_path,
)

_HDRI_SUFFIXES = (".exr", ".hdr")
_SCENE_SUFFIXES = (".abc", ".usd", ".usda", ".usdc")
_EXPORT_ROW_COUNTS = (128, 256, 512, 1024, 2048)


class DEEPSKY_OT_fit_hdri(FileDialogJobOperator):
    """Turn an outdoor HDRI or 360° photo into a sky that the sliders can edit"""

    bl_idname = "deepsky.fit_hdri"
    bl_label = "Fit HDRI"

    filepath: StringProperty(name="File Path", description="The panorama to fit", subtype="FILE_PATH")
    filter_glob: define_file_filter((*_HDRI_SUFFIXES, ".jpg", ".jpeg", ".png"))

    def invoke(self, context: Context, event: Event) -> OperatorResult:
        return open_file_dialog(self, context)

    def create_job(self, scene: Scene) -> OperatorJob:
        return lazy.estimation_jobs.fit_hdri_job(scene, resolve_path(self.filepath))


class _ExportOperator(SceneOperator, ExportHelper):  # type: ignore[misc]
    """Writes `filepath`, which must end in one of `suffixes`."""

    bl_options = {"REGISTER"}
    check_extension = False
    filename_ext = ""
    suffixes: tuple[str, ...] = ()

    filepath: StringProperty(name="File Path", description="The file to write", subtype="FILE_PATH")
    check_existing: BoolProperty(default=True, options={"HIDDEN"})

    def check(self, context: Context) -> bool:  # type: ignore[override]
        """Append a missing suffix while the file browser is open, so that it can warn of an existing file."""
        lacks_suffix = Path(self.filepath).suffix.lower() not in self.suffixes
        if lacks_suffix:
            self.filepath += self.filename_ext
        return lacks_suffix

    def is_confirmed(self) -> bool:
        """Return whether the file browser has warned of an existing file. A script's call has no such confirmation."""
        return self.options.is_invoke and self.check_existing and not bpy.app.background


class DEEPSKY_OT_export_hdri(_ExportOperator):
    """Save the light as an HDRI, with the sun lamp's values in a .json file beside it"""

    bl_idname = "deepsky.export_hdri"
    bl_label = "Export HDRI"
    filename_ext = ".exr"
    suffixes = _HDRI_SUFFIXES

    filter_glob: define_file_filter(_HDRI_SUFFIXES)
    height: EnumProperty(
        name="Size",
        description="Every size carries the same light",
        items=[(str(row_count), f"{2 * row_count} × {row_count}", "") for row_count in _EXPORT_ROW_COUNTS],
        default="512",
    )
    with_sun: BoolProperty(name="Sun", description="Draw the sun in. Leave it out to use a lamp", default=True)

    def run(self, context: Context, scene: Scene) -> None:
        path = resolve_path(self.filepath)
        self.report_warnings(
            lazy.hdri_export.export_hdri(scene, path, int(self.height), self.with_sun, self.is_confirmed())
        )


class DEEPSKY_OT_export_camera(_ExportOperator):
    """Save the camera, the catchers and the holdouts as Alembic (.abc) or USD (.usd, .usda, .usdc)"""

    bl_idname = "deepsky.export_camera"
    bl_label = "Export Camera and Proxies"
    filename_ext = ".abc"
    suffixes = _SCENE_SUFFIXES

    filter_glob: define_file_filter(_SCENE_SUFFIXES)

    def run(self, context: Context, scene: Scene) -> None:
        lazy.scene_export.export_camera_and_proxies(scene, resolve_path(self.filepath), self.is_confirmed())


CLASSES = (DEEPSKY_OT_fit_hdri, DEEPSKY_OT_export_hdri, DEEPSKY_OT_export_camera)

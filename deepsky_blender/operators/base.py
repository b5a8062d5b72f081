"""Operator base classes: one undo step, errors as reports, and long jobs that leave the interface responsive."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Event, Operator, Scene, SpaceView3D

from ...model_runtime.errors import DeepSkyError
from ...model_runtime.jobs import Job, Step, resume_job, run_job
from ..bpy_utils.narrowing import require
from ..data.addon_state import STATE

OperatorResult = set[Literal["RUNNING_MODAL", "CANCELLED", "FINISHED", "PASS_THROUGH", "INTERFACE"]]
OperatorJob = Job[Sequence[str] | None]
"""A job that may return warnings for the user."""

_POLL_INTERVAL_SECONDS = 0.01


def define_file_filter(suffixes: Iterable[str]) -> object:
    """Return the `filter_glob` property of a file dialog."""
    return StringProperty(default=";".join(f"*{suffix}" for suffix in suffixes), options={"HIDDEN"})


def open_file_dialog(operator: Operator, context: Context) -> OperatorResult:
    """Open the file browser, which calls the operator's `execute` when the user confirms."""
    require(context.window_manager).fileselect_add(operator)
    return {"RUNNING_MODAL"}


def resolve_path(blender_path: str) -> Path:
    """Resolve a path that may be relative to the .blend file."""
    return Path(bpy.path.abspath(blender_path))


def enter_camera_view(context: Context) -> SpaceView3D | None:
    """Look through the camera in the 3D viewport that called the operator. Return that viewport, if there is one."""
    space = context.space_data
    if not isinstance(space, SpaceView3D):
        return None
    require(space.region_3d).view_perspective = "CAMERA"
    return space


class SceneOperator(Operator):
    """Calls `run` as one undo step. A `DeepSkyError` becomes an error report and cancels the operator."""

    bl_options = {"REGISTER", "UNDO"}

    def run(self, context: Context, scene: Scene) -> None:
        raise NotImplementedError

    def execute(self, context: Context) -> OperatorResult:
        return self.report_errors(lambda: self.run(context, require(context.scene)))

    def report_errors(self, function: Callable[[], OperatorResult | None]) -> OperatorResult:
        """Call `function` and return its result, with None meaning FINISHED."""
        try:
            return function() or {"FINISHED"}
        except DeepSkyError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}

    def report_warnings(self, warnings: Sequence[str] | None) -> None:
        for warning in warnings or ():
            self.report({"WARNING"}, warning)


class ModalJobOperator(SceneOperator):
    """Runs `create_job` synchronously from a script, and modally from the interface, where Esc cancels it."""

    bl_options = {"UNDO"}

    def create_job(self, scene: Scene) -> OperatorJob:
        raise NotImplementedError

    def run(self, context: Context, scene: Scene) -> None:
        self.report_warnings(run_job(self.create_job(scene)))
        self.show_result(context)

    def show_result(self, context: Context) -> None:
        """Adjust the interface after the job has succeeded."""

    def invoke(self, context: Context, event: Event) -> OperatorResult:
        return self.start_modal(context)

    def start_modal(self, context: Context) -> OperatorResult:
        if bpy.app.background:
            return SceneOperator.execute(self, context)
        self._job = self.create_job(require(context.scene))
        self._submit_step(context, Step(self.bl_label))
        self._initial_data_version = self._get_data_version(context)
        window_manager = require(context.window_manager)
        self._timer = window_manager.event_timer_add(_POLL_INTERVAL_SECONDS, window=context.window)
        window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> OperatorResult:
        result: OperatorResult = {"CANCELLED"}
        try:
            if event.type != "ESC" and self._get_data_version(context) == self._initial_data_version:
                is_step_done = event.type == "TIMER" and self._call.is_done()
                result = self.report_errors(lambda: self._advance_job(context)) if is_step_done else {"PASS_THROUGH"}
        finally:
            if result != {"PASS_THROUGH"}:
                self.cancel(context)
        return result

    def cancel(self, context: Context) -> None:
        self._job.close()
        self._call.cancel()
        window_manager = require(context.window_manager)
        window_manager.event_timer_remove(self._timer)
        for window in window_manager.windows:
            window.workspace.status_text_set(None)
            for area in window.screen.areas:
                area.tag_redraw()

    def _get_data_version(self, context: Context) -> tuple[int, int]:
        """Return a value that changes on undo, redo, loading a file or switching scenes."""
        return STATE.data_generation, require(context.scene).session_uid

    def _submit_step(self, context: Context, step: Step) -> None:
        self._call = step.submit_work()
        require(context.workspace).status_text_set(f"{step.description}… Esc cancels")

    def _advance_job(self, context: Context) -> OperatorResult:
        try:
            self._submit_step(context, resume_job(self._job, self._call))
        except StopIteration as stop:
            self.report_warnings(stop.value)
            self.show_result(context)
            return {"FINISHED"}
        except ReferenceError as error:
            raise DeepSkyError(f"Data that {self.bl_label} was using has been deleted. Try again.") from error
        return {"PASS_THROUGH"}


class FileDialogJobOperator(ModalJobOperator):
    """For operators whose `invoke` opens a file dialog, so that the modal job starts from `execute`."""

    def execute(self, context: Context) -> OperatorResult:
        return self.start_modal(context) if self.options.is_invoke else super().execute(context)

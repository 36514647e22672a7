"""Base classes for operators."""

import time
from collections.abc import Iterable

import bpy
from bpy.types import Context, Event, Operator

from ...core.baking.tasks import Task, run_task
from ...core.errors import SightlineError
from ...core.scene.rna.application import get_window_manager, set_poll_message
from ...core.scene.rna.values import require_value
from .overlays import redraw_viewports


class SightlineOperator(Operator):
    """One undo step. Subclasses implement `run_action`, and `get_poll_error` if they have a precondition."""

    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def get_poll_error(cls, context: Context) -> str | None:
        return None

    def run_action(self, context: Context) -> str | None:
        """Do the work, and return a message for the status bar if there is one."""
        raise NotImplementedError

    @classmethod
    def poll(cls, context: Context) -> bool:
        try:
            message = (
                cls.get_poll_error(context) if context.mode in {"OBJECT", "POSE"} else "Switch to Object Mode"
            )
        except SightlineError as error:
            message = str(error)
        if message:
            set_poll_message(cls, message)
        return not message

    def execute(self, context: Context) -> set[str]:
        try:
            message = self.run_action(context)
        except SightlineError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        if message:
            self.report({"INFO"}, message)
        return {"FINISHED"}

    def invoke_dialog(self) -> set[str]:
        return set(get_window_manager().invoke_props_dialog(self))

    def report_warnings(self, messages: Iterable[str]) -> None:
        for message in messages:
            self.report({"WARNING"}, message)

    def is_set(self, name: str) -> bool:
        """Return whether the caller set the property. The API derives the others from the scene."""
        return require_value(self.properties).is_property_set(name)


class ModalTaskOperator(SightlineOperator):
    """Synchronous in scripts. In the interface it shows progress, and Esc cancels it."""

    _SLICE_SECONDS = 0.1  # Work between two checks for input events.

    def iter_steps(self, context: Context) -> Task[None]:
        raise NotImplementedError

    def run_action(self, context: Context) -> None:
        run_task(self.iter_steps(context))

    def invoke(self, context: Context, event: Event) -> set[str]:
        self._task = self.iter_steps(bpy.context)
        self._timer = get_window_manager().event_timer_add(0.01, window=context.window)
        get_window_manager().modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[str]:
        """Consume every other event, because an edit during the task would corrupt its result."""
        result = {"CANCELLED"}
        try:
            if event.type == "ESC":
                self.report({"WARNING"}, "Cancelled. The earlier state is unchanged")
            else:
                result = self._advance_task(context) if event.type == "TIMER" else {"RUNNING_MODAL"}
        except SightlineError as error:
            self.report({"ERROR"}, str(error))
        finally:
            if result != {"RUNNING_MODAL"}:
                self.cancel(context)
        return result

    def cancel(self, context: Context) -> None:
        self._task.close()
        get_window_manager().event_timer_remove(self._timer)
        require_value(context.workspace).status_text_set(None)
        redraw_viewports()

    def _advance_task(self, context: Context) -> set[str]:
        deadline = time.monotonic() + self._SLICE_SECONDS
        for fraction in self._task:
            if time.monotonic() > deadline:
                status = f"{self.bl_label}: {fraction:.0%}. Press Esc to cancel"
                require_value(context.workspace).status_text_set(status)
                return {"RUNNING_MODAL"}
        return {"FINISHED"}

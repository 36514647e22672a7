"""Steps a generator from the event loop of a Blender window. Used by the window test and the screenshots."""

import os
import time
import traceback
from collections.abc import Callable, Iterator

import bpy


def wait_seconds(seconds: float = 0.4) -> Iterator[None]:
    """Yield for `seconds`, and for at least 2 iterations of the event loop."""
    deadline = time.monotonic() + seconds
    yield from range(2)
    while time.monotonic() < deadline:
        yield


def wait_until(condition: Callable[[], object], description: str) -> Iterator[None]:
    """Yield until `condition()` is true. Fail with `description` after a timeout of 120 seconds."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, description
        yield


def press_key(key: str, unicode: str = "", **modifiers: bool) -> Iterator[None]:
    """Press and release `key` over the area that `run_steps` was given."""
    window, area = bpy.context.window, bpy.context.area
    event = {"x": area.x + area.width // 3, "y": area.y + area.height // 2, **modifiers}
    window.event_simulate("MOUSEMOVE", "NOTHING", **event)
    yield
    window.event_simulate(key, "PRESS", **event, **({"unicode": unicode} if unicode else {}))
    window.event_simulate(key, "RELEASE", **event)
    yield


def run_steps(steps: Iterator[None], interval: float, **context: object) -> None:
    """Advance `steps` every `interval` seconds. Exit Blender with 0 when it ends, or 1 on an exception."""

    def run_next_step() -> float:
        try:
            with bpy.context.temp_override(**context):
                next(steps)
        except StopIteration:
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        return interval

    bpy.context.preferences.view.show_splash = False
    bpy.app.timers.register(run_next_step, first_interval=1, persistent=True)

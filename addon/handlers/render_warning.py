"""The handlers of a render. One from the interface calls them on its own thread, which may not write."""

import threading
from contextlib import suppress

from bpy.app.handlers import persistent
from bpy.types import Scene

from ..core.errors import SightlineError
from ..core.updates.presence import has_effects
from .events import RenderEvent, events
from .updates import get_change_count, has_pending_updates


@persistent
def _on_render_init(scene: Scene, *_: object) -> None:
    if threading.current_thread() is not threading.main_thread():
        events.render = RenderEvent(scene.session_uid, has_pending_updates(), get_change_count())
    elif has_effects():
        from .render_report import prepare_scripted_render

        with suppress(SightlineError):  # The file has a newer format.
            prepare_scripted_render(scene)


@persistent
def _on_frame_start(*_: object) -> None:
    if render := events.render:
        render.frame_count += 1


HANDLERS = {"render_init": _on_render_init, "render_pre": _on_frame_start}

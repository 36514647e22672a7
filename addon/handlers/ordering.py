"""Runs handlers after those of other add-ons, which can edit the file before a save or a render."""

from collections.abc import Callable

from bpy.app.handlers import persistent

type Handler = Callable[..., None]


def defer_handlers(handler_list: list[Handler], handlers: list[Handler]) -> Handler:
    """Return a handler that appends `handlers` to `handler_list` for one event. Blender then runs them."""

    def remove_handlers(*_: object) -> None:
        for handler in (*handlers, remove_handlers):
            handler_list.remove(handler)

    @persistent
    def append_handlers(*_: object) -> None:
        handler_list.extend((*handlers, remove_handlers))

    return append_handlers

"""Everything that Sightline registers with Blender. Importing this loads no effect's logic and no NumPy."""

from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec

import bpy

from .core.baking import dirty_tracking
from .core.scene.rna.application import create_class_registration
from .handlers import bakes, depsgraph, idle, polling, render_warning, updates
from .handlers.ordering import defer_handlers
from .registry import EFFECTS
from .ui import menus
from .ui.base.overlays import Overlay
from .ui.preferences import SightlinePreferences
from .ui.scene import progress

_LAST_EVENTS = ("save_pre", "render_init")
_unregistration = ExitStack()


def register() -> None:
    interfaces = [import_module(f".ui.{name}", __package__) for name in (*EFFECTS, "scene")]
    classes = [
        *(each for interface in interfaces for each in interface.CLASSES),
        menus.SIGHTLINE_MT_operators,
        SightlinePreferences,
    ]
    register_classes, unregister_classes = create_class_registration(classes)
    register_classes()
    _unregistration.callback(unregister_classes)
    entries = dict.fromkeys(menus.PARENT_MENUS, menus.draw_menu_entry)
    for name, draw in (entries | {"STATUSBAR_HT_header": progress.draw_status_bar}).items():
        getattr(bpy.types, name).append(draw)
        _unregistration.callback(getattr(bpy.types, name).remove, draw)
    # Updates come first: they can edit the file before a save, which makes bakes dirty.
    effect_handlers = (f"{__package__}.handlers.{name}" for name in EFFECTS)
    modules = [
        updates,
        *map(import_module, filter(find_spec, effect_handlers)),
        depsgraph,
        polling,
        bakes,
        render_warning,
    ]
    for event in dict.fromkeys(event for module in modules for event in module.HANDLERS):
        handler_list = getattr(bpy.app.handlers, event)
        handlers = [module.HANDLERS[event] for module in modules if event in module.HANDLERS]
        for handler in [defer_handlers(handler_list, handlers)] if event in _LAST_EVENTS else handlers:
            handler_list.append(handler)
            _unregistration.callback(handler_list.remove, handler)
    polling.record_edit(affects_bakes=True)  # The open file can have effects.
    command = bpy.utils.register_cli_command("sightline", _run_command)
    _unregistration.callback(bpy.utils.unregister_cli_command, command)
    _unregistration.callback(updates.reset_updates)
    _unregistration.callback(idle.cancel_callbacks)
    _unregistration.callback(dirty_tracking.clear_baselines)
    _unregistration.callback(polling.stop_polling)
    _unregistration.callback(Overlay.stop_all)


def unregister() -> None:
    _unregistration.close()


def _run_command(argv: list[str]) -> int:
    from .cli.main import main

    return main(argv)

"""Sightline: effects that depend on what the camera sees. docs/api.md describes the functions."""

from importlib import import_module
from typing import TYPE_CHECKING

from .addon.registration import register as register
from .addon.registration import unregister as unregister
from .addon.registry import EFFECTS

if TYPE_CHECKING:
    from .addon.api.dissolve import *  # noqa: F403
    from .addon.api.hair import *  # noqa: F403
    from .addon.api.portal import *  # noqa: F403
    from .addon.api.scene import *  # noqa: F403
    from .addon.api.wall import *  # noqa: F403
    from .addon.cli.main import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """Import the API on first use, which keeps registration fast."""
        module_names = ["api.scene", *(f"api.{effect}" for effect in EFFECTS), "cli.main"]
        # Blender and its glTF exporter probe every add-on for attributes with these prefixes.
        for module_name in () if name.startswith(("_", "bl_", "glTF")) else module_names:
            if name in (module := import_module(f".addon.{module_name}", __name__)).__all__:
                globals()[name] = getattr(module, name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

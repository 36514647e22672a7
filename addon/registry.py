"""The list of effects. Each name is a package of `effects` and of `ui`, and a module of `api`."""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from bpy.types import Scene

from .core.transaction import Transaction
from .core.updates import automatic

if TYPE_CHECKING:
    from .core.baking.bakes import AnyBake
    from .core.effect import Effect
    from .core.updates.updater import Updater

# In refresh order: Portal decides which objects are in view, and Dissolve which are transparent.
EFFECTS = ("portal", "wall", "dissolve", "hair")


@cache
def load_effects() -> list["Effect"]:
    """Import the effects on first use, so that registration loads no logic."""
    return [import_module(f".effects.{name}.effect", __package__).EFFECT for name in EFFECTS]


@cache
def load_updater_types() -> list[type["Updater"]]:
    """An effect with no module `updates` makes every automatic update refresh the whole file."""
    names = (f"{__package__}.effects.{name}.updates" for name in EFFECTS)
    return [import_module(name).UPDATER for name in names if find_spec(name)]


def refresh_effects(scenes: Iterable[Scene]) -> None:
    """Refresh every effect in `scenes`. With no scene, it refreshes them in the first editable one."""
    from .core.materials.chain import schedule_clean_up
    from .core.scene.render_state import get_editable_scenes
    from .core.scene.scene_tokens import separate_copied_scenes

    automatic.record_refresh()
    separate_copied_scenes()
    scenes = [scene for scene in dict.fromkeys(scenes) if scene.is_editable] or get_editable_scenes()[:1]
    for effect in load_effects():
        for scene in scenes[-1:] if effect.refreshes_whole_file else scenes:
            effect.refresh_scene(scene)
    schedule_clean_up()


def refresh_until_stable(scenes: Sequence[Scene]) -> None:
    """An effect can repair a modifier, whose material an earlier effect must then patch."""
    with Transaction() as first_pass:
        refresh_effects(scenes)
    if first_pass.write_count:
        refresh_effects(scenes)


def get_bakes(scene: Scene) -> list["AnyBake"]:
    return [bake for effect in load_effects() for bake in effect.get_bakes(scene)]

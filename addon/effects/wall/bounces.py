"""The transparent bounces that Cycles needs to see through every wall of a scene."""

from bpy.types import Object, Scene

from ...core.scene.render_requirements import set_min_transparent_bounces
from ...core.scene.rna.nodes import get_animated_paths
from . import settings, shell

_CURVED_BOUNCES = 8  # A ray can cross a curved surface four times.
_SEE_THROUGH_BOUNCES = 64  # A ray crosses every surface of the objects that Ghost or Hide makes transparent.


def count_bounces(scene_walls: list[Object]) -> int:
    """Add to Cycles' default of 8 for each wall, because one on a surface has a layer on each side."""
    base_count = _SEE_THROUGH_BOUNCES if any(map(_can_see_through, scene_walls)) else 8
    return (
        base_count + sum(_CURVED_BOUNCES if shell.is_curved(wall) else 2 for wall in scene_walls)
        if scene_walls
        else 0
    )


def _can_see_through(wall: Object) -> bool:
    behind = settings.BEHIND
    is_transparent = wall.get(behind.key) in (behind.items.index("Ghost"), behind.items.index("Hide"))
    return is_transparent or behind.path in get_animated_paths(wall)


def sync_bounces(scene: Scene, scene_walls: list[Object]) -> None:
    set_min_transparent_bounces(scene, count_bounces(scene_walls), "wall")

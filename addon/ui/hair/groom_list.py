"""The list of the scene's grooms: their strands, their caches, and what limits each gain."""

from functools import lru_cache
from typing import NamedTuple

import bpy
from bpy.types import Context, Object, Scene, UILayout

from ...core.storage.records import is_local
from ...core.updates.automatic import get_refresh_count
from ...effects.hair.records import is_culled
from ..base.context import get_scene
from ..base.panels import draw_section, draw_text

_MAX_ROW_COUNT = 100


class _Limits(NamedTuple):
    messages: list[str]
    reflector_names: list[str]


def draw_list(layout: UILayout, context: Context) -> None:
    scene = get_scene(context)
    keys = _find_groom_keys(scene.session_uid, get_refresh_count()) if bpy.data.hair_curves else []
    if not keys or not (body := draw_section(layout, "hair_list", f"Grooms ({len(keys)})")):
        return
    for groom in filter(None, map(bpy.data.objects.get, keys[:_MAX_ROW_COUNT])):
        column = body.box().column(align=True)
        column.label(text=groom.name, icon="OUTLINER_OB_CURVES", translate=False)
        draw_groom_status(column, context, groom)
    if len(keys) > _MAX_ROW_COUNT:
        body.label(text=f"And {len(keys) - _MAX_ROW_COUNT} more")


def draw_groom_status(layout: UILayout, context: Context, groom: Object) -> None:
    from ...effects.hair import status

    if is_culled(groom):
        column = layout.column(align=True)
        scene = get_scene(context)
        draw_text(column, context, status.describe_cache(groom, scene), "FILE_CACHE")
        limits = _find_limits(scene.session_uid, get_refresh_count()).get(groom.session_uid, _Limits([], []))
        for message in (*status.get_messages(groom), *limits.messages):
            draw_text(column, context, message)
        for name in limits.reflector_names[:1]:
            column.operator(
                "sightline.hair_ignore_reflection", text=f'Ignore "{name}"', translate=False
            ).name = name


@lru_cache(maxsize=1)
def _find_groom_keys(scene_uid: int, _refresh_count: int) -> list[tuple[str, str | None]]:
    """A refresh follows each edit that adds, deletes or renames a groom, so a redraw need not search."""
    from ...effects.hair.effect import find_hair

    grooms = filter(is_culled, find_hair(_get_scene(scene_uid)))
    return [(obj.name, obj.library and obj.library.filepath) for obj in grooms]


@lru_cache(maxsize=1)
def _find_limits(scene_uid: int, refresh_count: int) -> dict[int, _Limits]:
    """Return those of each groom, by its `session_uid`."""
    from ...effects.hair import grooms, limits
    from ...effects.hair.scene_inputs import SceneAnalysis

    analysis = SceneAnalysis(_get_scene(scene_uid))
    listed = filter(None, map(bpy.data.objects.get, _find_groom_keys(scene_uid, refresh_count)))
    return {
        groom.session_uid: _Limits(
            limits.get_limits(groom, analysis),
            [each.name for each in limits.find_limiting_reflectors(groom, analysis) if is_local(each)],
        )
        for groom in filter(grooms.is_enabled, listed)
    }


def _get_scene(scene_uid: int) -> Scene:
    return next(each for each in bpy.data.scenes if each.session_uid == scene_uid)

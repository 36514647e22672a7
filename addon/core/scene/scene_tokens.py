"""The number by which shaders and drivers tell apart the scenes that share the owner of a bake.

An owner has one default bake, and one more for each scene that needs another. A pointer to the scene would
make Append bring that whole scene, and a render could not read it.
"""

import secrets
from collections.abc import Collection

from bpy.types import Object, Scene

from ..storage.codecs import STRING
from ..storage.records import Field, Record, delete_record, ensure_record, find_record, is_local
from .render_state import get_editable_scenes, get_scene_objects
from .rna.writes import delete_custom_property, set_custom_property

TOKEN_KEY = "sightline_scene_token"  # A custom property of a scene. A missing one reads as DEFAULT_TOKEN.
DEFAULT_TOKEN = 0
_MAX_TOKEN = 2**20  # Exact as a 32-bit float.


class TokenRecord(Record, role="scene_token"):
    scene_name = Field("name", STRING)  # It tells the original from a copy of the scene.


def get_scene_token(scene: Scene) -> int:
    return int(scene.get(TOKEN_KEY, DEFAULT_TOKEN))


def get_read_token(scene: Scene, stored_tokens: Collection[int]) -> int:
    """Return the token of the bake that `scene` renders, of an owner that has bakes for `stored_tokens`."""
    return token if (token := get_scene_token(scene)) in stored_tokens else DEFAULT_TOKEN


def ensure_write_token(owner: Object | None, scene: Scene, stored_tokens: Collection[int]) -> int:
    """Return the token under which to store a bake for `scene`, so that no other scene's bake changes.

    An `owner` of None can be shown by any scene.
    """
    separate_copied_scenes()
    token = get_read_token(scene, stored_tokens)
    readers = (each for each in get_editable_scenes() if get_read_token(each, stored_tokens) == token)
    if not any(each != scene and (owner is None or owner in get_scene_objects(each)) for each in readers):
        return token
    return get_scene_token(scene) or _assign_token(scene)


def separate_copied_scenes() -> None:
    """Give a new token to each copy of a scene, which has inherited that of its original."""
    scenes = [scene for scene in get_editable_scenes() if TOKEN_KEY in scene and is_local(scene)]
    seen_tokens = set()
    for scene in sorted(scenes, key=lambda each: (not _has_first_name(each), each.session_uid)):
        if get_scene_token(scene) in seen_tokens:
            _assign_token(scene)
        seen_tokens.add(get_scene_token(scene))


def remove_token(scene: Scene) -> None:
    delete_custom_property(scene, TOKEN_KEY)
    delete_record(scene, TokenRecord)


def _has_first_name(scene: Scene) -> bool:
    record = find_record(scene, TokenRecord)
    return record is not None and record.scene_name == scene.name


def _assign_token(scene: Scene) -> int:
    """It is random, so that an appended owner's bakes match no scene of this file."""
    token = 1 + secrets.randbelow(_MAX_TOKEN)
    set_custom_property(scene, TOKEN_KEY, float(token))
    ensure_record(scene, TokenRecord).scene_name = scene.name
    scene.update_tag()
    return token

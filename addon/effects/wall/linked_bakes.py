"""The bake of a linked wall. Its ink group is read-only, so the scene stores the bypass."""

from bpy.types import NodeTree, Object, Scene

from ...core.findings import Finding
from ...core.scene.rna.writes import delete_custom_property, set_custom_property
from ...core.storage.records import find_record, is_local
from . import ink_group, scene_groups, walls
from .records import BakeRecord


def can_bypass(wall: Object, scene: Scene) -> bool:
    """A bypass that the library has saved cannot be ended from another file."""
    group = scene_groups.find_read_group(wall, scene)
    return bool(
        is_local(scene) and group and ink_group.get_stale_key(group) and not ink_group.is_bypassed(group)
    )


def is_bypassed(group: NodeTree, scene: Scene) -> bool:
    key = ink_group.get_stale_key(group)
    return key is not None and key in scene


def set_bypassed(wall: Object, scene: Scene, is_bypassed: bool) -> None:
    if (key := _find_key(wall, scene)) and (
        set_custom_property(scene, key, 1.0) if is_bypassed else delete_custom_property(scene, key)
    ):
        scene.update_tag()


def delete_unused_keys(scene: Scene) -> None:
    """Delete the keys of the bakes that a library has replaced, or that `scene` no longer shows."""
    if keys := {key for key in scene.keys() if key.startswith(ink_group.STALE_KEY_PREFIX)}:  # noqa: SIM118
        for key in keys - {_find_key(wall, scene) for wall in walls.get_walls(scene)}:
            delete_custom_property(scene, key)


def get_findings(wall: Object, scene: Scene) -> list[Finding]:
    """Report the frames of `scene` that a linked bake lacks. They do not make its other frames stale."""
    group = scene_groups.find_read_group(wall, scene)
    if not (group and (record := find_record(group, BakeRecord))) or (is_local(wall) and is_local(group)):
        return []
    frames = record.layout.frames
    if record.layout.has_own_range or (scene.frame_start in frames and scene.frame_end in frames):
        return []
    message = (
        f'Wall "{wall.name}" is baked for frames {frames.start} to {frames.stop - 1}, but the scene has '
        f"{scene.frame_start} to {scene.frame_end}. It is linked, so bake it in its own file"
    )
    return [Finding(message)]


def _find_key(wall: Object, scene: Scene) -> str | None:
    group = scene_groups.find_read_group(wall, scene)
    return group and ink_group.get_stale_key(group)

"""The difference between a file and its index."""

from dataclasses import dataclass, field

from bpy.types import Material, Object, World


class FullRefreshError(Exception):
    """The edit is a rare or a global one, which only a refresh of the whole file follows."""


@dataclass
class Changes:
    """What differs from the last update. Each integer is the `session_uid` of an object."""

    # Those that can have moved or changed shape, and `edited_objects`.
    updated_objects: list[Object] = field(default_factory=list)
    # Those that are new, or whose `ObjectState` or collections differ.
    edited_objects: list[Object] = field(default_factory=list)
    removed_uids: set[int] = field(default_factory=set)
    # The edited and removed objects in which more than materials differ, and the objects that they follow.
    regrouped_uids: set[int] = field(default_factory=set)
    materials: set[Material] = field(default_factory=set)  # The edited ones, and those of `edited_objects`.
    restaged_materials: set[Material] = field(default_factory=set)  # Updaters add to this one.
    worlds: list[World] = field(default_factory=list)
    includes_structure: bool = False  # Whether Blender can have left out an edit that changes only shading.
    includes_node_trees: bool = False


def refresh_fully_if(condition: object) -> None:
    if condition:
        raise FullRefreshError

"""Typed access to light linking."""

from typing import Any, Literal

from bpy.types import Collection, Object, ObjectLightLinking

type LinkState = Literal["INCLUDE", "EXCLUDE"]

LINKING_PROPERTIES = ("receiver_collection", "blocker_collection")


def get_light_linking(obj: Object) -> ObjectLightLinking:
    owner: Any = obj
    return owner.light_linking


def get_linking_collections(obj: Object) -> dict[str, Collection | None]:
    """Return the receiver and the blocker collection of `obj`, by the name of the property."""
    return {name: getattr(obj.light_linking, name) for name in LINKING_PROPERTIES}


def get_link_state(obj: Object, collection: Collection) -> LinkState:
    members: Any = collection.collection_objects
    return members[collection.objects[:].index(obj)].light_linking.link_state


def set_last_link_state(collection: Collection, link_state: LinkState) -> None:
    """Set the state of the object that was just linked. Unlinking it is the inverse."""
    members: Any = collection.collection_objects
    members[-1].light_linking.link_state = link_state

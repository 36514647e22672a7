"""Which walls a render shows, and which objects draw on them, on at least one frame."""

import bpy
from bpy.types import Object, Scene

from ...core.nodes import library
from ...core.scene.objects import include_instanced
from ...core.scene.render_state import can_render, get_rendered_objects
from ...core.storage.records import filter_by_role
from . import ink_group, settings, walls
from .records import WallRecord

DEPTH_READERS_NAME = "Sightline Depth Walls"  # It reads the ink group of each curved wall.


def get_shown_walls(scene: Scene) -> list[Object]:
    """Return the walls whose bake a render of `scene` can read."""
    scene_walls = walls.get_walls(scene)
    rendered = filter_rendered(scene_walls, scene)
    return [
        wall
        for wall in scene_walls
        if (wall in rendered and walls.can_be_switched_on(wall, settings.ENABLED)) or is_projected(wall)
    ]


def filter_rendered(scene_walls: list[Object], scene: Scene) -> set[Object]:
    """Return those of `scene_walls` that `scene` renders, directly or as instances, enabled or not."""
    if not scene_walls:
        return set()
    rendered = get_rendered_objects(scene)
    if not rendered.issuperset(scene_walls):
        rendered = set(filter(can_render, include_instanced(rendered)))
    return rendered.intersection(scene_walls)


def get_drawn_objects(wall: Object, scene: Scene) -> list[Object]:
    """Return the crossing objects that `scene` renders, directly or in an instance with `wall`."""
    rendered = get_rendered_objects(scene)
    if wall not in rendered:
        instancers = (obj for obj in include_instanced(rendered) if obj.instance_type == "COLLECTION")
        for collection in {obj.instance_collection for obj in instancers}:
            if collection and wall in (members := set(collection.all_objects)):
                rendered |= set(filter(can_render, members))
    return [
        obj for obj in walls.get_crossing_objects(wall, walls.get_listed_objects(wall)) if obj in rendered
    ]


def include_metaballs(objects: list[Object], scene: Scene) -> list[Object]:
    """A metaball's surface depends on the others of its scene, which it has no pointer to."""
    if not any(obj.type == "META" for obj in objects):
        return objects
    return list(
        dict.fromkeys([*objects, *(obj for obj in get_rendered_objects(scene) if obj.type == "META")])
    )


def is_projected(wall: Object) -> bool:
    """Return whether a node tree other than a wall's material reads the ink group of `wall`."""
    group = ink_group.find_ink_group(wall)
    # The wall's record and its material are two users.
    if group is None or group.users <= 2:
        return False
    all_walls = filter_by_role(bpy.data.objects, WallRecord)
    wall_materials = {each for other in all_walls for each in ink_group.get_slot_materials(other)}
    users = bpy.data.user_map(subset=[group], value_types={"MATERIAL", "NODETREE"})[group]
    return any(user.users for user in users - wall_materials - {library.find_group(DEPTH_READERS_NAME)})

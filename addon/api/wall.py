"""Wall Slice's public functions."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import bpy
from bpy.types import Node, Object, Scene

from .. import registry
from ..core.errors import SightlineError, require_choice, require_range, require_vector
from ..core.nodes.sockets import set_inputs
from ..core.scene.blocks import link_object
from ..core.scene.linked_data import require_local
from ..core.scene.objects import KEEP_WHOLE_KEY
from ..core.scene.render_state import get_depsgraph, resolve_scene
from ..core.scene.rna.values import require_value
from ..core.storage.records import create_record, filter_local_by_role
from ..core.storage.settings import AnySetting, SettingValue
from ..effects.wall import bake_files, geometry, ink_group, material, removal, settings, shell, spaces, walls
from ..effects.wall.looks import LOOKS
from ..effects.wall.records import WallRecord
from .arguments import validate_arguments
from .operations import run_in_transaction

__all__ = [
    "wall_add",
    "wall_delete_unused_bakes",
    "wall_look",
    "wall_objects_add",
    "wall_objects_remove",
    "wall_remove",
]

_FOAM_SCALE = 60.0


@run_in_transaction
def wall_add(
    crossing: Iterable[Object] = (),
    *,
    size: Sequence[float] | None = None,
    location: Sequence[float] | None = None,
    rotation: Sequence[float] | None = None,
    resolution: int = 1024,
    look: str = "GLOW",
    surface: Object | None = None,
    scene: Scene | None = None,
) -> Object:
    """Add a wall that `crossing` and their children draw on, and return it.

    By default it stands upright through their center, facing the camera. With `surface`, it takes
    the shape of that mesh, which can be curved, closed or deforming, and follows it.
    """
    require_range("resolution", resolution, settings.MIN_RESOLUTION, settings.MAX_RESOLUTION)
    require_choice("look", look, LOOKS)
    require_vector("size", size, 2, is_positive=True)
    require_vector("location", location)
    require_vector("rotation", rotation)
    require_local(scene := resolve_scene(scene))
    if len(walls.get_walls(scene)) >= walls.MAX_WALL_COUNT:
        raise SightlineError(
            f'A scene can have at most {walls.MAX_WALL_COUNT} walls, and "{scene.name}" is full'
        )
    listed = [obj for obj in walls.filter_drawable(crossing) if obj != surface]
    if surface and surface.type != "MESH":
        raise SightlineError(f'surface must be a mesh object, got {surface.type} "{surface.name}"')
    if surface and surface.mode == "EDIT":
        surface.update_from_editmode()
    if surface is None:
        wall = geometry.create_rectangular_wall(listed, size, location, rotation, scene)
    elif shell.stays_flat(surface):
        wall = geometry.create_surface_wall(surface)
    else:
        wall = geometry.create_shell_object(surface)
        shell.add_shell(wall, surface)
    link_object(wall, require_value(scene.collection))
    extent = spaces.measure_extent(wall, get_depsgraph(scene))
    scale = geometry.limit_extent(extent, listed, get_depsgraph(scene)) if shell.is_curved(wall) else extent
    values: dict[AnySetting, SettingValue] = {
        **{setting: fraction * scale for setting, fraction in settings.SIZE_FRACTIONS.items()},
        settings.RESOLUTION: resolution,
        settings.START: scene.frame_start,
        settings.END: scene.frame_end,
    }
    if scale < extent:  # The line must still cover a texel.
        values[settings.LINE_WIDTH] = max(
            settings.SIZE_FRACTIONS[settings.LINE_WIDTH] * scale, 1.5 * extent / max(resolution, 1024)
        )
    record = create_record(wall, WallRecord)
    if surface:
        record.is_on_parent, record.surface_hash = True, shell.compute_mesh_hash(surface)
    wall[walls.IS_WALL_KEY] = wall[KEEP_WHOLE_KEY] = 1.0
    for setting in settings.WALL_SETTINGS:
        setting.create_property(wall, values.get(setting))
    walls.set_listed_objects(wall, listed)
    material.refresh_material(wall)
    set_inputs(wall_look(wall, look), {"Foam Scale": _FOAM_SCALE * extent / scale})
    registry.refresh_effects([scene])
    return wall


@run_in_transaction
def wall_objects_add(wall: Object, crossing: Iterable[Object], *, ink: int | None = None) -> None:
    """Let `crossing` and their children draw on `wall`. `ink` is the number of their ink, from 1."""
    walls.require_local_wall(wall)
    added = walls.filter_drawable(crossing)
    if ink is not None:
        require_range("ink", ink, 1, settings.INK_COUNT)
        for obj in (obj for obj in added if obj.get(settings.INK.key, settings.INK.default) != ink):
            if not (obj.is_editable and settings.INK.key in obj):
                require_local(obj)  # An override saves only the properties that its library has.
            settings.INK.set_value(obj, ink)
    walls.set_listed_objects(wall, [*walls.get_listed_objects(wall), *added])
    registry.refresh_effects(wall.users_scene)


@run_in_transaction
def wall_objects_remove(wall: Object, crossing: Iterable[Object]) -> None:
    """Stop `crossing` and their children from drawing on `wall`."""
    walls.require_local_wall(wall)
    removed = set(crossing)
    walls.set_listed_objects(wall, [obj for obj in walls.get_listed_objects(wall) if obj not in removed])
    registry.refresh_effects(wall.users_scene)


@run_in_transaction
def wall_look(wall: Object, look: str | None = None) -> Node:
    """Return the node whose inputs are the wall's look, after applying the preset `look` if one is given.

    A change of look needs no new bake.
    """
    walls.require_local_wall(wall)
    if look is not None:
        require_choice("look", look, LOOKS)
    material.require_local_ink(wall)
    if (group := ink_group.find_ink_group(wall)) and ink_group.is_shared(group, wall):
        material.ensure_own_group(wall)
    if (node := material.find_look_node(wall)) is None:
        raise SightlineError(f'Wall "{wall.name}" has no material with a "{material.LOOK_NAME}" node')
    if look:
        material.apply_look(wall, node, look)
    return node


@run_in_transaction
def wall_remove(wall: Object) -> None:
    """Delete the wall, or make it a plain mesh object if the user has changed its topology.

    Its baked files stay, since saved copies of this file can refer to them.
    """
    walls.require_local_wall(wall)
    scenes = wall.users_scene
    removal.remove_walls([wall])
    registry.refresh_effects(scenes)


@validate_arguments
def wall_delete_unused_bakes() -> list[Path]:
    """Delete this file's bakes that no saved file or backup refers to, and return their directories."""
    if not bpy.data.filepath:
        raise SightlineError("Save the file first: its bakes are found beside it")
    local_walls = filter_local_by_role(bpy.data.objects, WallRecord)
    return bake_files.delete_unused_bakes(
        {bake_files.get_parent_directory(wall, Path(bpy.data.filepath)) for wall in (None, *local_walls)}
    )

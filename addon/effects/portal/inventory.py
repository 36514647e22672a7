"""What the portals of some scenes require, read once for each refresh or check."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from bpy.types import Collection, Object, Scene

from ...core.errors import SightlineError
from ...core.scene.objects import include_instanced, is_helper
from ...core.scene.render_state import get_included_objects
from . import pane_shapes
from .pane_shapes import PaneShape
from .records import PortalRecord, get_portals, get_worlds


@dataclass(frozen=True, eq=False)
class Window:
    """A face of a portal that shows a world."""

    portal: Object
    face: str
    world: Collection
    shape: PaneShape


@dataclass(eq=False)
class SceneInventory:
    scene: Scene
    portals: list[Object]
    worlds: dict[Collection, Object] = field(default_factory=dict)  # With the first portal that shows each.
    windows: list[Window] = field(default_factory=list)
    # Why each face that is not in `windows` is skipped, with its portal.
    errors: dict[str, Object] = field(default_factory=dict)

    @property
    def has_passes(self) -> bool:
        return any(PortalRecord(portal).has_passes for portal in self.portals)

    @cached_property
    def outer_objects(self) -> list[Object]:
        """The user's objects outside the worlds. In a refresh, read it after the worlds are excluded."""
        return [obj for obj in get_included_objects(self.scene) if not is_helper(obj)] if self.worlds else []

    @cached_property
    def masked_objects(self) -> list[Object]:
        """Worlds show only through their windows, and the outer scene only outside them."""
        return [*self.outer_objects, *(obj for world in self.worlds for obj in world.all_objects)]

    @cached_property
    def outer_lights(self) -> list[Object]:
        """With their instancers, because EEVEE reads an instanced light's linking from its instancer."""
        instancers = [obj for obj in self.outer_objects if obj.instance_collection and find_lights([obj])]
        return [*instancers, *find_lights(self.outer_objects)]


def read_inventory(scene: Scene) -> SceneInventory:
    """The world of an invalid window stays out of view, so that it does not fill the outer scene."""
    inventory = SceneInventory(scene, get_portals(scene))
    assigned = {portal: get_worlds(portal) for portal in inventory.portals}
    errors = {
        world: _get_nesting_error(world, assigned)
        for world in {world for worlds in assigned.values() for world in worlds.values()}
    }
    for portal, worlds in assigned.items():
        for face, world in worlds.items():
            if error := errors[world]:
                inventory.errors[error] = portal
                continue
            inventory.worlds.setdefault(world, portal)
            try:
                inventory.windows.append(Window(portal, face, world, pane_shapes.compute_shape(portal, face)))
            except SightlineError as shape_error:
                inventory.errors[str(shape_error)] = portal
    return inventory


def _get_nesting_error(world: Collection, portals: Container[Object]) -> str | None:
    """Excluding `world` would also exclude a portal in it."""
    portal = next((obj for obj in world.all_objects if obj in portals), None)
    return portal and describe_nested_portal(world, portal)


def describe_nested_portal(world: Collection, portal: Object) -> str:
    return f'"{world.name}" holds the portal "{portal.name}". Move it out first'


def find_lights(objects: Iterable[Object]) -> list[Object]:
    """Return the lights among `objects`, and in the collections that they instance."""
    return [obj for obj in include_instanced(objects) if obj.type == "LIGHT"]

"""Portal's records, and the queries on them.

A portal has a pane for each face with a world. A world has two instancers of its collection in each scene:
the near one, which EEVEE masks in place, and the far one, which Cycles reaches through the pane.
Only `PortalRecord` holds the user's choices. A refresh derives everything else from it.
"""

from bpy.types import ID, Collection, Image, NodesModifier, Object, Scene, World

from ...core.nodes.modifiers import find_modifier
from ...core.storage.codecs import (
    BOOLEAN,
    FLOAT,
    FLOAT_ARRAY,
    INTEGER,
    STRING,
    BlockCodec,
    ListCodec,
    MapCodec,
)
from ...core.storage.records import Field, Record, filter_local_by_role
from .settings import FACES, WINDOW_FACE

FRAME_GROUP = "Sightline Portal Frame"
LIGHT_LINKS_KEY = "light links"  # The suffix of the `DerivedRecord.key` of every light linking collection.


class PortalRecord(Record, role="portal"):
    """On a box or a window. The keys of its maps are faces."""

    is_box = Field("is_box", BOOLEAN)
    is_flipped = Field("flipped", BOOLEAN)  # Whether a window opens against its mesh's normal.
    has_passes = Field("passes", BOOLEAN)
    worlds = Field("faces", MapCodec(BlockCodec(Collection)))
    skies = Field("skies", MapCodec(BlockCodec(World)))
    reach_objects = Field("reaching", MapCodec(ListCodec(BlockCodec(Object))))


class WalkInRecord(Record, role="walk"):
    """On a portal whose Walked In setting a bake has keyed, from before `BakedCurvesRecord`."""


class DerivedRecord(Record, role="portal_part"):
    """On each object and collection that a refresh creates. `key` and `source` identify it in its owner."""

    key = Field("key", STRING)
    source = Field("source", BlockCodec(Collection))
    members = Field("members", ListCodec(BlockCodec(ID)))  # The user's data-blocks that a refresh linked.


class DerivedListRecord(Record, role="portal_parts"):
    """On a portal or a scene: the derived data-blocks that it owns, by their identity tokens.

    Pointers in the other direction would keep a deleted portal in the file, because they count as users.
    """

    blocks = Field("blocks", MapCodec(BlockCodec(ID)))


class ProxyRecord(Record, role="proxy"):
    """On a derived object that replaces its parent in a far instance."""


class PaneRecord(Record, role="pane"):
    element_index = Field("index", INTEGER)  # In the uniform array of windows.
    outline = Field("shape", BlockCodec(Image))  # None for a rectangle.


class WorldRecord(Record, role="world"):
    """On a near instancer."""

    index = Field("index", INTEGER)  # From 1, because 0 is the outer scene. It is unique in the file.
    portal_size = Field("portal_size", FLOAT)  # When the world was assigned.


class LayoutRecord(Record, role="portal_layout"):
    """On a scene with worlds."""

    radius = Field("radius", FLOAT)
    distance = Field("distance", FLOAT)


class OuterLightRecord(Record, role="portal_outer_light"):
    """On a scene whose worlds have skies: the measured light of the scene's own World."""

    world_hash = Field("hash", STRING)
    coefficients = Field("coefficients", FLOAT_ARRAY)


class SkyRecord(Record, role="sky"):
    """On the material of a dome."""

    world = Field("world", BlockCodec(World))
    world_hash = Field("signature", STRING)
    world_light = Field("whole", FLOAT_ARRAY)
    dome_light = Field("dome", FLOAT_ARRAY)


class PaneMaterialRecord(Record, role="Sightline Portal Pane"):
    """The role is also the name of the material's library group."""


class CameraPaneMaterialRecord(Record, role="Sightline Portal Lens"):
    """The role is also the name of the material's library group."""


class RemovedLayerRecord(Record, role="portal_removed_layer"):
    """On an editing view layer that the commit removes."""


class HoleRecord(Record, role="hole"):
    """Dissolve's record, of which Portal reads only the presence."""


def is_box(portal: Object) -> bool:
    return PortalRecord(portal).is_box


def get_faces(portal: Object) -> list[str]:
    return list(FACES) if is_box(portal) else [WINDOW_FACE]


def resolve_face(portal: Object, face: str) -> str:
    return face if is_box(portal) else WINDOW_FACE


def get_face_number(portal: Object, face: str) -> int:
    return get_faces(portal).index(face) + 1


def get_pane_key(face: str) -> str:
    return f"pane {face}"


def get_worlds(portal: Object) -> dict[str, Collection]:
    """Return the world of each face that has one."""
    return {face: world for face, world in PortalRecord(portal).worlds.items() if world}


def get_reach_objects(portal: Object, face: str) -> list[Object]:
    """Return the objects that are marked to reach out through `face`, and are still in its world."""
    marked, world = PortalRecord(portal).reach_objects.get(face), get_worlds(portal).get(face)
    members = set(world.all_objects) if marked and world else set()
    return [obj for obj in marked or () if obj and obj in members]


def find_sky(world: Collection, portals: list[Object]) -> World | None:
    """Return the sky of `world`, which all faces that show it share. `portals` are those of one scene."""
    skies = (
        PortalRecord(portal).skies.get(face)
        for portal in portals
        for face, shown in get_worlds(portal).items()
        if shown == world
    )
    return next(filter(None, skies), None)


def find_frame_modifier(portal: Object) -> NodesModifier | None:
    return find_modifier(portal, FRAME_GROUP)


def get_portals(scene: Scene) -> list[Object]:
    """Return the scene's portals. A linked one has no worlds, and is left out."""
    return filter_local_by_role(scene.objects, PortalRecord)

"""A curved wall: one whose modifier makes it a shell around a surface, or prepares its own mesh for ink."""

import zlib

from bpy.types import Mesh, NodesModifier, Object, Scene, SubsurfModifier

from ...core.errors import SightlineError
from ...core.findings import Finding
from ...core.nodes import library, modifiers
from ...core.nodes.sockets import find_block_input, get_input, set_inputs
from ...core.scene.rna.nodes import get_node_group
from ...core.scene.rna.values import read_path, require_type
from ...core.storage.records import get_record
from . import geometry
from .mesh_reading import read_corner_vertices, read_points
from .records import WallRecord

GROUP_NAME = "Sightline Ink Shell"
_SHAPE_PRESERVING_TYPES = frozenset(
    {
        "COLLISION",
        "PARTICLE_SYSTEM",
        "TRIANGULATE",
        "WEIGHTED_NORMAL",
        "NORMAL_EDIT",
        "DATA_TRANSFER",
        "EDGE_SPLIT",
    }
    | {"UV_PROJECT", "UV_WARP", "VERTEX_WEIGHT_EDIT", "VERTEX_WEIGHT_MIX", "VERTEX_WEIGHT_PROXIMITY"}
)
# A flat wall's own material shows its ink on whatever these add within its rectangle.
_RECTANGLE_PRESERVING_TYPES = _SHAPE_PRESERVING_TYPES | {"SUBSURF", "SOLIDIFY", "BEVEL"}


def find_shell(wall: Object) -> NodesModifier | None:
    return modifiers.find_modifier(wall, GROUP_NAME)


def is_curved(wall: Object) -> bool:
    return find_shell(wall) is not None


def find_surface(wall: Object) -> Object | None:
    """Return the object whose evaluated mesh carries the ink of a curved wall. It can be `wall`."""
    if (shell := find_shell(wall)) is None:
        return None
    return wall if get_input(shell, "Use Own Mesh") else find_block_input(shell, "Surface", Object)


def require_surface(wall: Object) -> Object:
    surface = find_surface(wall)
    if surface is None or surface.type != "MESH":
        found = f'{surface.type} "{surface.name}"' if surface else "none"
        raise SightlineError(f'Wall "{wall.name}" needs a mesh as the Surface of its modifier, got {found}')
    if not (surface.library or surface.users_collection):
        raise SightlineError(f'Wall "{wall.name}" is on "{surface.name}", which was deleted. Remove the wall')
    return surface


def get_findings(wall: Object, scene: Scene) -> list[Finding]:
    """Cycles dices an adaptive surface as it renders, so no modifier can follow that shape."""
    surface = find_surface(wall)
    last = surface.modifiers[-1] if surface and surface.modifiers else None
    if not (
        surface
        and isinstance(last, SubsurfModifier)
        and last.show_render
        and last.use_adaptive_subdivision
        and read_path(scene, "render.engine", str) == "CYCLES"
    ):
        return []
    return [
        Finding(f'Wall "{wall.name}" cannot follow the Adaptive Subdivision of "{surface.name}". Turn it off')
    ]


def stays_flat(obj: Object, harmless_types: frozenset[str] = _SHAPE_PRESERVING_TYPES) -> bool:
    """Return whether the mesh of `obj` is flat, and nothing can deform it."""
    mesh = obj.data
    has_deformer = any(
        each.type not in harmless_types and library.get_source_name(get_node_group(each)) is None
        for each in obj.modifiers
    )
    return isinstance(mesh, Mesh) and not (has_deformer or mesh.shape_keys) and geometry.is_flat(mesh)


def find_required_surface(wall: Object) -> Object | None:
    """Return the mesh object that a flat wall must follow from now on, because it was edited or deformed."""
    if is_curved(wall) or wall.type != "MESH":
        return None
    record = get_record(wall, WallRecord)
    if (
        record.is_on_parent
        and (parent := wall.parent)
        and parent.type == "MESH"
        and (not stays_flat(parent) or compute_mesh_hash(parent) != record.surface_hash)
    ):
        return parent
    return None if stays_flat(wall, _RECTANGLE_PRESERVING_TYPES) else wall


def compute_mesh_hash(obj: Object) -> str:
    mesh = require_type(obj.data, Mesh)
    return f"{zlib.crc32(read_points(mesh)[read_corner_vertices(mesh)].tobytes()):08x}"


def refresh_shell(wall: Object) -> None:
    if surface := find_required_surface(wall):
        add_shell(wall, surface)


def add_shell(wall: Object, surface: Object) -> None:
    shell = modifiers.add_modifier(wall, "Sightline Ink", library.load_group(GROUP_NAME))
    modifiers.set_pinned(shell, True)
    set_inputs(shell, {"Use Own Mesh": True} if surface == wall else {"Surface": surface})


def remove_shell(wall: Object) -> None:
    for shell in modifiers.find_modifiers(wall, GROUP_NAME):
        modifiers.remove_modifier(shell)

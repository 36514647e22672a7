"""Which materials a set of objects shows, and what prevents patching them."""

from collections.abc import Callable, Iterable
from functools import cache

import bpy
from bpy.types import (
    ID,
    Collection,
    Material,
    Modifier,
    NodesModifier,
    NodeTree,
    Object,
    ParticleSystemModifier,
    Scene,
)

from ..findings import REFRESH, Finding
from ..nodes import graph
from ..nodes.modifiers import get_modifier_inputs
from ..scene import library_overrides
from ..scene.objects import SURFACE_TYPES, include_instanced, is_helper
from ..scene.render_state import get_depsgraph
from ..scene.rna.nodes import get_default_value
from ..scene.rna.values import require_value
from . import chain, fallback, generators, local_copies, outputs
from .stages import Stage

_BLOCK_SOCKET_TYPES = ("MATERIAL", "OBJECT", "COLLECTION")
_SHADED_TYPES = SURFACE_TYPES | {"VOLUME"}
_LINKED_REASON = "it is linked from another file, where this effect cannot override it"


def get_materials_by_object(objects: Iterable[Object]) -> dict[Object, list[Material]]:
    """Return every surface that `objects` show, also through instances and Geometry Nodes."""
    result: dict[Object, list[Material]] = {}
    get_cached_blocks = cache(get_tree_blocks)
    pending = include_instanced(objects)
    visited = set(pending)
    for obj in pending:
        if obj.type not in _SHADED_TYPES:
            continue
        blocks = get_shown_blocks(obj, get_cached_blocks)
        result[obj] = [block for block in blocks if isinstance(block, Material)]
        for block in (block for block in blocks if isinstance(block, Object | Collection)):
            sources = include_instanced([block] if isinstance(block, Object) else block.all_objects)
            added = [each for each in sources if each not in visited and not is_helper(each)]
            visited.update(added)
            pending.extend(added)
    return result


def get_shown_blocks(obj: Object, get_blocks: Callable[[NodeTree], list[ID]]) -> list[ID]:
    """Return what the slots and modifiers of `obj` show. `get_blocks` is a cache of `get_tree_blocks`."""
    if obj.type not in _SHADED_TYPES:
        return []
    blocks: list[ID] = [material for slot in obj.material_slots if (material := slot.material)]
    return blocks + [
        block for modifier in obj.modifiers for block in _get_modifier_blocks(modifier, get_blocks)
    ]


def override_linked_objects(objects: Iterable[Object], scene: Scene) -> None:
    """Override the linked ones of `objects`, so that their materials can be replaced with local copies."""
    if bpy.data.libraries:
        library_overrides.create_overrides(get_materials_by_object(objects), scene)


def prepare_materials(objects: Iterable[Object], scenes: Iterable[Scene]) -> set[Material]:
    """Return `assign_materials`, after replacing the stale local copies."""
    if not (objects := list(objects)):
        return set()
    local_copies.refresh_copies()
    return assign_materials(objects, scenes)


def assign_materials(objects: Iterable[Object], scenes: Iterable[Scene]) -> set[Material]:
    """Return the materials that `objects` show, after assigning local copies and the fallback material."""
    by_object = get_materials_by_object(objects)
    materials = {material for used in by_object.values() for material in used}
    materials = local_copies.replace_linked(materials, by_object)
    get_fallback = cache(fallback.ensure_material)
    for obj in by_object:
        if obj.type != "VOLUME" and fallback.is_unassigned(obj):
            fallback.assign_material(obj, get_fallback())
            materials.add(get_fallback())
    for obj in _filter_unassigned_geometry(by_object, scenes):
        fallback.assign_by_modifier(obj, get_fallback())
        materials.add(get_fallback())
    return materials


def find_unpatched_objects(objects: Iterable[Object], stage: Stage, scene: Scene) -> dict[Object, str | None]:
    """Return the objects that `stage` does not reach, each with the reason, or None if a refresh fixes it."""
    placed = set(include_instanced(objects))
    by_object = get_materials_by_object(placed)
    reasons: dict[Object, str | None] = dict.fromkeys(_filter_unassigned_geometry(by_object, [scene]))
    reasons |= {obj: "Grease Pencil has no shader nodes" for obj in placed if obj.type == "GREASEPENCIL"}
    linked, limit = {obj for obj in by_object if obj.library}, library_overrides.MAX_OBJECT_COUNT
    linked_reason = f"it is one of over {limit:,} linked objects" if len(linked) > limit else _LINKED_REASON
    if len(linked) <= limit and stage.overrides_linked_objects:
        linked -= placed
    is_patched = cache(
        lambda material: chain.is_applied(material, stage) and not local_copies.is_stale(material)
    )
    copies = local_copies.get_local_copies()
    for obj, materials in by_object.items():
        if fallback.is_unassigned(obj):
            reasons[obj] = "it is a volume with no material" if obj.type == "VOLUME" else None
        for material in (material for material in materials if not is_patched(material)):
            is_in_slot = any(slot.material == material for slot in obj.material_slots)
            reason = _get_obstacle(material, is_set_by_linked_nodes=material in copies and not is_in_slot)
            reasons[obj] = reason and f'its material "{material.name}" {reason}'
        if obj in reasons and obj in linked:
            reasons[obj] = linked_reason
    return {obj: reasons[obj] for obj in sorted(reasons, key=lambda obj: obj.name)}


def create_findings(
    reasons: dict[Object, str | None], consequence: str, fix: str | None = None
) -> list[Finding]:
    """`reasons` is the result of `find_unpatched_objects`. `fix` applies where a refresh does not help."""
    return [
        Finding(f'"{obj.name}" {consequence}: {reason}', fix)
        if reason
        else Finding(f'"{obj.name}" {consequence} until the next refresh', REFRESH)
        for obj, reason in reasons.items()
    ]


def _get_obstacle(material: Material, *, is_set_by_linked_nodes: bool) -> str | None:
    if material.is_missing:
        return "is in a library that is missing"
    if is_set_by_linked_nodes:
        return "is set by linked nodes, which Blender cannot override"
    return None if outputs.has_output(material) else "has no Material Output at its top level"


def _filter_unassigned_geometry(objects: Iterable[Object], scenes: Iterable[Scene]) -> list[Object]:
    modified = list(filter(generators.can_generate_faces, objects))
    if modified:
        generators.tag_stale_geometry()
    depsgraphs = [get_depsgraph(scene) for scene in scenes] if modified else []
    return [
        obj for obj in modified if any(fallback.has_unassigned_geometry(obj, each) for each in depsgraphs)
    ]


def _get_modifier_blocks(modifier: Modifier, get_blocks: Callable[[NodeTree], list[ID]]) -> list[ID]:
    """Return the materials, objects and collections that `modifier` can put into its result."""
    if isinstance(modifier, ParticleSystemModifier):
        settings = require_value(require_value(modifier.particle_system).settings)
        return [block for block in (settings.instance_object, settings.instance_collection) if block]
    if not isinstance(modifier, NodesModifier) or modifier.node_group is None:
        return []
    values = (getattr(settings, "value", None) for settings in get_modifier_inputs(modifier).values())
    return get_blocks(modifier.node_group) + [value for value in values if isinstance(value, ID)]


def get_tree_blocks(tree: NodeTree) -> list[ID]:
    nodes = graph.collect_nodes(tree)
    sockets = (socket for node in nodes for socket in node.inputs if socket.type in _BLOCK_SOCKET_TYPES)
    values = [get_default_value(socket) for socket in sockets if not socket.is_linked]
    values += [getattr(node, kind.lower(), None) for node in nodes for kind in _BLOCK_SOCKET_TYPES]
    return [value for value in values if isinstance(value, ID)]

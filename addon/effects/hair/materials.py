"""Hair Cull's uses of materials: shader inputs that are stored on the strands, and the debug colors."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache

import bpy
from bpy.types import (
    Material,
    MaterialSlot,
    Node,
    NodeSocket,
    NodeTree,
    Object,
    ShaderNodeAttribute,
    ShaderNodeBsdfPrincipled,
)

from ...core.materials import chain, local_copies, usage
from ...core.materials.records import get_stages
from ...core.materials.stages import BRIGHTNESS
from ...core.nodes import graph, library
from ...core.scene.rna.curves import get_curves
from ...core.scene.rna.values import require_type, require_value
from ...core.scene.rna.writes import set_attribute
from ...core.storage.orphans import PurgeableRecord, mark_purgeable
from ...core.storage.ownership import (
    disown_block,
    find_duplicates,
    is_user_owned,
    mark_unique,
    store_content_hash,
)
from ...core.storage.records import (
    Record,
    create_record,
    delete_record,
    filter_by_role,
    filter_local_by_role,
    find_record,
    has_record,
    is_local,
)
from ...core.updates.automatic import is_automatic
from . import brightness_table
from .particle_strands import GENERATED
from .records import (
    ConvertedRecord,
    DebugMaterialRecord,
    GeneratedNodeRecord,
    RandomNodeRecord,
    filter_managed,
    is_culled,
    is_managed,
)

_GENERATED_TEXTURE_TYPES = {
    *("TEX_BRICK", "TEX_CHECKER", "TEX_GABOR", "TEX_GRADIENT"),
    *("TEX_MAGIC", "TEX_NOISE", "TEX_VORONOI", "TEX_WAVE"),
}


@dataclass(frozen=True)
class _StrandInput:
    """A shader input that a library group replaces with a value that is stored on the strands."""

    group_name: str
    record_type: type[Record]
    source_type: str  # The type of the node that outputs it.
    output_name: str
    marker_name: str  # Another output of that node. The group ignores its link, which identifies the node.
    implicit_types: Collection[str]  # The types of the nodes that read it through an unlinked input.
    implicit_name: str

    def is_implicit(self, socket: NodeSocket) -> bool:
        return socket.name == self.implicit_name and require_value(socket.node).type in self.implicit_types


# Renderers hash a strand's index, so deleting strands would change the colors on every frame.
_RANDOM = _StrandInput(
    "Sightline Strand Random",
    RandomNodeRecord,
    "HAIR_INFO",
    "Random",
    "Is Strand",
    {"BSDF_HAIR_PRINCIPLED"},
    "Random",
)
# Particle hair has these in the emitter's texture space, and a Curves object in its own space.
_GENERATED = _StrandInput(
    "Sightline Strand Generated",
    GeneratedNodeRecord,
    "TEX_COORD",
    "Generated",
    "Normal",
    _GENERATED_TEXTURE_TYPES,
    "Vector",
)


def get_materials_by_groom(grooms: Iterable[Object]) -> dict[Object, list[Material]]:
    """Return the materials that each groom's strands can have."""
    get_tree_blocks, result = cache(usage.get_tree_blocks), {}
    for groom in grooms:
        # A slot that is linked to the object hides the data's material.
        hidden = set(get_curves(groom).materials) - {slot.material for slot in groom.material_slots}
        result[groom] = [
            block
            for block in dict.fromkeys(usage.get_shown_blocks(groom, get_tree_blocks))
            if isinstance(block, Material) and not (block in hidden or has_record(block, DebugMaterialRecord))
        ]
    return result


def sync_linked_materials(objects: Iterable[Object]) -> None:
    """Give a groom local copies of the linked materials that need a patch, for as long as they do.

    An override of Curves data saves no material, so the copy goes in a slot that is linked to the object.
    """
    if not bpy.data.libraries or is_automatic():
        return
    grooms = [obj for obj in objects if obj.type == "CURVES" and obj.is_editable]
    if any(map(is_culled, grooms)):
        local_copies.refresh_copies()
    for groom in grooms:
        for slot, original in zip(groom.material_slots, get_curves(groom).materials, strict=False):
            is_required = original is not None and _needs_patch(groom, original)
            source = _find_copied_material(slot)
            if source and not (is_required and source == original) and _can_release_copy(groom, slot):
                set_attribute(slot, "material", None)
                set_attribute(slot, "link", "DATA")
                chain.schedule_clean_up()
            if original and is_required and slot.link == "DATA":
                set_attribute(slot, "link", "OBJECT")
                set_attribute(slot, "material", local_copies.ensure_copy(original))
            elif slot.link == "DATA" and _is_unsaved_copy(groom, original):
                set_attribute(slot, "link", "OBJECT")
                set_attribute(slot, "material", original)


def has_outdated_copy(groom: Object) -> bool:
    """Return whether a library has changed or replaced a material of which `groom` has a local copy."""
    return any(
        (source := _find_copied_material(slot))
        and (
            local_copies.is_stale(require_value(slot.material))
            or (source != original and _can_release_copy(groom, slot))
        )
        for slot, original in zip(groom.material_slots, get_curves(groom).materials, strict=False)
    )


def _is_unsaved_copy(groom: Object, material: Material | None) -> bool:
    """Return whether another effect has put the local copy `material` in an override of Curves data."""
    is_copy = material is not None and has_record(material, local_copies.LocalCopyRecord)
    is_needed = material is not None and set(get_stages(material)) - {BRIGHTNESS}
    return bool(get_curves(groom).override_library and is_copy and is_needed)


def _needs_patch(groom: Object, linked: Material) -> bool:
    """Only top-level nodes count, because the groups in a local copy stay linked."""
    if is_local(linked) or linked.is_missing or linked.node_tree is None or not is_culled(groom):
        return False
    lacks_stage = brightness_table.has_correction(groom) and BRIGHTNESS not in get_stages(linked)
    return lacks_stage or (
        is_managed(groom) and any(_get_readers(node, _RANDOM) for node in linked.node_tree.nodes)
    )


def _find_copied_material(slot: MaterialSlot) -> Material | None:
    record = find_record(slot.material, local_copies.LocalCopyRecord) if slot.link == "OBJECT" else None
    return record and record.original


def _can_release_copy(groom: Object, slot: MaterialSlot) -> bool:
    """Return False if the slot is the asset's choice, or if another effect or the user needs the copy."""
    copy, original = require_value(slot.material), _find_copied_material(slot)
    if groom.override_library:
        slots = require_type(groom.override_library.reference, Object).material_slots
        is_own_link = all(each.link == "DATA" for each in slots if each.slot_index == slot.slot_index)
    else:
        is_own_link = original == get_curves(groom).materials[slot.slot_index]
    return is_own_link and set(get_stages(copy)) <= {BRIGHTNESS} and not is_user_owned(copy, original)


def patch_strand_inputs(objects: Collection[Object]) -> None:
    """Link the stored values in exactly the materials of the culled and the converted ones of `objects`."""
    _patch_materials(culled := filter_managed(objects), _RANDOM)
    grooms = (
        obj for obj in {*culled, *filter_local_by_role(objects, ConvertedRecord)} if obj.type == "CURVES"
    )
    _patch_materials((obj for obj in grooms if GENERATED in get_curves(obj).attributes), _GENERATED)


def _patch_materials(grooms: Iterable[Object], strand_input: _StrandInput) -> None:
    by_object = usage.get_materials_by_object(grooms)
    materials = {material for obj, used in by_object.items() if obj.type == "CURVES" for material in used}
    required = {
        graph.get_tree(node) for material in materials for node in graph.collect_nodes(material.node_tree)
    }
    trees = required
    if library.find_group(strand_input.group_name):
        trees = [*(material.node_tree for material in bpy.data.materials), *bpy.data.node_groups]
    for tree in trees:
        if tree and tree.type == "SHADER" and tree.is_editable and not library.get_source_name(tree):
            (_add_nodes if tree in required else _remove_nodes)(tree, strand_input)


def ensure_debug_material() -> Material:
    materials = filter_local_by_role(bpy.data.materials, DebugMaterialRecord)
    duplicates = find_duplicates(materials)
    if original := next((material for material in materials if material not in duplicates), None):
        return original
    material = create_debug_material()
    create_record(mark_unique(mark_purgeable(material)), DebugMaterialRecord)
    store_content_hash(material)
    return material


def create_debug_material() -> Material:
    material = bpy.data.materials.new("Sightline Hair Debug")
    tree = require_value(material.node_tree)
    shader = graph.get_node_by_type(tree, ShaderNodeBsdfPrincipled)
    color = graph.add_node(tree, ShaderNodeAttribute, (-450, 100), attribute_name="sightline_debug")
    graph.link_sockets(graph.get_output_socket(color, "Color"), graph.get_input_socket(shader, "Base Color"))
    return material


def disown_duplicates() -> None:
    for duplicate in find_duplicates(filter_local_by_role(bpy.data.materials, DebugMaterialRecord)):
        disown_block(duplicate, DebugMaterialRecord, PurgeableRecord)


def _get_readers(node: Node, strand_input: _StrandInput) -> list[NodeSocket]:
    """Return the inputs that get the unstored value from `node`, or implicitly as inputs of `node`."""
    if node.type == strand_input.source_type:
        links = node.outputs[strand_input.output_name].links or ()
        return [link.to_socket for link in links if link.to_socket and not link.is_muted]
    sockets = node.inputs if node.type in strand_input.implicit_types else ()
    return [socket for socket in sockets if strand_input.is_implicit(socket) and not socket.is_linked]


def _add_nodes(tree: NodeTree, strand_input: _StrandInput) -> None:
    for node in list(tree.nodes):
        if not (targets := _get_readers(node, strand_input)):
            continue
        x, y = node.location_absolute[:]
        replacement = graph.add_group_node(
            tree, library.load_group(strand_input.group_name), (x - 240, y - 260)
        )
        create_record(replacement, strand_input.record_type)
        for target in targets:
            graph.link_sockets(replacement.outputs[0], target)
        if node.type == strand_input.source_type:
            graph.link_sockets(node.outputs[strand_input.marker_name], replacement.inputs["Replaces"])


def _remove_nodes(tree: NodeTree, strand_input: _StrandInput) -> None:
    for node in filter_by_role(tree.nodes, strand_input.record_type):
        targets = [target for socket in node.outputs for target in graph.get_target_sockets(socket)]
        if replaced := _find_replaced_node(node, strand_input):
            for target in targets:
                is_muted = graph.get_source_socket(target) is None
                graph.link_sockets(replaced.outputs[strand_input.output_name], target)
                # The inverse of `link_sockets` removes the new link, so this write needs none.
                for link in target.links or ():
                    link.is_muted = is_muted
        elif not all(map(strand_input.is_implicit, targets)):
            # The user has duplicated the node or linked it elsewhere, so their shader needs it.
            delete_record(node, strand_input.record_type)
            continue
        graph.remove_node(node)


def _find_replaced_node(node: Node, strand_input: _StrandInput) -> Node | None:
    socket = node.inputs.get("Replaces")
    sources = (link.from_node for link in (socket.links if socket else None) or ())
    return next((source for source in sources if source and source.type == strand_input.source_type), None)

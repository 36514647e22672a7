"""A wall's material, which passes its ink group through the Look node."""

import bpy
from bpy.types import Material, Mesh, Node, NodeTree, Object, ShaderNodeOutputMaterial

from ...core.nodes import graph, library
from ...core.nodes.sockets import set_inputs
from ...core.scene.blocks import remap_to_new_block
from ...core.scene.linked_data import require_local
from ...core.scene.rna.nodes import get_node_group
from ...core.scene.rna.render_settings import get_cycles_material_settings, set_diffuse_color
from ...core.scene.rna.values import require_type, require_value
from ...core.scene.rna.writes import set_attribute
from ...core.storage.orphans import PurgeableRecord, mark_purgeable
from ...core.storage.ownership import ContentRecord, compute_content_hash, is_edited, store_content_hash
from ...core.storage.records import filter_local_by_role, find_record, get_record, has_record, is_local
from ...core.transaction import on_rollback
from . import age_ramp, ink_group, scene_groups, shell
from .looks import LOOKS, RAMPS
from .records import WallRecord

LOOK_NAME = "Sightline Ink Look"
_FIRST_OUTPUT_COUNT = 8  # Of the ink group in format 1. `age_ramp.add_ramp` links the others.


def find_look_node(wall: Object) -> Node | None:
    trees = (each.node_tree for each in ink_group.get_slot_materials(wall))
    return next((node for tree in trees for node in graph.find_group_nodes(tree, LOOK_NAME)), None)


def get_node_material(wall: Object, node: Node) -> Material:
    return next(each for each in ink_group.get_slot_materials(wall) if each.node_tree == node.id_data)


def apply_look(wall: Object, node: Node, look: str) -> None:
    set_inputs(node, LOOKS[look])
    if look in RAMPS:
        _add_ramps(get_node_material(wall, node))
        if ramp := age_ramp.find_ramp(node):
            age_ramp.set_stops(ramp, RAMPS[look])


def create_material(name: str, group: NodeTree) -> Material:
    """Return a new material that shows the ink group `group`."""
    material = mark_purgeable(bpy.data.materials.new(name))
    material.surface_render_method = "BLENDED"
    set_diffuse_color(material, (0.2, 0.5, 1.0, 0.12))  # So that the wall is transparent in Solid mode too.
    get_cycles_material_settings(material).emission_sampling = "NONE"
    tree = require_value(material.node_tree)
    tree.nodes.clear()
    ink = graph.add_group_node(tree, group, (-560, 300))
    look = graph.add_group_node(tree, library.load_group(LOOK_NAME), (-280, 300))
    _link_ink(ink, look, _FIRST_OUTPUT_COUNT)
    output = graph.add_node(tree, ShaderNodeOutputMaterial, (40, 300))
    graph.link_sockets(look.outputs[0], graph.get_input_socket(output, "Surface"))
    store_content_hash(material, [look.name])  # The look's values are settings of the wall.
    return material


def needs_material(wall: Object) -> bool:
    """Return whether the wall has Sightline's mesh with no material. Any other assignment is the user's."""
    mesh = wall.data
    is_managed = isinstance(mesh, Mesh) and is_local(mesh) and has_record(mesh, PurgeableRecord)
    return is_managed and not ink_group.get_slot_materials(wall)


def refresh_material(wall: Object) -> None:
    """Create the wall's ink group and its material, if it is new or if the user has deleted them."""
    group = ink_group.find_ink_group(wall) or _create_own_group(wall, None)
    if is_local(group) and ink_group.is_curved_group(group) != shell.is_curved(wall):
        group = ensure_own_group(wall)
    get_record(wall, WallRecord).ink_group = group
    if is_local(group):
        # An upgraded group is a new copy of the template.
        ink_group.mark_state_nodes(group)
        scene_groups.set_scene_groups(group, scene_groups.get_scene_groups(group))
        for each in (group, *scene_groups.get_scene_groups(group).values()):
            if not ink_group.get_stale_key(each):
                ink_group.renew_stale_key(each)
    if needs_material(wall):
        if not wall.material_slots:
            mesh = require_type(wall.data, Mesh)
            mesh.materials.append(None)
            on_rollback(mesh, mesh.materials.clear)
        set_attribute(wall.material_slots[0], "material", create_material(wall.name, group))
    for each in filter_local_by_role(ink_group.get_slot_materials(wall), PurgeableRecord):
        if not age_ramp.has_had_ramp(each):
            _add_ramps(each)


def require_local_ink(wall: Object) -> None:
    """A wall that was made local can still have a linked ink group."""
    if group := ink_group.find_ink_group(wall):
        require_local(group)


def ensure_own_group(wall: Object) -> NodeTree:
    """Return an ink group that has all its state nodes and that was made for `wall`."""
    group = ink_group.find_ink_group(wall)
    if group is None or ink_group.is_shared(group, wall):
        return _create_own_group(wall, group)
    if ink_group.fits_wall(group, wall):
        return group
    # The purge keeps the edited group, as the user's.
    replacement = ink_group.create_ink_group(wall)
    if ink_group.is_curved_group(group) == ink_group.is_curved_group(replacement):
        scene_groups.set_scene_groups(replacement, scene_groups.get_scene_groups(group))
    unedited = [each for each in ink_group.get_slot_materials(wall) if is_local(each) and not is_edited(each)]
    remap_to_new_block(group, replacement)
    for each in unedited:
        _store_hash(each)  # A curved wall's group has more outputs.
    return replacement


def _create_own_group(wall: Object, previous: NodeTree | None) -> NodeTree:
    """Put a new group in place of `previous` in the wall's materials, and copy those that are shared."""
    is_complete = previous and ink_group.fits_wall(previous, wall)
    group = ink_group.create_ink_group(wall, previous if is_complete else None)
    scene_groups.set_scene_groups(group, {})  # Those of `previous` are projected from another wall.
    for index, material in enumerate([slot.material for slot in wall.material_slots]):
        if not (material and is_local(material) and _find_ink_nodes(material, previous)):
            continue
        if previous and wall.data and wall.data.users > 1:
            set_attribute(wall, "data", wall.data.copy())
        if previous and material.users > 1:
            material = require_type(material.copy(), Material)
            set_attribute(wall.material_slots[index], "material", material)
        for node in _find_ink_nodes(material, previous):
            set_attribute(node, "node_tree", group)
            for look in () if previous else graph.find_group_nodes(material.node_tree, LOOK_NAME):
                _link_ink(node, look)
                if (ramp := age_ramp.find_ramp_node(look)) and not (
                    target := graph.get_input_socket(ramp, 0)
                ).is_linked:
                    graph.link_sockets(node.outputs["Age"], target)
    return group


def _find_ink_nodes(material: Material, group: NodeTree | None) -> list[Node]:
    """With None, return the node that a deleted group has left empty in Sightline's material."""
    nodes = require_value(material.node_tree).nodes
    matching = [node for node in nodes if node.type == "GROUP" and get_node_group(node) == group]
    return matching if group else matching[:1] * has_record(material, PurgeableRecord)


def _add_ramps(material: Material) -> None:
    inks = graph.find_group_nodes(material.node_tree, ink_group.SOURCE_NAME)
    for ink, look in zip(inks, graph.find_group_nodes(material.node_tree, LOOK_NAME), strict=False):
        if age_ramp.can_add_ramp(ink, look):
            is_unedited = not is_edited(material) or _equals_new_material(
                material, require_value(get_node_group(ink))
            )
            age_ramp.add_ramp(material, ink, look)
            if is_unedited:
                _store_hash(material)


def _equals_new_material(material: Material, group: NodeTree) -> bool:
    """The outputs that an upgrade adds to the ink group change the hash of an unedited material."""
    record = get_record(material, ContentRecord)
    unedited = create_material("Unedited", group)
    expected = get_record(unedited, ContentRecord).content_hash
    bpy.data.materials.remove(unedited)
    return compute_content_hash(material, record.state_nodes) == expected


def _store_hash(material: Material) -> None:
    if record := find_record(material, ContentRecord):
        store_content_hash(material, record.state_nodes)


def _link_ink(ink: Node, look: Node, output_count: int | None = None) -> None:
    for source in ink.outputs[:output_count]:
        if (target := look.inputs.get(source.name)) and not target.is_linked:
            graph.link_sockets(source, target)

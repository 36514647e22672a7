"""Recognizes the copies of a character, so that what is computed for one at rest serves them all."""

import hashlib
from collections.abc import Hashable
from functools import cache

import bpy
import numpy as np
from bpy.types import ID, Curves, Mesh, Modifier, NodesModifier, Object

from ...core.nodes.modifiers import get_modifier_inputs
from ...core.scene.rna.curves import get_curves
from ...core.scene.rna.nodes import get_output_attribute_names
from ...core.scene.rna.values import copy_value, get_rna_properties, require_type
from . import kinds, stack
from .curve_arrays import compute_digest, read_attributes, read_curves

# These move only vertices, which the generators undo through the rest position.
DEFORMING_TYPES = {
    *("ARMATURE", "CAST", "CLOTH", "COLLISION", "CORRECTIVE_SMOOTH", "CURVE", "DISPLACE", "HOOK", "LATTICE"),
    *("LAPLACIANDEFORM", "LAPLACIANSMOOTH", "MESH_CACHE", "MESH_DEFORM", "SHRINKWRAP", "SIMPLE_DEFORM"),
    *("SMOOTH", "SOFT_BODY", "SURFACE_DEFORM", "WARP", "WAVE"),
}
_STATE_PROPERTIES = {"name", "is_active", "show_expanded", "show_viewport", "use_pin_to_last", "node_group"}


class GroomIdentities:
    """Reads each data-block once. It is valid for one operation."""

    def __init__(self) -> None:
        self._get_curves_digest = cache(_compute_curves_digest)
        self._get_mesh_digest = cache(_compute_mesh_digest)
        self.get_key = cache(self._compute_key)

    def _compute_key(self, groom: Object) -> Hashable:
        """Grooms with equal keys differ only in their pose, their animation and their own materials."""
        curves = get_curves(groom)
        surface = curves.surface
        modifiers = [_describe_modifier(each, surface) for each in stack.get_user_modifiers(groom)]
        key: list[object] = [self._get_curves_digest(curves), curves.surface_uv_map, modifiers]
        if surface and isinstance(surface.data, Mesh):
            is_child = groom.parent == surface and groom.parent_type == "OBJECT"
            to_surface = (
                groom.matrix_parent_inverse @ groom.matrix_basis
                if is_child
                else surface.matrix_world.inverted_safe() @ groom.matrix_world
            )
            key += [
                (np.round(np.array(to_surface), 5) + 0.0).tolist(),  # The sum turns -0.0 into 0.0.
                self._get_mesh_digest(surface.data),
                surface.vertex_groups.keys(),
                surface.add_rest_position_attribute,
                [
                    each.type in DEFORMING_TYPES or _describe_modifier(each, None)
                    for each in surface.modifiers
                ],
            ]
        return repr(key)


def _describe_modifier(modifier: Modifier, surface: Object | None) -> list[object]:
    def describe_value(value: object) -> object:
        if isinstance(value, ID):
            return "surface" if value == surface else value.session_uid
        return copy_value(value)

    is_nodes = isinstance(modifier, NodesModifier)
    structs = (modifier, *(get_modifier_inputs(modifier).values() if is_nodes else ()))
    return [
        modifier.type,
        describe_value(kinds.get_stock_group(modifier)),
        is_nodes and sorted(get_output_attribute_names(modifier)),
        *(
            describe_value(getattr(struct, each.identifier))
            for struct in structs
            for each in get_rna_properties(struct)
            if not (each.is_readonly or each.identifier in _STATE_PROPERTIES)
        ),
    ]


def _compute_curves_digest(curves: Curves) -> str:
    return compute_digest(read_curves(curves))


def _compute_mesh_digest(mesh: Mesh) -> str:
    """It reads a copy, because reading expands an attribute that is stored as a single value."""
    digest, copy = hashlib.sha256(), require_type(mesh.copy(), Mesh)
    try:
        attributes = read_attributes(copy, includes=(".corner_vert",))
    finally:
        bpy.data.meshes.remove(copy)
    for name, attribute in sorted(attributes.items()):
        digest.update(name.encode() + attribute.values.tobytes())
    weights = [(vertex.index, each.group, each.weight) for vertex in mesh.vertices for each in vertex.groups]
    digest.update(np.array(weights).tobytes())
    return digest.hexdigest()

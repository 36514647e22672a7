"""Panes: the surfaces through which Cycles moves its rays, and from which EEVEE's mask is measured."""

import bpy
import numpy as np
from bpy.types import CopyTransformsConstraint, Image, Material, Object, ShaderNodeOutputMaterial

from ...core.nodes import graph, library
from ...core.scene.drivers import DriverExpression, DriverVariable, create_copy_expression
from ...core.scene.rna.render_settings import get_cycles_material_settings, set_diffuse_color
from ...core.scene.rna.values import require_type, require_value
from ...core.scene.rna.writes import restore_on_rollback, set_attribute
from ...core.storage.orphans import mark_purgeable
from ...core.storage.ownership import find_duplicates, mark_unique, store_content_hash
from ...core.storage.records import Record, create_record, ensure_record, filter_local_by_role, find_record
from ...core.transaction import on_rollback
from . import outline, settings
from .derived_data import IDENTITY_TRANSFORM, VISIBILITY_PATHS, Synchronizer
from .inventory import Window
from .pane_shapes import PaneShape, reverse_face
from .records import PaneMaterialRecord, PaneRecord, get_pane_key
from .window_uniforms import create_entered_variable
from .worlds import WorldSlot, fill_indices

_HIDDEN_RAYS = dict.fromkeys(("visible_shadow", "visible_diffuse", "visible_volume_scatter"), False)


def allocate_indices(sync: Synchronizer, windows: list[Window]) -> dict[Window, int]:
    """Give each window the uniform element that it has, or else the lowest free one."""
    records = {window: find_record(_find_pane(sync, window), PaneRecord) for window in windows}
    return fill_indices({window: each.element_index if each else -1 for window, each in records.items()}, 0)


def sync_pane(sync: Synchronizer, window: Window, slot: WorldSlot, element_index: int) -> Object:
    portal, shape, previous = window.portal, window.shape, _find_pane(sync, window)
    previous_mesh = previous and previous.data
    mesh = sync.ensure_mesh(
        previous, "Pane", (shape.vertices, shape.faces), ensure_material(sync, PaneMaterialRecord)
    )
    name = f"{portal.name} {settings.get_face_label(window.face)}"
    pane = sync.ensure_object(portal, get_pane_key(window.face), name, mesh)
    record = find_record(pane, PaneRecord)
    has_outline = (
        record is not None and mesh == previous_mesh and (record.outline is None) == shape.is_rectangle
    )
    if sync.needs_update(not has_outline):
        ensure_record(pane, PaneRecord).outline = None if shape.is_rectangle else _create_outline(shape)
    if sync.needs_update(pane != previous or PaneRecord(pane).element_index != element_index):
        PaneRecord(pane).element_index = element_index
    sync.link_beside(pane, portal)
    if sync.needs_update(pane.parent != portal):
        restore_on_rollback(pane, "matrix_parent_inverse")  # Assigning the parent resets it.
        set_attribute(pane, "parent", portal)
    color = (*settings.FACES[window.face][1], 1.0)
    sync.set_attributes(
        pane, matrix_parent_inverse=shape.matrix, color=color, **IDENTITY_TRANSFORM, **_HIDDEN_RAYS
    )
    sync.set_properties(pane, sightline_jump=slot.offset)
    sync.set_drivers(pane, '["sightline_debug"]', create_copy_expression(portal, settings.FACE_COLORS.path))
    for path in VISIBILITY_PATHS:
        variables = {
            "on": DriverVariable(portal, settings.SHOW_WORLDS.path),
            "hidden": DriverVariable(portal, path),
        }
        sync.set_drivers(pane, path, DriverExpression("hidden or not on", variables))
    return pane


def sync_exit_pane(sync: Synchronizer, window: Window, pane: Object, slot: WorldSlot) -> None:
    """The pane's counterpart in the far instance. It faces inward, and exists while the camera is inside."""
    portal, key = window.portal, f"exit pane {window.face}"
    geometry = window.shape.vertices, list(map(reverse_face, window.shape.faces))
    material = ensure_material(sync, PaneMaterialRecord)
    mesh = sync.ensure_mesh(sync.find_block(portal, key), "Pane", geometry, material)
    exit_pane = sync.ensure_object(portal, key, f"{pane.name} Exit", mesh)
    sync.link_beside(exit_pane, portal)
    sync.set_attributes(exit_pane, **IDENTITY_TRANSFORM | {"location": slot.offset}, **_HIDDEN_RAYS)
    sync.set_properties(exit_pane, sightline_jump=[-each for each in slot.offset])
    constraints = exit_pane.constraints
    constraint = next((each for each in constraints if isinstance(each, CopyTransformsConstraint)), None)
    if sync.needs_update(constraint is None):
        constraint = constraints.new("COPY_TRANSFORMS")
        on_rollback(exit_pane, lambda: constraints.remove(constraints[-1]))
    # The result is the object's own translation times the pane's matrix.
    sync.set_attributes(require_value(constraint), target=pane, mix_mode="AFTER_FULL")
    sync.set_hidden(exit_pane, DriverExpression("not entered", {"entered": create_entered_variable(pane)}))


def ensure_material(sync: Synchronizer, record_type: type[Record]) -> Material:
    """Return the material of a surface that only moves rays. Its group has an output for each engine."""
    materials = filter_local_by_role(bpy.data.materials, record_type)
    if not sync.needs_update(not materials):
        duplicates = find_duplicates(materials)
        return next(material for material in materials if material not in duplicates)
    material = mark_unique(mark_purgeable(bpy.data.materials.new(record_type.role)))
    create_record(material, record_type)
    # It then writes no depth, which would make a coplanar surface black.
    material.surface_render_method = "BLENDED"
    set_diffuse_color(material, (1.0, 1.0, 1.0, 0.1))
    get_cycles_material_settings(material).emission_sampling = "NONE"
    tree = require_value(material.node_tree)
    tree.nodes.clear()
    group = graph.add_group_node(tree, library.load_group(record_type.role))
    for row, socket in enumerate(group.outputs):
        output = graph.add_node(tree, ShaderNodeOutputMaterial, (280, -170 * row), target=socket.name.upper())
        graph.link_sockets(socket, graph.get_input_socket(output, 0))
    store_content_hash(material)
    return material


def _find_pane(sync: Synchronizer, window: Window) -> Object | None:
    pane = sync.find_block(window.portal, get_pane_key(window.face))
    return pane and require_type(pane, Object)


def _create_outline(shape: PaneShape) -> Image:
    field = outline.compute_distance_field(np.array(shape.vertices)[:, :2], shape.faces)
    image = bpy.data.images.new("Window Outline", outline.RESOLUTION, outline.RESOLUTION, is_data=True)
    image.pixels.foreach_set(np.repeat(field, 4).astype(np.float32).data)
    image.pack()
    return mark_purgeable(image)

"""What a groom's bakes read, in forms that are quick to get: for dirty tracking, and to verify a worker."""

from contextlib import suppress

import numpy as np
from bpy.types import ID, Collection, Depsgraph, Modifier, NodesModifier, Object, Scene

from ...core.baking.probes import compute_object_probe
from ...core.nodes import graph
from ...core.nodes.modifiers import get_modifier_inputs
from ...core.nodes.sockets import get_input
from ...core.scene.rna.application import get_animation_data
from ...core.scene.rna.curves import get_curves
from ...core.scene.rna.nodes import get_animated_paths, get_default_value, get_node_group
from ...core.scene.rna.values import copy_value, get_rna_properties, require_value
from . import evaluation, kinds, stack
from .curve_arrays import compute_digest, read_curves
from .kinds import Kind, classify_modifier

_BLOCK_SOCKET_TYPES = {"OBJECT", "COLLECTION", "IMAGE"}
_TRANSFORM_PATHS = {"location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle", "scale"}
_EDITOR_PROPERTIES = {
    *("name", "is_active", "use_pin_to_last", "node_group", "levels", "sculpt_levels"),
    *("show_viewport", "show_expanded", "show_in_editmode", "show_on_cage", "show_group_selector"),
}


def compute_groom_probe(groom: Object, scene: Scene, frames: list[int]) -> list[float]:
    """Describe the groom's surface, and each Python driver that it depends on. No modifier of it runs."""
    meshes = [each for each in (get_curves(groom).surface, *stack.get_driver_targets(groom).values()) if each]
    probe = compute_object_probe(scene, meshes, frames)
    with evaluation.open_evaluation(scene) as current:
        copy = current.add_groom(groom, ())
        render = current.open_depsgraph([*meshes, *_get_rest_objects(groom)])
        for frame in frames:
            depsgraph = render.set_frame(frame)
            probe += np.ravel(np.array(copy.evaluated_get(depsgraph).matrix_world)).tolist()
            probe += _read_python_drivers(depsgraph)
    return probe


def get_rest_blocks(groom: Object) -> list[ID]:
    """Return the data-blocks that shape the groom at rest. The camera and the pose are not among them.

    Neither is its Curves data, which Blender reports as updated whenever the surface moves.
    """
    surface = get_curves(groom).surface
    blocks = [*_get_stack_blocks(groom), groom.animation_data and groom.animation_data.action]
    # With no surface deformation, the stack itself can follow the pose.
    is_at_rest = groom.parent == surface and Kind.DEFORMER in map(
        classify_modifier, stack.get_user_modifiers(groom)
    )
    blocks += [surface.data, None if is_at_rest else surface] if surface else []
    return [block for block in dict.fromkeys(blocks) if block]


def read_rest_values(groom: Object) -> list[object]:
    """Return the guides' digest, and the settings of the modifiers that shape the groom at rest."""
    surface = get_curves(groom).surface
    modifiers = [*stack.get_user_modifiers(groom), *(surface.modifiers if surface else ())]
    animated: dict[ID, set[str]] = {obj: get_animated_paths(obj) for obj in (groom, surface) if obj}
    values = [read_modifier_values(each, animated[require_value(each.id_data)]) for each in modifiers]
    is_moving = not animated[groom].isdisjoint(_TRANSFORM_PATHS)
    values.append([_identify_value(groom.parent), is_moving or copy_value(groom.matrix_basis)])
    return [
        values,
        compute_digest(read_curves(get_curves(groom))),
        get_curves(groom).surface_uv_map,
        [_identify_value(slot.material) for slot in groom.material_slots],
    ]


def read_view_values(groom: Object, scene: Scene) -> list[object]:
    """Return the settings of `scene` that the keep fractions read, and whether the bake's helper exists."""
    paths = ("render.engine", "render.hair_type", "render.resolution_percentage", "render.pixel_aspect_x")
    paths += ("render.pixel_aspect_y", "cycles.samples", "eevee.taa_render_samples")
    values: list[object] = [get_input(stack.get_cull(groom), "Shutter Bake") is None]
    for path in sorted(set(paths) - get_animated_paths(scene)):
        with suppress(ValueError):  # Cycles can be disabled.
            values.append(scene.path_resolve(path))
    return values


def _get_rest_objects(groom: Object) -> list[Object]:
    return [block for block in _get_stack_blocks(groom) if isinstance(block, Object)]


def _get_stack_blocks(groom: Object) -> list[ID]:
    values: list[object] = []
    for modifier in stack.get_user_modifiers(groom):
        if isinstance(modifier, NodesModifier) and (group := kinds.get_stock_group(modifier)):
            nodes = graph.collect_nodes(group)
            sockets = (each for node in nodes for each in node.inputs if each.type in _BLOCK_SOCKET_TYPES)
            values += [group, *map(get_default_value, sockets), *map(get_node_group, nodes)]
            values += [getattr(each, "value", None) for each in get_modifier_inputs(modifier).values()]
    values += [obj for each in values if isinstance(each, Collection) for obj in each.all_objects]
    return [value for value in values if isinstance(value, ID)]


def read_modifier_values(modifier: Modifier, animated_paths: set[str]) -> list[object]:
    inputs = get_modifier_inputs(modifier).values() if isinstance(modifier, NodesModifier) else ()
    values: list[object] = [_identify_value(kinds.get_stock_group(modifier))]
    for struct in (modifier, *inputs):
        names = (each.identifier for each in get_rna_properties(struct) if not each.is_readonly)
        values += [
            _identify_value(getattr(struct, name))
            for name in names
            if name not in _EDITOR_PROPERTIES and struct.path_from_id(name) not in animated_paths
        ]
    return values


def _identify_value(value: object) -> object:
    """A pointer to a data-block would not survive an undo."""
    return value.session_uid if isinstance(value, ID) else copy_value(value)


def _read_python_drivers(depsgraph: Depsgraph) -> list[float]:
    """The values are sorted, because the order of the data-blocks differs between processes."""
    values: list[float] = []
    for block in depsgraph.ids:
        animation = get_animation_data(require_value(block.original))
        for curve in animation.drivers if animation else ():
            driver = require_value(curve.driver)
            if driver.type == "SCRIPTED" and not driver.is_simple_expression:
                with suppress(ValueError, TypeError):  # The property is gone, or is no number.
                    value = np.ravel(np.array(block.path_resolve(curve.data_path), float))
                    values.append(float(value[min(curve.array_index, len(value) - 1)]))
    return sorted(values)

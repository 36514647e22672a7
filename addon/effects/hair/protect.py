"""The names that the Protect input can hold."""

from bpy.types import NodesModifier, Object, Scene

from ...core.nodes.modifiers import get_modifier_inputs
from ...core.nodes.sockets import find_block_input, get_input
from ...core.scene.render_state import get_render_layers
from ...core.scene.rna.nodes import get_output_attribute_names
from . import stack
from .scene_inputs import collect_strings


def get_attribute_names(groom: Object, scene: Scene) -> set[str]:
    """Return the attributes and vertex groups of the groom and its body, before and after their modifiers.

    It runs during renders and in search menus, where no render depsgraph can be opened. It therefore reads
    the viewport's last result, and adds the strings in the modifiers, which covers the nodes that only a
    render evaluates.
    """
    originals = [obj for obj in (groom, find_block_input(stack.get_cull(groom), "Body", Object)) if obj]
    depsgraphs = filter(None, (layer.depsgraph for layer in get_render_layers(scene)))
    objects = [*originals, *(obj.evaluated_get(depsgraph) for depsgraph in depsgraphs for obj in originals)]
    names = {
        each.name for obj in objects for each in (*getattr(obj.data, "attributes", ()), *obj.vertex_groups)
    }
    modifiers = (each for obj in originals for each in stack.get_user_modifiers(obj) if each.show_render)
    return names.union(
        *(_get_modifier_strings(each) for each in modifiers if isinstance(each, NodesModifier))
    )


def get_protect_error(groom: Object, scene: Scene, name: str | None = None) -> str | None:
    """Return a message if `name`, by default the groom's current Protect input, does not exist."""
    if name is None:
        name = get_input(stack.get_cull(groom), "Protect")
    if name and name not in get_attribute_names(groom, scene):
        return f'"{groom.name}" protects "{name}", which is no attribute or vertex group of it or its body'
    return None


def _get_modifier_strings(modifier: NodesModifier) -> set[str]:
    values = (getattr(each, "value", None) for each in get_modifier_inputs(modifier).values())
    strings = {value for value in values if isinstance(value, str)} | collect_strings([modifier.node_group])
    return (strings | get_output_attribute_names(modifier)) - {""}

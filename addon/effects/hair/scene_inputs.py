"""The hidden inputs that no driver can compute: the set, the key light, instances and unread weights."""

from collections.abc import Iterable
from functools import cache, cached_property

import bpy
from bpy.types import Armature, Light, NodesModifier, NodeTree, Object, Scene

from ...core.materials import analysis, stages, usage
from ...core.materials.records import get_stages
from ...core.nodes import graph
from ...core.nodes.modifiers import get_modifier_inputs
from ...core.nodes.sockets import find_block_input, find_modifier_input
from ...core.scene.objects import KEEP_WHOLE_KEY
from ...core.scene.render_state import get_editable_scenes, get_scene_objects, get_used_layers
from ...core.scene.rna.curves import get_curves
from ...core.scene.rna.nodes import get_default_value
from ...core.scene.rna.values import SocketValue, require_type
from . import grooms, set_helper, stack, surfaces
from .layer_facts import LayerFacts
from .set_plan import SetPlan, get_min_reflector_size


class SceneAnalysis:
    """Computes each fact at most once, for all grooms. It is valid for one operation.

    A groom has one set of inputs, so they hold for every view layer of every scene that renders it.
    """

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.wrapper_templates: dict[NodeTree, NodeTree] = {}  # For `wrappers.wrap_modifier`.
        self.gate_trees: dict[NodeTree, NodeTree] = {}  # For `gates.set_gates`.
        self._strings_by_tree: dict[NodeTree, set[str]] = {}
        self._get_scene_objects = cache(lambda scene: set(get_scene_objects(scene)))
        self._reader = surfaces.SurfaceReader()
        self.get_set_members = cache(set_helper.get_members)
        self.get_instancers = cache(self._get_instancers)
        self.is_reflected = cache(self._is_reflected)
        self.filter_safe_set = cache(self._filter_safe_set)

    def is_rendered(self, obj: Object) -> bool:
        """Return whether a view layer of this scene renders `obj`, on at least one frame."""
        return any(each.scene == self.scene and obj in each.rendered_objects for each in self._layers)

    def is_shown(self, obj: Object) -> bool:
        return self.is_rendered(obj) or obj in self.instanced_objects

    @cached_property
    def set_plan(self) -> SetPlan:
        culls = {groom: stack.find_cull(groom) for groom in grooms.find_grooms(bpy.data.objects)}
        complete = (each for each, cull in culls.items() if cull and not stack.get_interface_error(each))
        readers = [
            each for each in complete if each.is_editable and stack.has_set_inputs(stack.get_cull(each))
        ]
        shown = {layer for groom in readers for layer in self._get_groom_layers(groom)}
        return SetPlan(readers, [each for each in self._layers if each in shown], self._reader)

    @cached_property
    def instanced_objects(self) -> set[Object]:
        """The objects that this scene's instancers show."""
        return set().union(*(each.instanced_objects for each in self._layers if each.scene == self.scene))

    def is_instanced(self, groom: Object) -> bool:
        """Return whether any scene shows `groom` at another location than its own."""
        return surfaces.has_instancing_parent(groom) or any(
            groom in each.instanced_objects for each in self._layers
        )

    def get_reflectors(self, groom: Object) -> list[Object]:
        """Return the mirrors and glass that are large enough to show `groom`, the largest first."""
        sizes, min_size = dict[Object, float](), get_min_reflector_size(groom)
        for each in self._get_groom_layers(groom):
            sizes |= {
                placement.obj: size for placement, size in each.reflectors.items()
            } | each.other_reflectors
        return sorted(
            (obj for obj in sizes if sizes[obj] > min_size), key=lambda obj: (-sizes[obj], obj.name)
        )

    def get_nested_instancers(self, groom: Object) -> list[Object]:
        """Return the instancers of `groom` that are instanced themselves."""
        shown = set().union(*set(map(self._reader.get_sources, self.get_instancers(groom))))
        return [obj for obj in shown if groom in self._reader.get_sources(obj)]

    def get_inputs(self, groom: Object) -> dict[str, SocketValue]:
        """Return the values for the inputs of the groom's Cull modifier."""
        cull, layers = stack.get_cull(groom), self._get_groom_layers(groom)
        lights = {light for each in layers for light in each.key_lights}
        light = next(iter(lights)) if len(lights) == 1 else None
        inputs = {
            "Key Light": light,
            "Key Light Is Sun": light is not None and require_type(light.data, Light).type == "SUN",
            "Reflected": self.is_reflected(groom),
            "Instanced": self.is_instanced(groom),
            "Opaque Body": _is_occluder(find_block_input(cull, "Body", Object), groom, layers),
            "Unread Attributes": "\n".join(self.get_unread_weights(groom)),
        }
        if stack.has_current_inputs(cull):
            inputs["Key Light Varies"] = len(lights) > 1
            inputs["Layer Samples"] = max((each.sample_count for each in layers), default=0)
        if stack.has_set_inputs(cull):
            inputs |= {"Set": self._set_helper, "Override Synced": groom.override_library is not None}
        return inputs

    def owns_rest_bakes(self, groom: Object) -> bool:
        """Return whether the cache and the clump map are for this scene's subdivision level.

        Simplify can give the surface another level in each scene. The first scene that renders the groom
        then decides, and the others evaluate the live stack.
        """
        if not (level := stack.get_subdivision_level(groom)):
            return True
        first = next((each.scene for each in self._get_groom_layers(groom)), self.scene)
        return len({min(level, stack.get_subdivision_limit(each)) for each in (first, self.scene)}) == 1

    def get_unread_weights(self, groom: Object) -> list[str]:
        """Return the bone weights of the groom's surface that no modifier and no material names."""
        surface = get_curves(groom).surface
        rig = surface and surface.find_armature()
        if not (surface and rig):
            return []
        names = set(self._material_strings)
        own_input = find_modifier_input(stack.get_cull(groom), "Unread Attributes")
        for modifier in groom.modifiers:
            if isinstance(modifier, NodesModifier) and (tree := modifier.node_group):
                if tree not in self._strings_by_tree:
                    self._strings_by_tree[tree] = collect_strings([tree])
                names |= self._strings_by_tree[tree]
                inputs = (each for each in get_modifier_inputs(modifier).values() if each != own_input)
                values = (
                    getattr(each, field, None) for each in inputs for field in ("attribute_name", "value")
                )
                names.update(value for value in values if isinstance(value, str))
        bone_names = (bone.name for bone in require_type(rig.data, Armature).bones)
        return [name for name in bone_names if name in surface.vertex_groups and name not in names]

    def _get_instancers(self, groom: Object) -> list[Object]:
        """Return the objects of this scene whose instances can show `groom`."""
        parents = [groom.parent] if surfaces.has_instancing_parent(groom) and self.is_rendered(groom) else []
        layers = (
            each for each in self._layers if each.scene == self.scene and groom in each.instanced_objects
        )
        found = (obj for each in layers for obj, shown in each.instancers.items() if groom in shown)
        return sorted({*filter(None, parents), *found}, key=lambda obj: obj.name_full)

    def _is_reflected(self, groom: Object) -> bool:
        min_size = get_min_reflector_size(groom)
        return any(each.max_reflector_size > min_size for each in self._get_groom_layers(groom))

    def _filter_safe_set(self, helper: Object | None) -> Object | None:
        return helper if helper and set_helper.is_safe(helper, self.set_plan) else None

    @cached_property
    def _set_helper(self) -> Object | None:
        helper = set_helper.find_helper()
        return None if helper is None or set_helper.is_empty(helper) else helper

    @cached_property
    def _material_strings(self) -> set[str]:
        return collect_strings(material.node_tree for material in bpy.data.materials)

    @cached_property
    def _layers(self) -> list[LayerFacts]:
        scenes = dict.fromkeys([*get_editable_scenes(), self.scene])
        return [
            LayerFacts(scene, layer, self._reader) for scene in scenes for layer in get_used_layers(scene)
        ]

    def _get_groom_layers(self, groom: Object) -> list[LayerFacts]:
        """A groom that no layer renders can still be in the viewport."""
        rendering = [
            each for each in self._layers if groom in each.rendered_objects or groom in each.instanced_objects
        ]
        return rendering or [each for each in self._layers if groom in self._get_scene_objects(each.scene)]


def _is_occluder(body: Object | None, groom: Object, layers: list[LayerFacts]) -> bool:
    """The instance bake records which instances have the body."""
    direct = (
        each for each in layers if groom in each.rendered_objects or groom not in each.instanced_objects
    )
    if body is None or not all(body in each.occluders for each in direct):
        return False
    materials = usage.get_materials_by_object([body]).get(body, [])
    is_dissolved = KEEP_WHOLE_KEY not in body and any(
        stages.DISSOLVE in get_stages(each) for each in materials
    )
    overrides = filter(None, (each.layer.material_override for each in layers))
    return not is_dissolved and not any(map(analysis.is_transparent, (*materials, *overrides)))


def collect_strings(trees: Iterable[NodeTree | None]) -> set[str]:
    """Return the strings in `trees` that can be attribute names."""
    visited: set[NodeTree] = set()

    def visit_group(group: NodeTree) -> bool:
        """Many materials share a group, which is read once."""
        is_new = group not in visited
        visited.add(group)
        return is_new

    nodes = [node for tree in trees for node in graph.collect_nodes(tree, visit_group)]
    values = {
        get_default_value(socket) for node in nodes for socket in node.inputs if socket.type == "STRING"
    }
    return values | {getattr(node, "attribute_name", "") for node in nodes}

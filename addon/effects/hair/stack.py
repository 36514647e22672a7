"""Reads a groom's modifier stack: which modifiers are Sightline's, and how early the cull can run."""

from dataclasses import dataclass

from bpy.types import Modifier, NodesModifier, Object, Scene

from ...core.errors import SightlineError
from ...core.nodes import library
from ...core.nodes.modifiers import find_modifier
from ...core.nodes.sockets import find_block_input, find_modifier_input, get_input, get_input_path
from ...core.scene.library_overrides import get_reference
from ...core.scene.rna.application import get_interface_sockets
from ...core.scene.rna.curves import get_curves
from ...core.scene.rna.nodes import get_node_group
from ...core.scene.rna.values import require_type, require_value
from ...core.storage.records import find_record, is_local
from . import carriers, gates, wrappers
from .kinds import Kind, classify_modifier, find_cull_index
from .records import CacheRecord, GroomRecord, is_culled, is_managed

CULL = "Sightline Hair Cull"
FINISH = "Sightline Hair Finish"
# These two enclose the modifiers that a cache replaces.
HOLD, LOAD = "Sightline Hair Hold", "Sightline Hair Load"
MANAGED_GROUPS = (HOLD, LOAD, CULL, FINISH)
NO_SUBDIVISION_LIMIT = 99
CHANGE_INPUTS = [f"Changed {index + 1}" for index in range(16)]  # Of the Hold modifier.

# The inputs that the add-on reads, sets or drives. The user can delete one from a group's interface.
_REQUIRED_INPUTS = {
    CULL: {
        *("Enabled", "Camera", "Body", "Classic", "Protect", "Before Generator", "Clumps Unchanged"),
        *("Density", "Resting Surface", "Deformed Later", "Ready in Render", "Ready in Viewport", "Radius"),
        *("Frame Width", "Aperture", "Panoramic or Stereo", "Drawn as Lines", "Samples", "Body Shown"),
        *("Instanced", "Reflected", "Opaque Body", "Key Light", "Key Light Is Sun", "Unread Attributes"),
        *("Motion Blur", "Shutter Bake", "Shutter Row", "Shutter Probes", "Output Probes"),
        *("Frozen", "Frozen Surface"),
    },
    FINISH: {"Debug Material", "Renders Control Points"},
    HOLD: {"Ready in Render", "Ready in Viewport"},
}
# A group of revision 1, which a linked groom keeps, lacks these.
_REVISION_2_INPUTS = {
    *("Layer Samples", "Key Light Varies", "Frozen Bypassed", "Frozen Mismatch", "Safety Level"),
    *("Shutter Table", "Scene Token", "Scene Frame", "Shutter Length", "Shutter Position"),
}
_REVISION_3_INPUTS = {
    CULL: {
        *("Persistent Data", "Minimum Strands", "Use Cache", "Output Frozen"),
        *("Set", "Instance Bake", "Instance Table", "Override Synced", "Instance Scale"),
    },
    HOLD: {
        *("Cache", "Bypassed", "Guide Hash", "Material", "Sets Material", "Viewport Amount", "Keeps Probes"),
        *("Drops Surface", "Packed", "Cached Modifiers", "Gated Modifiers", *CHANGE_INPUTS),
    },
}


@dataclass(frozen=True)
class StackPlan:
    """The user's modifiers before the cull, and those after it with their kinds."""

    before: list[Modifier]
    after: dict[Modifier, Kind]

    def get_later_modifiers(self, kind: Kind) -> list[NodesModifier]:
        return [
            require_type(modifier, NodesModifier) for modifier, each in self.after.items() if each is kind
        ]

    @property
    def generator(self) -> NodesModifier | None:
        return next(iter(self.get_later_modifiers(Kind.GENERATOR)), None)


def find_cull(groom: Object) -> NodesModifier | None:
    return find_modifier(groom, CULL)


def get_cull(groom: Object) -> NodesModifier:
    if (cull := find_cull(groom)) is None:
        raise SightlineError(f'"{groom.name}" is not culled. Add Hair Cull to it first')
    return cull


def find_hold(groom: Object) -> NodesModifier | None:
    """Return the modifier that has the groom's cache. One of an earlier revision has none."""
    hold = find_modifier(groom, HOLD)
    return hold if hold and find_modifier_input(hold, "Cache") else None


def find_cache(groom: Object) -> Object | None:
    """Return the helper that stores the cache. Up to revision 2, the Cull modifier had it."""
    hold, cull = find_hold(groom), find_cull(groom)
    return (hold and find_block_input(hold, "Cache", Object)) or (
        cull and find_block_input(cull, "Frozen", Object)
    )


def uses_cache(groom: Object) -> bool:
    switch = find_modifier_input(get_cull(groom), "Use Cache")
    return bool(switch is None or switch.value)


def read_hold_uids(groom: Object, input_name: str) -> list[int]:
    """Return the `persistent_uid` of each modifier that an input of the Hold modifier lists."""
    hold = find_hold(groom)
    return [int(text) for text in get_input(hold, input_name).split()] if hold else []


def get_cached_modifiers(groom: Object) -> list[Modifier]:
    """Return the modifiers that the cache replaces. After an edit to the stack, they can be others."""
    return get_user_modifiers(groom)[: len(read_hold_uids(groom, "Cached Modifiers"))]


def get_source_name(modifier: Modifier) -> str | None:
    return library.get_source_name(get_node_group(modifier))


def get_user_modifiers(groom: Object) -> list[Modifier]:
    return [modifier for modifier in groom.modifiers if get_source_name(modifier) not in MANAGED_GROUPS]


def get_interface_error(groom: Object) -> str | None:
    """Return a message if one of Sightline's modifiers lacks an input that the add-on needs."""
    for modifier in groom.modifiers:
        if required := _REQUIRED_INPUTS.get(get_source_name(modifier) or ""):
            group = require_value(get_node_group(modifier))
            # Inputs are written only to a local groom, after the upgrade of its local groups.
            is_exempt = library.GroupRecord(group).revision < 2 and (is_local(group) or not is_managed(groom))
            if get_source_name(modifier) == CULL and not is_exempt:
                required = required | _REVISION_2_INPUTS
            if library.GroupRecord(group).revision >= 3:
                required = required | _REVISION_3_INPUTS.get(get_source_name(modifier) or "", set())
            if missing := required - {socket.name for socket in get_interface_sockets(group)}:
                return f'The group "{group.name}" of "{groom.name}" lacks its input "{min(missing)}"'
    return None


def has_set_inputs(cull: NodesModifier) -> bool:
    """Return False for a group from before revision 3."""
    return find_modifier_input(cull, "Instance Scale") is not None


def has_current_inputs(cull: NodesModifier) -> bool:
    """Return False for a group of an earlier revision: a linked one, or one that is not yet upgraded."""
    return find_modifier_input(cull, "Shutter Table") is not None


def plan_stack(groom: Object, *, is_classic: bool = False, cached_count: int | None = None) -> StackPlan:
    """`cached_count` is the number of modifiers that a cache replaces, or None with no cache."""
    modifiers = get_user_modifiers(groom)
    if is_classic and cached_count is None:
        return StackPlan(modifiers, {})
    kinds = [classify_modifier(modifier) for modifier in modifiers]
    # With a wrapper, Blender would drop the user's overrides of that modifier's inputs.
    can_wrap = not (groom.override_library and is_managed(groom))
    index = find_cull_index(kinds, cached_count if can_wrap else cached_count or 0)
    return StackPlan(modifiers[:index], dict(zip(modifiers[index:], kinds[index:], strict=True)))


def plan_current_stack(groom: Object) -> StackPlan:
    cached_count = len(get_cached_modifiers(groom)) if find_modifier(groom, HOLD) else None
    return plan_stack(groom, is_classic=get_input(get_cull(groom), "Classic"), cached_count=cached_count)


def get_subdivision_limit(scene: Scene) -> int:
    return scene.render.simplify_subdivision_render if scene.render.use_simplify else NO_SUBDIVISION_LIMIT


def get_subdivision_level(groom: Object) -> int:
    """Return the highest render level of the surface's modifiers. Simplify can change its roots below it."""
    surface = get_curves(groom).surface
    return max(
        (getattr(each, "render_levels", 0) for each in (surface.modifiers if surface else ())), default=0
    )


def find_cached_level(groom: Object) -> int | None:
    """Return the subdivision level on which the cache was generated, if it was recorded."""
    record = find_record(find_cache(groom), CacheRecord)
    if record is None or record.subdivision_limit < 0:
        return None
    return min(record.subdivision_limit, get_subdivision_level(groom))


def matches_subdivision_limit(groom: Object, scene: Scene) -> bool:
    return find_cached_level(groom) in {None, min(get_subdivision_limit(scene), get_subdivision_level(groom))}


def is_synced(groom: Object) -> bool:
    """Return whether Sightline's modifiers and drivers match the user's stack, camera and body."""
    if not matches_stack(groom):
        return False
    stored, current = GroomRecord(groom).driver_targets, get_driver_targets(groom)
    return all(get_reference(stored.get(name)) == get_reference(obj) for name, obj in current.items())


def matches_stack(groom: Object) -> bool:
    cull, animation = find_cull(groom), groom.animation_data
    if not (cull and is_culled(groom)) or GroomRecord(groom).stack_signature != compute_signature(groom):
        return False
    # The signature does not change when the cache is deleted or turned off, or with every Copy Modifiers.
    has_hold, has_load = (find_modifier(groom, name) is not None for name in (HOLD, LOAD))
    if groom.override_library and is_managed(groom):
        own = (each for each in groom.modifiers if get_source_name(each) in _REQUIRED_INPUTS)
        has_drivers = all(carriers.has_own_carrier(require_type(each, NodesModifier)) for each in own)
    else:
        has_drivers = bool(animation and animation.drivers.find(get_input_path(cull, "Clumps Unchanged")))
    return has_drivers and has_hold == has_load == (uses_cache(groom) and find_cache(groom) is not None)


def get_driver_targets(groom: Object) -> dict[str, Object | None]:
    cull = get_cull(groom)
    return {name: find_block_input(cull, name, Object) for name in ("Camera", "Body")}


def compute_signature(groom: Object) -> str:
    """Return a text that changes whenever the stack needs another plan. Files store it, so it is fixed."""
    return repr(
        ([_describe_modifier(each) for each in groom.modifiers], get_input(get_cull(groom), "Classic"))
    )


def _describe_modifier(modifier: Modifier) -> str | None:
    if (source_name := get_source_name(modifier)) in MANAGED_GROUPS:
        return source_name
    if source_name == wrappers.WRAPPER and not wrappers.find_wrapper(modifier):
        source_name = None  # The same text before and after an edited wrapper is disowned.
    if source_name == gates.WRAPPER:
        source_name = gates.is_current(modifier) and source_name
    return f"{classify_modifier(modifier).name} {modifier.persistent_uid} {source_name}"

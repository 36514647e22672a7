"""Classifies the user's modifiers, and finds how early among them the cull can run."""

import re
from collections.abc import Iterable
from enum import Enum, auto

from bpy.types import Modifier, NodesModifier, NodeTree, Object

from ...core.nodes import library
from ...core.nodes.modifiers import get_modifier_inputs
from ...core.nodes.sockets import find_modifier_input, get_input
from ...core.scene.rna.application import get_interface_sockets
from ...core.scene.rna.curves import get_curves
from ...core.scene.rna.nodes import get_node_group
from ...core.scene.rna.values import require_type
from ...core.storage.records import is_local
from . import gates, guide_map, wrappers

# The driver that watches the clumps' inputs is limited to 256 characters.
_MAX_CLUMP_COUNT = 4
# The names of a generator's input in Blender 5.2, and in earlier versions.
REST_INPUTS = "Resting Surface", "Surface Rest Position"
DISTRIBUTION_INPUTS = "Distribution Method", "Poisson Disk Distribution"
# The inputs that decide the length of a trimmed strand, by the names of their driver variables.
TRIM_INPUTS = {"factor": "Length Factor", "replace": "Replace Length", "length": "Length", "mask": "Mask"}
TRIM_INPUTS |= {"random": "Random Offset"}


class Kind(Enum):
    """The members' names are stored in files, in stack signatures."""

    GENERATOR = auto()
    CLUMP = auto()  # Shapes strands after guides that it selects among them.
    PROFILE = auto()
    LOCAL = auto()  # Reshapes each strand independently, seeded by its ID, and keeps it near its root.
    TRIM = auto()
    DUPLICATE = auto()
    TUFT_CLUMP = auto()  # A clump modifier whose guides are the strands that a DUPLICATE has copied.
    DEFORMER = auto()
    OPAQUE = auto()  # May need every strand, or move them anywhere, so the cull must come later.


_STOCK_KINDS = {
    "Interpolate Hair Curves": Kind.GENERATOR,
    "Generate Hair Curves": Kind.GENERATOR,
    "Duplicate Hair Curves": Kind.DUPLICATE,
    "Trim Hair Curves": Kind.TRIM,
    "Clump Hair Curves": Kind.CLUMP,
    "Curl Hair Curves": Kind.CLUMP,
    "Set Hair Curve Profile": Kind.PROFILE,
    "Hair Curves Noise": Kind.LOCAL,
    "Frizz Hair Curves": Kind.LOCAL,
    "Smooth Hair Curves": Kind.LOCAL,
    "Straighten Hair Curves": Kind.LOCAL,
    "Roll Hair Curves": Kind.LOCAL,
    "Rotate Hair Curves": Kind.LOCAL,
    "Redistribute Curve Points": Kind.LOCAL,
    "Hair Dynamics": Kind.DEFORMER,
}
_SINGLE_KINDS = Kind.DEFORMER, Kind.TRIM, Kind.DUPLICATE  # The probes account for one modifier of each.
_SHAPING_KINDS = {Kind.PROFILE, Kind.LOCAL, Kind.TRIM, Kind.TUFT_CLUMP, Kind.DEFORMER}
_DEFORMER_NODE_TYPES = {"NodeGroupInput", "NodeGroupOutput", "GeometryNodeDeformCurvesOnSurface"}


def get_stock_group(modifier: Modifier) -> NodeTree | None:
    """Return the modifier's own group, from inside its wrapper if it has one."""
    wrapper = wrappers.find_wrapper(modifier)
    return wrapper.stock_group if wrapper else gates.find_gated_group(modifier) or get_node_group(modifier)


def has_constant_inputs(modifier: NodesModifier, *names: str) -> bool:
    """Return whether these inputs exist and each holds one value, not an attribute."""
    return all(getattr(find_modifier_input(modifier, name), "type", None) == "VALUE" for name in names)


def find_input_name(modifier: NodesModifier, names: Iterable[str]) -> str | None:
    """Return the first of `names` that the modifier has as an input."""
    return next((name for name in names if find_modifier_input(modifier, name)), None)


def has_guides(generator: NodesModifier) -> bool:
    """Return True for Interpolate Hair Curves, and False for Generate Hair Curves."""
    return find_modifier_input(generator, "Hair Length") is None


def is_simulated(modifier: Modifier) -> bool:
    """Return whether `modifier` has a simulation zone. Hair Dynamics skips its own in Animation mode."""
    if not (isinstance(modifier, NodesModifier) and modifier.show_render) or _is_in_animation_mode(modifier):
        return False
    return any(bake.node and bake.node.type == "SIMULATION_OUTPUT" for bake in modifier.bakes)


def find_cull_index(kinds: list[Kind], cached_count: int | None) -> int:
    """Return the lowest index from which the modifiers shape the kept strands as in the full groom.

    `cached_count` is the number of modifiers that a cache replaces, or None with no cache.
    """
    candidates = range(min(cached_count or 0, len(kinds)), len(kinds) + 1)
    return next(index for index in candidates if _can_follow_cull(kinds[index:], cached_count is None))


def classify_modifier(modifier: Modifier) -> Kind:
    if not isinstance(modifier, NodesModifier) or (group := get_stock_group(modifier)) is None:
        return Kind.OPAQUE
    if (
        len(group.nodes) == len(_DEFORMER_NODE_TYPES)
        and {node.bl_idname for node in group.nodes} == _DEFORMER_NODE_TYPES
    ):
        return Kind.DEFORMER
    match kind := _get_stock_kind(modifier):
        case Kind.GENERATOR:
            is_supported = _can_mask_generator(modifier, group)
        case Kind.CLUMP if _follows_tufts(modifier):
            return Kind.TUFT_CLUMP
        case Kind.CLUMP:
            is_supported = _can_store_centers(modifier, group)
        case Kind.TRIM:
            # A pin above the root moves the root.
            names = *TRIM_INPUTS.values(), "Pin at Parameter"
            is_supported = has_constant_inputs(modifier, *names) and not get_input(
                modifier, "Pin at Parameter"
            )
        case Kind.DUPLICATE:
            # A library override cannot have a wrapper.
            is_wrappable = is_local(require_type(modifier.id_data, Object))
            is_supported = is_wrappable and has_constant_inputs(
                modifier, "Amount", "Viewport Amount", "Radius"
            )
        case Kind.DEFORMER:
            surface = get_curves(require_type(modifier.id_data, Object)).surface
            is_supported = _is_in_animation_mode(modifier) and surface and surface.add_rest_position_attribute
        case _:
            is_supported = True
    return kind if is_supported else Kind.OPAQUE


def _get_stock_kind(modifier: Modifier) -> Kind:
    group = get_stock_group(modifier)
    return _STOCK_KINDS.get(re.sub(r"\.\d+$", "", group.name), Kind.OPAQUE) if group else Kind.OPAQUE


def _get_earlier_modifiers(modifier: Modifier) -> list[Modifier]:
    """Return those of the user's modifiers that precede `modifier`."""
    modifiers = require_type(modifier.id_data, Object).modifiers
    earlier = modifiers[: modifiers.find(modifier.name)]
    return [each for each in earlier if not library.get_source_name(get_stock_group(each))]


def _can_mask_generator(modifier: NodesModifier, group: NodeTree) -> bool:
    curves = get_curves(require_type(modifier.id_data, Object))
    if has_guides(modifier):
        # Earlier modifiers can attach the guides. The nodes check that they are attached.
        is_attached = "surface_uv_coordinate" in curves.attributes or any(
            find_modifier_input(each, "Hair Length")
            for each in _get_earlier_modifiers(modifier)
            if isinstance(each, NodesModifier)
        )
        is_supported = is_attached and has_constant_inputs(modifier, "Distance to Guides")
    else:
        is_empty = not (len(curves.curves) or _get_earlier_modifiers(modifier))
        is_supported = is_empty and has_constant_inputs(modifier, "Hair Length", "Control Points")
    return bool(
        is_supported
        and has_constant_inputs(modifier, "Density", "Seed")
        and all(find_input_name(modifier, names) for names in (REST_INPUTS, DISTRIBUTION_INPUTS))
        and _reads_attachment(modifier, group, curves.surface)
    )


def _reads_attachment(generator: NodesModifier, group: NodeTree, surface: Object | None) -> bool:
    """Return whether `generator` scatters roots on `surface`, which the keep fraction is stored on."""
    sockets = get_interface_sockets(group)
    socket = next(
        (each for each in sockets if (each.name, each.socket_type) == ("Surface", "NodeSocketObject")), None
    )
    if socket is None:
        return True
    menu_name = find_input_name(generator, ("Surface Source", "Surface Input Type"))
    source, obj = (
        get_input(generator, menu_name) if menu_name else "Object",
        get_input(generator, socket.identifier),
    )
    return surface is not None and (source, obj) in [
        ("Object", surface),
        ("Attached", surface),
        ("Attached", None),
    ]


def _follows_tufts(clump: NodesModifier) -> bool:
    """Return whether `clump` reads the guide map of Duplicate Hair Curves, which thinning preserves."""
    if not (has_constant_inputs(clump, "Existing Guide Map") and get_input(clump, "Existing Guide Map")):
        return False
    for modifier in reversed(_get_earlier_modifiers(clump)):
        if (kind := classify_modifier(modifier)) is Kind.TUFT_CLUMP or kind not in _SHAPING_KINDS:
            return (
                kind in {Kind.DUPLICATE, Kind.TUFT_CLUMP}
                and modifier.show_render
                and not _has_guide_index(clump)
            )
    return False


def _has_guide_index(clump: NodesModifier) -> bool:
    guide_index = find_modifier_input(clump, "Guide Index")
    return guide_index is not None and (guide_index.type != "VALUE" or guide_index.value >= 0)


def _is_in_animation_mode(modifier: NodesModifier) -> bool:
    return has_constant_inputs(modifier, "Mode") and get_input(modifier, "Mode") == "Animation"


def _can_store_centers(modifier: NodesModifier, group: NodeTree) -> bool:
    # A curl is computed on its guide, and the proxy guides have none of the user's attributes.
    if find_modifier_input(modifier, "Curl Start") and any(
        getattr(settings, "type", "") == "ATTRIBUTE" for settings in get_modifier_inputs(modifier).values()
    ):
        return False
    if _has_guide_index(modifier) or (selector := guide_map.find_selector(group)) is None:
        return False
    return has_constant_inputs(
        modifier, "Existing Guide Map", *guide_map.get_selector_inputs(selector).values()
    )


def _can_follow_cull(kinds: list[Kind], can_generate: bool) -> bool:
    """Return whether modifiers of `kinds`, in this order, can run on a thinned groom."""
    if any(kinds.count(kind) > 1 for kind in _SINGLE_KINDS):
        return False
    if kinds.count(Kind.CLUMP) + kinds.count(Kind.TUFT_CLUMP) > _MAX_CLUMP_COUNT:
        return False
    has_generator = can_generate and kinds[:1] == [Kind.GENERATOR]
    allowed = {*_SHAPING_KINDS, Kind.DUPLICATE, *[Kind.CLUMP] * has_generator} - {Kind.TUFT_CLUMP}
    for kind in kinds[has_generator:]:
        if kind not in allowed:
            return False
        if kind in {Kind.DEFORMER, Kind.DUPLICATE}:  # Stored clump centers are for the generator's roots.
            allowed.discard(Kind.CLUMP)
        if kind is Kind.DUPLICATE:
            allowed.add(Kind.TUFT_CLUMP)
    return True

"""What a material does to a ray that could reach fur, on any frame."""

from typing import NamedTuple

from bpy.types import Material, Node, NodeSocket

from ...core.materials import analysis, stages
from ...core.materials.records import get_stages
from ...core.nodes import library
from ...core.scene.rna.nodes import get_default_value, get_node_group

UNKNOWN_IOR = -1.0
_MAX_SHARP_ROUGHNESS = 0.2  # Below this, a reflection shows single tufts.
# For each highest roughness, the angle in radians by which a ray strays. Steps make few edits matter.
_SPREADS = {0.03: 0.002, 0.1: 0.02, _MAX_SHARP_ROUGHNESS: 0.08}
_BUMP_SPREAD = 0.35
_REFRACTING_TYPES = {"BSDF_GLASS", "BSDF_REFRACTION"}
_REFLECTING_TYPES = {"BSDF_PRINCIPLED", "BSDF_GLOSSY", "BSDF_METALLIC", *_REFRACTING_TYPES}
_OPAQUE_GROUPS = {None, "Sightline Default Surface", *(each.group_name for each in stages.STAGES)}


class Optics(NamedTuple):
    """A sharp reflection or refraction."""

    ior: float  # 0 if it does not refract.
    spread: float
    is_solid: bool  # No ray passes through it undeflected.


class Surface(NamedTuple):
    is_opaque: bool  # It hides what is behind its faces, unless Dissolve opens it.
    is_dissolved: bool
    optics: frozenset[Optics]


def describe_surface(material: Material | None) -> Surface:
    if material is None:
        return Surface(is_opaque=True, is_dissolved=False, optics=frozenset())
    nodes, applied = analysis.get_user_nodes(material), get_stages(material)
    outputs = [node for node in nodes if node.type == "OUTPUT_MATERIAL"]
    has_bump = any(node.inputs["Displacement"].is_linked for node in outputs)
    # A portal's mask and a wall's surface are see-through in places.
    is_masked = is_behind_portal(material) or any(
        library.get_source_name(get_node_group(node)) not in _OPAQUE_GROUPS for node in nodes
    )
    has_faces = (
        all(node.inputs["Surface"].is_linked for node in outputs)
        and not (is_masked or material.use_backface_culling)
        and not (has_bump and material.displacement_method != "BUMP")
    )
    is_dissolved = stages.DISSOLVE in applied
    is_solid = has_faces and not is_dissolved and not any(map(_passes_rays, nodes))
    optics = frozenset(
        Optics(_get_ior(node), _BUMP_SPREAD if has_bump else spread, is_solid)
        for node in nodes
        if (spread := _get_spread(node))
    )
    return Surface(has_faces and not analysis.is_transparent(material), is_dissolved, optics)


def is_behind_portal(material: Material) -> bool:
    return not {stages.PORTAL, stages.REACH}.isdisjoint(get_stages(material))


def _get_spread(node: Node) -> float:
    """Return 0 for a node that has no sharp reflection."""
    if node.type not in _REFLECTING_TYPES:
        return 0.0
    is_principled = node.type == "BSDF_PRINCIPLED"
    is_mirror = not is_principled or any(
        analysis.can_exceed(node, name, 0.5) for name in ("Metallic", "Transmission Weight")
    )
    spread = _get_layer_spread(node.inputs["Roughness"], node.inputs["Normal"], is_mirror)
    if is_principled and analysis.can_exceed(node, "Coat Weight", 0.5):
        return max(
            spread, _get_layer_spread(node.inputs["Coat Roughness"], node.inputs["Coat Normal"], False)
        )
    return spread


def _get_layer_spread(roughness: NodeSocket, normal: NodeSocket, is_mirror: bool) -> float:
    # A roughness map on a mirror may be sharp anywhere. On a dielectric it rarely is.
    if roughness.is_linked and not is_mirror:
        return 0.0
    if analysis.can_vary(roughness):
        value = _MAX_SHARP_ROUGHNESS
    elif (value := get_default_value(roughness)) >= _MAX_SHARP_ROUGHNESS:
        return 0.0
    return _BUMP_SPREAD if normal.is_linked else next(each for top, each in _SPREADS.items() if value <= top)


def _get_ior(node: Node) -> float:
    is_glass = node.type == "BSDF_PRINCIPLED" and analysis.can_exceed(node, "Transmission Weight", 0)
    if not (is_glass or node.type in _REFRACTING_TYPES):
        return 0.0
    return UNKNOWN_IOR if analysis.can_vary(ior := node.inputs["IOR"]) else get_default_value(ior)


def _passes_rays(node: Node) -> bool:
    if node.type != "BSDF_PRINCIPLED":
        return node.type in {"BSDF_TRANSPARENT", "BSDF_RAY_PORTAL"}
    alpha = node.inputs["Alpha"]
    return (
        analysis.can_vary(alpha) or get_default_value(alpha) < 1 or analysis.can_exceed(node, "Thin Wall", 0)
    )

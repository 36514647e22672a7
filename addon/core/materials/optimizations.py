"""Material settings that avoid the cost of emission and transparency that only the chain has."""

from bpy.types import Material

from ..storage.migrations import get_overridden_paths
from ..storage.property_overrides import Scalar, override_property, restore_properties
from ..storage.records import find_record
from . import analysis
from .records import ChainRecord, get_stages

# Each path is also the holder of its override.
_EMISSION_SAMPLING, _TRANSPARENT_SHADOW = "cycles.emission_sampling", "use_transparent_shadow"
_VALUES: dict[str, Scalar] = {_EMISSION_SAMPLING: "NONE", _TRANSPARENT_SHADOW: False}


def apply_optimizations(material: Material) -> None:
    """An override is set once, so a value that the user sets afterwards stays."""
    required, applied = _get_required_paths(material), _get_applied_paths(material)
    for path in applied - required:
        restore_properties([material], path)
    for path in sorted(required - applied):
        override_property(material, path, _VALUES[path], path)


def is_valid(material: Material) -> bool:
    """Return False once the user has added emission or transparency that an optimization would break."""
    applied = _get_applied_paths(material)
    return not applied or applied <= _get_required_paths(material)


def _get_applied_paths(material: Material) -> set[str]:
    return get_overridden_paths(material).intersection(_VALUES)


def _get_required_paths(material: Material) -> set[str]:
    paths: set[str] = set()
    if (record := find_record(material, ChainRecord)) is None:
        return paths
    if any(stage.has_emission for stage in get_stages(material)) and not analysis.has_emission(material):
        paths.add(_EMISSION_SAMPLING)  # Otherwise every wall with a glowing edge is a mesh light.
    if not any(record.opens_shadows.values()) and not analysis.is_transparent(material):
        paths.add(_TRANSPARENT_SHADOW)
    return paths

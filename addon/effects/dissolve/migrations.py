"""Converts Dissolve's records from earlier formats."""

from collections.abc import Sequence

from bpy.types import NodeTree, Object

from ...core.materials.stages import DISSOLVE
from ...core.nodes import library
from ...core.storage.ownership import IdentityRecord, mark_unique
from ...core.storage.records import RecordOwner, create_record, filter_by_role
from . import looks, settings
from .records import HoleRecord, LookRecord


def migrate_format_1(owners: Sequence[RecordOwner]) -> None:
    holes = [owner for owner in filter_by_role(owners, HoleRecord) if isinstance(owner, Object)]
    _mark_holes(holes)
    for tree in (owner for owner in owners if isinstance(owner, NodeTree)):
        if library.get_source_name(tree) == DISSOLVE.group_name:
            _infer_baseline(tree, holes)


def _mark_holes(holes: list[Object]) -> None:
    """`dissolve_add` creates one hole for each target and bone, so any further one is a duplicate."""
    originals: dict[tuple[Object | None, str], Object] = {}
    for hole in holes:
        record = HoleRecord(hole)
        if (original := originals.setdefault((record.target, record.bone), hole)) == hole:
            mark_unique(hole)
        else:
            source, identity = IdentityRecord(original), create_record(hole, IdentityRecord)
            identity.token, identity.name = source.token, source.name


def _infer_baseline(tree: NodeTree, holes: list[Object]) -> None:
    """Format 1 stored no baseline. Only a whole preset and a hole's exact Noise Scale count as unedited."""
    if (look := looks.find_look_node(tree)) is None:
        return
    scales = ({looks.NOISE_SCALE: scale} for scale in looks.derive_noise_scales(holes))
    matching = (values for values in (*settings.PRESETS.values(), *scales) if looks.has_values(look, values))
    create_record(tree, LookRecord).baseline = {
        name: value for values in matching for name, value in values.items()
    }

"""Converts the records of fallback materials and local copies from earlier formats."""

from collections.abc import Sequence

from bpy.types import Material

from ..nodes.hashing import compute_material_hash
from ..storage.ownership import ContentRecord, mark_unique, store_content_hash
from ..storage.records import RecordOwner, find_record, get_record, has_record
from . import fallback, local_copies, outputs
from .local_copies import LocalCopyRecord


def migrate_records(owners: Sequence[RecordOwner], version: int) -> None:
    """Format 1 stored no content hash, so each material is compared with the one that it was made from."""
    for material in (owner for owner in owners if version == 1 and isinstance(owner, Material)):
        # Format 1 linked the chain into the user's output.
        outputs.remove_chain(material)
        if has_record(material, fallback.FallbackRecord):
            get_record(fallback.mark_fallback(material), ContentRecord).content_hash = ""
        elif record := find_record(material, LocalCopyRecord):
            store_content_hash(mark_unique(material))
            if (
                not local_copies.is_stale(material)
                and (original := record.original)
                and not original.is_missing
            ):
                record.settings_hash = compute_material_hash(original)
                get_record(material, ContentRecord).content_hash = record.settings_hash
        outputs.sync_chain(material)

"""Moves a background bake's caches out of the .blend as it is saved, and tidies up after Append."""

from contextlib import suppress

import bpy
from bpy.app.handlers import persistent
from bpy.types import BlendImportContext

from ..core.errors import SightlineError
from ..core.storage.orphans import PurgeableRecord
from ..core.storage.records import filter_by_role


@persistent
def _on_save_started(filepath: str) -> None:
    """Save As and Save Copy move none, because the open file may go on without the new directory."""
    with suppress(SightlineError):  # The file has a newer format, which the panel reports.
        is_same_file = bool(filepath) and filepath == bpy.data.filepath
        if is_same_file and bpy.data.hair_curves and filter_by_role(bpy.data.hair_curves, PurgeableRecord):
            from ..api.operations import open_automatic_transaction
            from ..core.baking.dirty_tracking import suspend_tracking
            from ..effects.hair import cache, grooms

            with suspend_tracking(), open_automatic_transaction():
                cache.export_caches(grooms.find_grooms(bpy.data.objects))


@persistent
def _on_import_finished(context: BlendImportContext) -> None:
    if bpy.data.hair_curves:
        from ..effects.hair import imports

        items = [(item.id, item.import_info) for item in context.import_items if item.id]
        with suppress(SightlineError):  # The data has a newer format.
            imports.unlink_imported_set(
                {block for block, _ in items},
                [block for block, info in items if "INDIRECT_USAGE" not in info],
            )


HANDLERS = {"save_pre": _on_save_started, "blend_import_post": _on_import_finished}

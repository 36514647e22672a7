"""Reads a depsgraph's list of updates once, for every handler."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from bpy.types import ID, Depsgraph, Object

from ..scene.rna.values import require_value

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import IdTypeItems

# Blender can list an edit to one of these with neither the transform flag nor the geometry flag.
_UNFLAGGED_TYPES: "tuple[IdTypeItems, ...]" = (
    *("MATERIAL", "WORLD", "NODETREE", "TEXTURE", "IMAGE", "ACTION", "KEY", "PARTICLE"),
    *("CURVE", "CURVES", "POINTCLOUD", "META", "LATTICE", "ARMATURE", "CAMERA", "CACHEFILE"),
)


@dataclass
class UpdateReport:
    """The original data-blocks of one depsgraph update."""

    depsgraph: Depsgraph
    objects: list[Object] = field(default_factory=list)  # Those whose transform or geometry was updated.
    shaded_objects: list[Object] = field(default_factory=list)  # The others, unless the list is unreliable.
    other_blocks: list[ID] = field(default_factory=list)


def read_report(depsgraph: Depsgraph) -> UpdateReport:
    """Blender lists the shading of every object after a change to the relations, which updates the scene.

    It also lists every user of an edited material. Reading `id` is the slowest step, so it is the last.
    """
    report, is_updated = UpdateReport(depsgraph), depsgraph.id_type_updated
    lists_unedited = is_updated("SCENE") or is_updated("COLLECTION") or is_updated("MATERIAL")
    has_unflagged = any(map(is_updated, _UNFLAGGED_TYPES))
    for update in depsgraph.updates:
        is_flagged = update.is_updated_transform or update.is_updated_geometry
        if is_flagged or not lists_unedited or (has_unflagged and type(update.id) is not Object):
            if isinstance(block := require_value(require_value(update.id).original), Object):
                (report.objects if is_flagged else report.shaded_objects).append(block)
            else:
                report.other_blocks.append(block)
    return report

"""The edits that Blender has reported since the last automatic update."""

from dataclasses import dataclass, field

from bpy.types import ID

from .reports import UpdateReport


@dataclass
class PendingEdits:
    """`blocks` are the edited data-blocks by `session_uid`. Any of them can have been deleted since."""

    blocks: dict[int, ID] = field(default_factory=dict)
    includes_structure: bool = False  # Whether a scene or a collection can have changed.
    includes_members: bool = False  # Whether an object can have joined or left a collection.
    includes_node_trees: bool = False
    includes_everything: bool = False  # Whether there are edits that Blender has not listed.

    def __bool__(self) -> bool:
        return bool(self.blocks) or self.includes_structure or self.includes_everything

    def add_block(self, block: ID) -> None:
        self.blocks[block.session_uid] = block

    def add_report(self, report: UpdateReport) -> None:
        is_updated = report.depsgraph.id_type_updated
        self.includes_structure |= is_updated("COLLECTION") or is_updated("SCENE")
        self.includes_members |= is_updated("COLLECTION")
        self.includes_node_trees |= is_updated("NODETREE")
        for block in (*report.objects, *report.shaded_objects, *report.other_blocks):
            self.add_block(block)

"""Creates a node group that can replace another on a modifier, which keeps its inputs and keyframes."""

from collections.abc import Iterator
from contextlib import contextmanager

from bpy.types import NodeTree

from ...core.nodes import library
from ...core.scene.rna.values import require_type
from ...core.storage.records import delete_all_records


@contextmanager
def build_wrapper_tree(group: NodeTree, source_name: str) -> Iterator[NodeTree]:
    """Yield a new group with the interface of `group`. It keeps only the nodes that the block adds."""
    tree = require_type(group.copy(), NodeTree)  # A copy has the same socket identifiers.
    tree.name = f"{group.name} (Sightline)"
    tree.asset_clear()
    tree.animation_data_clear()
    tree.use_fake_user = False
    delete_all_records(tree)
    library.mark_managed(tree, source_name)
    copied_nodes = list(tree.nodes)
    yield tree
    # The copied nodes are removed last, so that menu inputs never lose their items.
    for node in copied_nodes:
        tree.nodes.remove(node)

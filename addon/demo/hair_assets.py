"""Blender's own hair node groups."""

from bpy.types import NodeTree

from ..core.scene.rna.application import append_node_groups, get_datafiles_directory


def load_stock_groups(names: list[str]) -> list[NodeTree]:
    path = get_datafiles_directory() / "assets" / "nodes" / "procedural_hair_node_assets.blend"
    return append_node_groups(path, names)

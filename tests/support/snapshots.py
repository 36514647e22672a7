"""Everything in the file that a user could see, for comparing two states."""

import hashlib

import bpy
import numpy as np

_COLLECTION_NAMES = ("objects", "meshes", "hair_curves", "pointclouds", "curves", "materials", "node_groups")
_COLLECTION_NAMES += (
    "collections",
    "images",
    "actions",
    "scenes",
    "lights",
    "worlds",
    "libraries",
    "particles",
)
_COLLECTION_NAMES += ("cameras", "armatures")
# Run-time state, the interface's state, and values that follow from others.
_SKIPPED = {
    *("rna_type", "session_uid", "depsgraph", "tag", "is_runtime_data", "original", "preview", "select"),
    *("execution_time", "node_warnings", "is_active", "active", "tool_settings", "links", "internal_links"),
    *("vertices", "edges", "loops", "polygons", "loop_triangles", "loop_triangle_polygons", "data_uv"),
    *("points", "curves", "position_data", "curve_offset_data", "normals", "particles", "child_particles"),
    *("vertex_normals", "polygon_normals", "corner_normals", "uv_layers", "dimensions", "bound_box"),
    *("texspace_location", "texspace_size", "panels", "point_cache", "active_material_index", "bakes"),
    *("pixels", "has_data", "all_objects", "collection_objects", "active_aov", "active_aov_index"),
    *("from_node", "to_node", "node", "is_library_indirect", "persistent_uid", "library_weak_reference"),
}
_ATTRIBUTE_FIELDS = {
    "FLOAT": ("value", 1, np.float32),
    "INT": ("value", 1, np.int32),
    "INT8": ("value", 1, np.int8),
    "FLOAT2": ("vector", 2, np.float32),
    "FLOAT_VECTOR": ("vector", 3, np.float32),
}
_properties_by_type = {}


def capture_snapshot(*, reads_groups=True):
    """Return a flat mapping from data paths to values.

    Without `reads_groups` it is much faster, and has only the records, nodes and links of each node group.
    """
    for scene in bpy.data.scenes:
        for layer in scene.view_layers:
            layer.update()
    values = {}
    for name in _COLLECTION_NAMES:
        for block in getattr(bpy.data, name):
            path = f"{name}[{block.name_full}]"
            if name == "node_groups" and not reads_groups:
                values[path] = (
                    sorted(block.nodes.keys()),
                    len(block.links),
                    _describe_value(block.get("sightline")),
                )
            elif getattr(block, "type", None) != "RENDER_RESULT":
                _read_struct(block, path, values, set())
    return values


def find_differences(before, after=None):
    """Return the value before and after, for each path that differs. `after` defaults to the open file."""
    after = capture_snapshot() if after is None else after
    return {
        key: (before.get(key), after.get(key)) for key in before | after if before.get(key) != after.get(key)
    }


def _read_struct(struct, path, values, visited):
    if (struct.as_pointer(), type(struct)) in visited:
        return
    visited.add((struct.as_pointer(), type(struct)))
    _read_special_values(struct, path, values)
    for name, property_type in _get_properties(struct):
        value = getattr(struct, name)
        if type(value) in (bool, int, str):
            values[f"{path}.{name}"] = repr(value)
            continue
        for key, item in _iter_items(value) if property_type == "COLLECTION" else [("", value)]:
            item_path = f"{path}.{name}{key}"
            if isinstance(item, bpy.types.ID) and not item.is_embedded_data:
                values[item_path] = item.name_full
            elif isinstance(item, bpy.types.bpy_struct):
                _read_struct(item, item_path, values, visited)
            else:
                values[item_path] = _describe_value(item)


def _get_properties(struct):
    # Blender generates a new class for the inputs of each node group, so only built-in ones are cached.
    key = type(struct) if getattr(bpy.types, type(struct).__name__, None) is type(struct) else None
    if key is None or key not in _properties_by_type:
        skipped = _SKIPPED | ({"data", "storage_type"} if isinstance(struct, bpy.types.Attribute) else set())
        properties = struct.bl_rna.properties
        _properties_by_type[key] = [
            (each.identifier, each.type)
            for each in properties
            if each.identifier not in skipped and not each.is_deprecated
        ]
    return _properties_by_type[key]


def _iter_items(collection):
    """The order of nodes, objects, AOVs and F-curves has no meaning, so they are keyed by identity."""
    for index, item in enumerate(collection):
        if isinstance(item, bpy.types.FCurve):
            yield f"[{item.data_path}, {item.array_index}]", item
        elif isinstance(item, bpy.types.Node | bpy.types.Object | bpy.types.AOV):
            yield f"[{item.name}]", item
        else:
            yield f"[{index}]", item


def _read_special_values(struct, path, values):
    if isinstance(struct, bpy.types.ID | bpy.types.Node | bpy.types.ViewLayer):
        for key, value in struct.items():
            if not key.startswith("cycles"):
                values[f'{path}["{key}"]'] = _describe_value(value)
    if isinstance(struct, bpy.types.NodeTree):
        values[f"{path} links"] = sorted(
            (link.from_socket.path_from_id(), link.to_socket.path_from_id(), link.is_muted)
            for link in struct.links
        )
    if isinstance(struct, bpy.types.Collection):
        members = zip(struct.objects, struct.collection_objects, strict=True)
        values[f"{path} light links"] = sorted(
            (obj.name, each.light_linking.link_state) for obj, each in members
        )
    if isinstance(struct, bpy.types.ViewLayer):
        values[f"{path} hidden"] = sorted(
            obj.name for obj in struct.objects if obj.hide_get(view_layer=struct)
        )
    if isinstance(struct, bpy.types.Attribute) and struct.data_type in _ATTRIBUTE_FIELDS:
        field, width, dtype = _ATTRIBUTE_FIELDS[struct.data_type]
        array = np.empty(len(struct.data) * width, dtype)
        struct.data.foreach_get(field, array)
        values[f"{path} values"] = hashlib.sha256(array).hexdigest()[:12]


def _describe_value(value):
    if isinstance(value, bpy.types.ID):
        return value.name_full
    if hasattr(value, "items"):
        return {key: _describe_value(item) for key, item in value.items()}
    if isinstance(value, set):
        return sorted(value)
    if hasattr(value, "__len__") and not isinstance(value, str | bytes):
        return [_describe_value(item) for item in value]
    return repr(value + 0.0 if isinstance(value, float) else value)  # -0.0 equals 0.0.

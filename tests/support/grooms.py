"""Groom builders that use Blender's bundled hair assets, and accessors for the evaluated curves."""

from itertools import pairwise

import bmesh
import bpy
import numpy as np
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.numeric import image_metrics
from bl_ext.user_default.sightline.addon.core.scene.rna.application import suspend_handlers
from bl_ext.user_default.sightline.addon.demo.hair_assets import load_stock_groups

from support import scenes

INTERPOLATE = ("Interpolate Hair Curves", {"Density": 3000.0})
PROFILE = ("Set Hair Curve Profile", {"Radius": 0.003})
CLUMP = ("Clump Hair Curves", {"Factor": 0.5, "Guide Distance": 0.12, "Existing Guide Map": False})
FRIZZ = ("Frizz Hair Curves", {"Distance": 0.004})
PROCEDURAL = (INTERPOLATE, PROFILE, CLUMP, FRIZZ)


def create_groom(positions, body=None, radius=0.003):
    """Create a groom from `positions`, an array of shape (strand count, point count, 3)."""
    curves = bpy.data.hair_curves.new("Fur")
    curves.add_curves([positions.shape[1]] * len(positions))
    curves.attributes["position"].data.foreach_set("vector", positions.astype(np.float32).ravel())
    curves.attributes.new("radius", "FLOAT", "POINT").data.foreach_set("value", [radius] * len(curves.points))
    curves.materials.append(scenes.create_material((0.8, 0.45, 0.2)))
    groom = bpy.data.objects.new("Fur", curves)
    bpy.context.scene.collection.objects.link(groom)
    curves.surface, curves.surface_uv_map, groom.parent = body, "UVMap", body
    return groom


def sort_faces(mesh):
    """A UV sphere's faces come in a random order, which would give every run other generated strands."""
    edit_mesh = bmesh.new()
    edit_mesh.from_mesh(mesh)
    faces = sorted(edit_mesh.faces, key=lambda face: [vertex.index for vertex in face.verts])
    edit_mesh.faces.sort(key={face: index for index, face in enumerate(faces)}.get)
    edit_mesh.to_mesh(mesh)
    edit_mesh.free()


def create_sphere_groom(stack=PROCEDURAL, guide_count=2000, length=0.1, attached=True):
    """Create a groom on a unit sphere, with a floor, a sun light and a camera on the -Y side."""
    scenes.create_sky((0.3, 0.3, 0.35))
    scenes.create_sun((-3, -2, 4))
    scenes.create_primitive("plane", (0, 0, -1.15), (8, 8, 8), scenes.create_material((0.4, 0.4, 0.4)))
    scenes.create_camera((0, -7, 1))
    body = scenes.create_primitive(
        "uv_sphere", material=scenes.create_material((0.05, 0.03, 0.02)), segments=64, ring_count=32
    )
    sort_faces(body.data)
    body.add_rest_position_attribute = True
    normals = np.random.default_rng(1).normal(size=(guide_count, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    curve_parameter = np.linspace(0, 1, 4)[None, :, None]
    groom = create_groom(
        normals[:, None] * (1 + length * curve_parameter) - (0, 0, length / 2) * curve_parameter**2, body
    )
    if attached:
        uvs = groom.data.attributes.new("surface_uv_coordinate", "FLOAT2", "CURVE")
        u, v = 0.5 + np.arctan2(*normals.T[1::-1]) / (2 * np.pi), 1 - np.arccos(normals[:, 2]) / np.pi
        uvs.data.foreach_set("vector", np.column_stack([u, v]).astype(np.float32).ravel())
    for name, values in stack:
        add_modifier(groom, name, values)
    return groom


def create_small_groom():
    """Create a groom with a generator and a clump modifier that evaluates quickly."""
    return create_sphere_groom(((INTERPOLATE[0], {"Density": 300.0}), CLUMP), guide_count=100)


def create_emitter(system_count=1, is_deformed=False):
    """Create a sphere with particle hair. With `is_deformed`, a shape key at 0 raises it by 1."""
    emitter = scenes.create_primitive("uv_sphere", material=scenes.create_material((0.8, 0.45, 0.2)))
    emitter.name = "Emitter"
    for _ in range(system_count):
        add_particle_hair(emitter)
    if is_deformed:
        emitter.shape_key_add()
        shape_key = emitter.shape_key_add()
        shape_key.value = 0
        for point in shape_key.data:
            point.co.z += 1
        emitter.data.shape_keys.animation_data_create()
    return emitter


def add_particle_hair(emitter):
    modifier = emitter.modifiers.new("Hair", "PARTICLE_SYSTEM")
    settings = modifier.particle_system.settings
    settings.type, settings.count, settings.hair_length = "HAIR", 20, 0.2
    return modifier


def duplicate_object(obj):
    copy = obj.copy()
    copy.data = obj.data.copy()
    bpy.context.scene.collection.objects.link(copy)
    return copy


def add_modifier(groom, name, values=None):
    modifier = groom.modifiers.new(name, "NODES")
    modifier.node_group = load_stock_groups([name])[0]
    sightline.set_inputs(modifier, values or {})
    return modifier


def add_surface_deform(groom):
    groom.modifiers.new("Deform", "NODES").node_group = tree = bpy.data.node_groups.new(
        "Deform", "GeometryNodeTree"
    )
    for in_out in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=in_out, socket_type="NodeSocketGeometry")
    nodes = [
        tree.nodes.new(node_type)
        for node_type in ("NodeGroupInput", "GeometryNodeDeformCurvesOnSurface", "NodeGroupOutput")
    ]
    for source, target in pairwise(nodes):
        tree.links.new(source.outputs[0], target.inputs[0])


def keep_all_strands(groom):
    settings = {"Occlusion": False, "Frustum": False, "Least Visible": 1.0}
    sightline.set_inputs(sightline.hair_settings(groom), settings)


def get_evaluated_curves(groom):
    return groom.evaluated_get(bpy.context.evaluated_depsgraph_get()).data


def count_strands(groom):
    return len(get_evaluated_curves(groom).curves)


def read_attribute(groom, name, dtype=np.float32):
    source = get_evaluated_curves(groom).attributes[name]
    is_vector = source.data_type == "FLOAT_VECTOR"
    values = np.empty((len(source.data), 3) if is_vector else len(source.data), dtype)
    source.data.foreach_get("vector" if is_vector else "value", values.ravel())
    return values


def get_points_by_id(groom):
    """Map each strand ID to its points. IDs are hashes, and those that collide map to None."""
    strand_count = count_strands(groom)
    ids = read_attribute(groom, "id", np.int32).reshape(strand_count, -1)[:, 0]
    ids, indices, id_counts = np.unique(ids, return_index=True, return_counts=True)
    points = read_attribute(groom, "position").reshape(strand_count, -1, 3)
    return {
        strand_id: points[index] if id_count == 1 else None
        for strand_id, index, id_count in zip(ids.tolist(), indices, id_counts, strict=True)
    }


def measure_displacements(before, after):
    """Return the maximum point displacement of each strand that is in both `before` and `after`."""
    common_ids = (
        strand_id
        for strand_id in after.keys() & before.keys()
        if after[strand_id] is not None and before[strand_id] is not None
    )
    return np.array([np.abs(after[strand_id] - before[strand_id]).max() for strand_id in common_ids])


def get_root_positions(groom):
    return read_attribute(groom, "position").reshape(count_strands(groom), -1, 3)[:, 0]


def render_references():
    return scenes.render_image(1), scenes.render_image(2)


def measure_bad_tile_fraction(references):
    return image_metrics.find_bad_tiles(scenes.render_image(3), *references).mean()


def read_rendered_roots(groom, scene=None, frame=None):
    """Return the position of each strand's root in a render of `scene` that no handler of the add-on sees.

    A plain engine renders the scene itself, so this is independent of Sightline's render depsgraph.
    """
    scene, results = scene or bpy.context.scene, []

    class Engine(bpy.types.RenderEngine):
        bl_idname = bl_label = "REFERENCE"

        def render(self, depsgraph):
            curves = groom.evaluated_get(depsgraph).data
            results.append(np.array([curve.points[0].position[:] for curve in curves.curves]))

    bpy.utils.register_class(Engine)
    events = ("render_init", "render_pre", "render_post", "render_complete")
    try:
        with suspend_handlers((*events, "frame_change_pre", "frame_change_post", "depsgraph_update_post")):
            scene.render.engine = "REFERENCE"
            scene.frame_set(scene.frame_current if frame is None else frame)
            with bpy.context.temp_override(scene=scene):
                bpy.ops.render.render()
    finally:
        scene.render.engine = "CYCLES"
        bpy.utils.unregister_class(Engine)
    return results[0]

"""Reads evaluated meshes, curves, point clouds and particle hair as triangles, in their local space."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from bpy.types import ID, Curve, Curves, Mesh, Object, ParticleSystem, ParticleSystemModifier, PointCloud

from ...core.scene.rna.geometry import get_attribute_items, read_items
from ...core.scene.rna.values import require_value
from .mesh import strands
from .mesh.arrays import Floats, Indices

_DEFAULT_RADIUS = 0.01


@contextmanager
def open_mesh(evaluated: Object) -> Iterator[Mesh | None]:
    """A mesh in Edit Mode has no arrays until it is converted."""
    if isinstance(mesh := evaluated.data, Mesh) and not mesh.is_editmode:
        yield mesh
        return
    try:
        yield evaluated.to_mesh()
    finally:
        evaluated.to_mesh_clear()


def read_points(mesh: Mesh) -> Floats:
    return _read_attribute(mesh, "position", "vector", np.empty((len(mesh.vertices), 3), np.float32))


def read_corner_vertices(mesh: Mesh) -> Indices:
    return _read_attribute(mesh, ".corner_vert", "value", np.empty(len(mesh.loops), np.int32))


def read_triangle_corners(mesh: Mesh) -> Indices:
    return read_items(mesh.loop_triangles, "loops", np.empty((len(mesh.loop_triangles), 3), np.int32))


def read_corner_polygons(mesh: Mesh) -> Indices:
    starts = read_items(mesh.polygons, "loop_start", np.empty(len(mesh.polygons), np.int32))
    return np.repeat(np.arange(len(starts)), np.diff(starts, append=len(mesh.loops)))


def is_wire(obj: Object) -> bool:
    """Return whether `obj` is a curve with no surface."""
    curve = obj.data
    if obj.type != "CURVE" or not isinstance(curve, Curve):
        return False
    is_filled = (
        curve.dimensions == "2D"
        and curve.fill_mode != "NONE"
        and any(each.use_cyclic_u for each in curve.splines)
    )
    has_profile = curve.bevel_object if curve.bevel_mode == "OBJECT" else curve.bevel_depth
    return not (
        is_filled or has_profile or curve.extrude or any(each.type == "NODES" for each in obj.modifiers)
    )


def read_triangles(
    evaluated: Object, min_radius: float, *, draws_edges: bool
) -> tuple[Floats, Indices] | None:
    """Strands and points with a radius under `min_radius` get the fewest triangles."""
    data = evaluated.data
    if isinstance(data, PointCloud):
        points = _read_spheres(data, len(data.points))
        return (
            strands.create_spheres(points, is_small=points[:, 3].max() < min_radius) if len(points) else None
        )
    if isinstance(data, Curves):
        if not len(data.points):
            return None
        points, edges = _read_curves(data)
        is_thin = points[:, 3].max() < min_radius
        return strands.create_wires(points[:, :3], edges) if is_thin else strands.create_tubes(points, edges)
    with open_mesh(evaluated) as mesh:
        if mesh and mesh.polygons:
            return read_points(mesh), read_corner_vertices(mesh)[read_triangle_corners(mesh)]
        if mesh and mesh.edges and draws_edges:
            edges = read_items(mesh.edges, "vertices", np.empty((len(mesh.edges), 2), np.int32))
            return strands.create_wires(read_points(mesh), edges)
    return None


def get_hair_systems(evaluated: Object, *, is_render: bool) -> list[ParticleSystem]:
    modifiers = (each for each in evaluated.modifiers if isinstance(each, ParticleSystemModifier))
    shown = (each for each in modifiers if each.show_render and (is_render or each.show_viewport))
    systems = (require_value(each.particle_system) for each in shown)
    return [
        each
        for each in systems
        if (kind := require_value(each.settings)).type == "HAIR" and kind.render_type == "PATH"
    ]


def read_particle_hair(
    evaluated: Object, system: ParticleSystem, *, is_render: bool
) -> tuple[Floats, Indices]:
    """Return wires in world space. Blender offers these points only one at a time."""
    settings, parent_count = require_value(system.settings), len(system.particles)
    point_count = 2 ** (settings.render_step if is_render else settings.display_step) + 1
    first = parent_count if system.child_particles and not settings.use_parent_particles else 0
    strand_indices = range(first, parent_count + len(system.child_particles))
    coordinates = [
        system.co_hair(evaluated, particle_no=index, step=step)[:]
        for index in strand_indices
        for step in range(point_count)
    ]
    positions = np.array(coordinates, np.float32).reshape(-1, 3)
    edges = np.arange(len(positions)).reshape(-1, point_count)[:, :-1].reshape(-1, 1) + np.arange(2)
    # The points of a strand that is cut short, or that has no path, are at the origin.
    return strands.create_wires(positions, edges[positions.any(axis=1)[edges].all(axis=1)])


def _read_attribute[T: np.ndarray](data: ID, name: str, field: str, defaults: T) -> T:
    items = get_attribute_items(data, name)
    return read_items(items, field, defaults) if items else defaults


def _read_spheres(data: Curves | PointCloud, count: int) -> Floats:
    """Return each point's position and radius. Curves can store one radius for each curve."""
    positions = _read_attribute(data, "position", "vector", np.empty((count, 3), np.float32))
    attribute = data.attributes.get("radius")
    if isinstance(data, Curves) and attribute and attribute.domain == "CURVE":
        radii = _read_attribute(data, "radius", "value", np.empty(len(data.curves), np.float32))
        return np.column_stack([positions, np.repeat(radii, np.diff(_read_offsets(data)))])
    return np.column_stack(
        [positions, _read_attribute(data, "radius", "value", np.full(count, _DEFAULT_RADIUS, np.float32))]
    )


def _read_offsets(curves: Curves) -> Indices:
    return read_items(curves.curve_offset_data, "value", np.empty(len(curves.curves) + 1, np.int32))


def _read_curves(curves: Curves) -> tuple[Floats, Indices]:
    points, count = _read_spheres(curves, len(curves.points)), len(curves.curves)
    left, right = (
        _read_attribute(curves, name, "vector", points[:, :3].copy())
        for name in ("handle_left", "handle_right")
    )
    types = _read_attribute(curves, "curve_type", "value", np.zeros(count, np.int32))
    is_cyclic = _read_attribute(curves, "cyclic", "value", np.zeros(count, bool))
    return strands.evaluate_curves(points, _read_offsets(curves), types, is_cyclic, (left, right))

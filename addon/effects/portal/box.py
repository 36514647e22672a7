"""The box: a cube, and a modifier that leaves only its frame."""

from collections.abc import Iterable, Sequence

import bpy
from bpy.types import Material, Mesh, Object, ShaderNodeBsdfPrincipled
from mathutils import Matrix, Vector

from ...core.errors import SightlineError
from ...core.nodes import graph, library
from ...core.nodes.modifiers import add_modifier, find_modifiers, remove_modifier
from ...core.nodes.sockets import set_inputs
from ...core.scene.modeling import get_element_counts, store_topology
from ...core.scene.objects import compute_bounds, create_mesh
from ...core.scene.rna.render_settings import set_diffuse_color
from ...core.scene.rna.values import require_type
from ...core.storage.orphans import PurgeableRecord, mark_purgeable
from ...core.storage.ownership import disown_block, store_content_hash
from ...core.storage.records import filter_local_by_role
from .records import FRAME_GROUP
from .settings import FACES

SQUARE_CORNERS = ((-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0))
# Fractions of the shortest side: the bars' width, and how far the panes lie behind the box's surface.
_BAR_FRACTION, _INSET_FRACTION = 0.03, 0.008
_FRAME_COLOR = (0.02, 0.02, 0.025, 1.0)


def create_box(size: Sequence[float]) -> Object:
    half_size = Vector(size) / 2
    corners = [
        (_compute_face_matrix(face, half_size) @ Vector((x, y, 0)))[:]
        for face in FACES
        for x, y in SQUARE_CORNERS
    ]
    vertices = list(dict.fromkeys(corners))
    faces = [[vertices.index(corner) for corner in corners[first : first + 4]] for first in range(0, 24, 4)]
    mesh, material = store_topology(create_mesh("Portal Box", vertices, faces)), create_frame_material()
    mesh.materials.append(material)
    box = bpy.data.objects.new("Portal Box", mesh)
    modifier = add_modifier(box, "Sightline Frame", library.load_group(FRAME_GROUP))
    set_inputs(modifier, {"Thickness": _BAR_FRACTION * min(size), "Material": material})
    return box


def has_generated_topology(mesh: Mesh) -> bool:
    return get_element_counts(mesh) == (8, 12, 6)


def remove_frame(box: Object) -> None:
    """Remove the modifier. The faces keep the frame's material, which becomes the user's."""
    for modifier in find_modifiers(box, FRAME_GROUP):
        remove_modifier(modifier)
    materials = (slot.material for slot in box.material_slots if slot.material)
    for material in filter_local_by_role(materials, PurgeableRecord):
        disown_block(material, PurgeableRecord)


def create_frame_material() -> Material:
    material = mark_purgeable(bpy.data.materials.new("Portal Frame"))
    set_diffuse_color(material, _FRAME_COLOR)
    shader = graph.get_node_by_type(material.node_tree, ShaderNodeBsdfPrincipled)
    set_inputs(shader, {"Base Color": _FRAME_COLOR, "Roughness": 0.4})
    store_content_hash(material)
    return material


def compute_pane_matrix(box: Object, face: str) -> Matrix:
    """Return the matrix from the square from -1 to 1 to `face`, in the box's space."""
    bounds = compute_bounds(vertex.co for vertex in box.data.vertices) if isinstance(box.data, Mesh) else None
    if bounds is None:
        raise SightlineError(f'The portal box "{box.name}" must be a mesh with vertices')
    low, high = bounds
    half_size = (high - low) / 2 - Vector((_INSET_FRACTION * min((high - low)[:]),) * 3)
    return Matrix.Translation(((low + high) / 2)[:]) @ _compute_face_matrix(face, half_size)


def compute_face_bitmask(faces: Iterable[str]) -> int:
    return sum(1 << list(FACES).index(face) for face in faces)


def _compute_face_matrix(face: str, half_size: Vector) -> Matrix:
    normal = FACES[face][0]
    up = (0, 1, 0) if normal[2] else (0, 0, 1)
    axes = Matrix((require_type(Vector(up).cross(normal), Vector)[:], up, normal)).transposed().to_4x4()
    return Matrix.Diagonal((*half_size[:], 1)) @ Matrix.Translation(normal) @ axes

"""Coordinate transforms and slot inputs for shader groups."""

from nodebpy import shader as s

from .groups import Socket, Tree


def get_source_position() -> Socket:
    """Return the shading position, minus the offset of a portal world's far instance."""
    return s.Geometry().o.position - s.Attribute.instancer("sightline_offset").o.vector


def project_onto_axes(offset: Socket, u: Socket, v: Socket) -> tuple[Socket, Socket]:
    """Return the coordinates of `offset` in the basis `u`, `v`, which need not be orthogonal."""
    normal = u.cross(v)
    area_squared = normal.dot(normal)
    return offset.cross(v).dot(normal) / area_squared, u.cross(offset).dot(normal) / area_squared


def add_slot_inputs(tree: Tree, name: str, w_description: str) -> tuple[Socket, Socket]:
    """Add a slot reader's XYZ and W inputs for the uniform `name` (see addon/core/nodes/uniforms.py)."""
    return tree.inputs.vector(name), tree.inputs.float(f"{name} W", description=w_description)

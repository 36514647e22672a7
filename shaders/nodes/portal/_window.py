"""Intersection of the view ray with a window."""

from nodebpy import shader as s

from .._shared.coordinates import project_onto_axes
from .._shared.groups import Socket


def intersect_window(center: Socket, u: Socket, v: Socket) -> tuple[Socket, Socket, Socket, Socket]:
    """Intersect the ray from the shading point to the camera with the window `center`, `u`, `v`.

    Return the distance to the window's plane, whether the camera is on its front side, and the x and y
    coordinates of the intersection, which range from -1 to 1 inside the window.
    """
    geometry = s.Geometry().o
    normal = u.cross(v)
    facing = geometry.incoming.dot(normal)
    distance = (center - geometry.position).dot(normal) / facing
    x, y = project_onto_axes(geometry.position + geometry.incoming.scale(distance) - center, u, v)
    return distance, facing > 0.0, x, y


def is_behind_window() -> Socket:
    """Return whether the shading point of a Reach Out object is behind its window."""
    center, u, v = (
        s.Attribute.instancer(f"sightline_reach_{name}").o.vector for name in ("center", "u", "v")
    )
    return (s.Geometry().o.position - center).dot(u.cross(v)) < 0.0

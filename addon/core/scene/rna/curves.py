"""Typed access to Curves data, point clouds and evaluated geometry sets."""

from typing import TYPE_CHECKING, Any, Protocol

import bpy
from bpy.types import Curves, Object, PointCloud

from .values import require_type

if TYPE_CHECKING:
    from numpy.typing import NDArray

# For each numeric data type of an attribute: the property of an item, and the shape of its value.
ATTRIBUTE_LAYOUTS: dict[str, tuple[str, tuple[int, ...]]] = {
    **dict.fromkeys(("FLOAT", "INT", "INT8", "BOOLEAN"), ("value", ())),
    **dict.fromkeys(("INT16_2D", "INT32_2D"), ("value", (2,))),
    **dict.fromkeys(("FLOAT_COLOR", "BYTE_COLOR"), ("color", (4,))),
    "FLOAT2": ("vector", (2,)),
    "FLOAT_VECTOR": ("vector", (3,)),
    "FLOAT4": ("vector", (4,)),
    "QUATERNION": ("value", (4,)),
    "FLOAT4X4": ("value", (16,)),
}


class GeometrySet(Protocol):
    """Its components are freed with it, so keep it in a variable while they are in use."""

    pointcloud: PointCloud | None


def get_curves(obj: Object) -> Curves:
    return require_type(obj.data, Curves)


def get_geometry_set(evaluated: Object) -> GeometrySet:
    owner: Any = evaluated
    return owner.evaluated_geometry()


def create_point_cloud(name: str, point_count: int) -> PointCloud:
    points: Any = bpy.data.pointclouds.new(name)
    points.resize(point_count)
    return points


def write_attribute(
    data: Curves | PointCloud, name: str, data_type: str, domain: str, values: "NDArray[Any]"
) -> None:
    """Fill an attribute of the new data-block `data`, and add the attribute if it is absent."""
    attributes: Any = data.attributes
    attribute = attributes.get(name) or attributes.new(name, data_type, domain)
    attribute.data.foreach_set(ATTRIBUTE_LAYOUTS[data_type][0], values.ravel())


def set_curve_types(curves: Curves, curve_type: str, indices: list[int]) -> None:
    """Convert the curves at `indices` of the new data-block `curves`."""
    owner: Any = curves
    if indices:
        owner.set_types(type=curve_type, indices=indices)


def has_only_curves(evaluated: Object) -> bool:
    geometry: Any = get_geometry_set(evaluated)
    has_instances = (instances := geometry.instances_pointcloud()) and len(instances.points)
    return not (geometry.mesh or geometry.pointcloud or geometry.volume or has_instances)

"""Typed access to object data, attributes and evaluated geometry sets."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from bpy.types import ID, IDMaterials, Mesh, Object, PointCloud

if TYPE_CHECKING:
    from numpy.typing import NDArray


def get_materials(data: ID | None) -> IDMaterials | None:
    """Return the material slots of any type of object data that has them."""
    return getattr(data, "materials", None)


def read_items[T: "NDArray[Any]"](collection: object, name: str, values: T) -> T:
    """Fill the contiguous array `values` with the property `name` of each item, and return it."""
    items: Any = collection
    items.foreach_get(name, values.ravel())
    return values


def write_items(collection: object, name: str, values: "NDArray[Any]") -> None:
    items: Any = collection
    items.foreach_set(name, values.ravel())


def get_attribute_items(data: ID, name: str) -> object | None:
    """Return the collection of an attribute's values, for `read_items` and `write_items`."""
    owner: Any = data
    attribute = owner.attributes.get(name)
    return attribute and attribute.data


def iter_geometry_components(evaluated: Object) -> Iterator[Mesh | PointCloud]:
    """Yield the meshes and point clouds of an evaluated object, with those of its geometry instances."""
    try:
        pending: list[Any] = [evaluated.evaluated_geometry()]
    except TypeError:  # A depsgraph evaluates only the transform of an object that others depend on.
        return
    for geometry in pending:
        yield from filter(None, (geometry.mesh, geometry.pointcloud))
        pending += [each for each in geometry.instance_references() if hasattr(each, "instance_references")]

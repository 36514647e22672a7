"""Curves data as arrays, which can be pickled. Appending a .blend would cost in proportion to the file."""

import hashlib
from collections.abc import Collection
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Curves, Mesh, PointCloud
from numpy.typing import NDArray

from ...core.scene.rna.curves import ATTRIBUTE_LAYOUTS, set_curve_types, write_attribute
from ...core.scene.rna.geometry import get_attribute_items, read_items

_CURVE_TYPES = ("CATMULL_ROM", "POLY", "BEZIER", "NURBS")  # By the value of the attribute `curve_type`.
_DTYPES = {"INT8": np.int8, "BOOLEAN": np.bool_} | dict.fromkeys(("INT", "INT16_2D", "INT32_2D"), np.int32)


class AttributeArray(NamedTuple):
    data_type: str
    domain: str
    values: NDArray[np.generic]


class CurveArrays(NamedTuple):
    point_counts: NDArray[np.int32]
    attributes: dict[str, AttributeArray]


def read_attribute[T: np.generic](data: Curves | Mesh | PointCloud, name: str, dtype: type[T]) -> NDArray[T]:
    attribute = data.attributes[name]
    count = data.attributes.domain_size(attribute.domain)
    property_name, shape = ATTRIBUTE_LAYOUTS[attribute.data_type]
    return read_items(get_attribute_items(data, name), property_name, np.empty((count, *shape), dtype))


def read_offsets(curves: Curves) -> NDArray[np.int32]:
    """Return the index of each strand's first point, followed by the point count."""
    if not len(curves.curves):
        return np.zeros(1, np.int32)
    return read_items(curves.curve_offset_data, "value", np.empty(len(curves.curve_offset_data), np.int32))


def read_attributes(
    data: Curves | Mesh, skipped_names: Collection[str] = (), includes: Collection[str] = ()
) -> dict[str, AttributeArray]:
    """It omits strings, and Blender's own state, whose names start with a period, except `includes`."""
    return {
        each.name: AttributeArray(
            each.data_type,
            each.domain,
            read_attribute(data, each.name, _DTYPES.get(each.data_type, np.float32)),
        )
        for each in data.attributes
        if each.data_type in ATTRIBUTE_LAYOUTS
        and (each.name in includes or not (each.name.startswith(".") or each.name in skipped_names))
    }


def read_curves(curves: Curves, skipped_names: Collection[str] = ()) -> CurveArrays:
    return CurveArrays(np.diff(read_offsets(curves)), read_attributes(curves, skipped_names))


def compute_digest(arrays: CurveArrays) -> str:
    digest = hashlib.sha256(arrays.point_counts.tobytes())
    for name, (data_type, domain, values) in sorted(arrays.attributes.items()):
        digest.update(repr((name, data_type, domain)).encode())
        digest.update(values.data)
    return digest.hexdigest()[:24]


def create_curves(name: str, arrays: CurveArrays) -> Curves:
    curves, attributes = bpy.data.hair_curves.new(name), dict(arrays.attributes)
    curves.add_curves(arrays.point_counts.tolist())
    if types := attributes.pop("curve_type", None):
        # A conversion from a poly curve keeps the number of points.
        set_curve_types(curves, "POLY", np.flatnonzero(types.values).tolist())
        for value in (2, 3):
            set_curve_types(curves, _CURVE_TYPES[value], np.flatnonzero(types.values == value).tolist())
    for attribute_name, (data_type, domain, values) in attributes.items():
        write_attribute(curves, attribute_name, data_type, domain, values)
    return curves

"""Compares generated strands with a tolerance, because another processor rounds differently."""

from typing import NamedTuple

import numpy as np

from ...core.numeric.fingerprints import compute_point_fingerprint, matches_fingerprint
from .curve_arrays import CurveArrays

_SAMPLE_COUNT = 200_000


class Fingerprint(NamedTuple):
    """Files store both lists, so their formulas are fixed."""

    shape: list[float]
    attributes: list[float]

    def matches(self, current: "Fingerprint") -> bool:
        """A frozen groom of revision 1 or 2 has no fingerprint of its attributes."""
        has_same_attributes = not self.attributes or matches_fingerprint(self.attributes, current.attributes)
        return has_same_attributes and matches_fingerprint(self.shape, current.shape)


def compute_fingerprint(arrays: CurveArrays) -> Fingerprint:
    if not len(arrays.point_counts):
        return Fingerprint([], [])
    points = np.asarray(arrays.attributes["position"].values, np.float32)
    size = float(np.ptp(points, axis=0).max()) or 1.0
    shape = compute_point_fingerprint(points, 10 / size)  # This wavelength detects a single combed guide.
    radius = 0.0
    if radii := arrays.attributes.get("radius"):
        radius = float(np.asarray(radii.values, np.float32).mean(dtype=np.float64) / size)
    attributes = [float(len(arrays.attributes))]
    for name, attribute in sorted(arrays.attributes.items()):
        # Indices and hashes can change with rounding, and they show in the shape.
        if name != "position" and attribute.data_type != "INT":
            values = attribute.values[:: len(attribute.values) // _SAMPLE_COUNT + 1]
            values = np.nan_to_num(np.asarray(values, np.float64).ravel(), posinf=0.0, neginf=0.0)
            scale = float(np.abs(values).mean())
            pattern = float(values @ np.cos(np.arange(len(values)))) / max(scale * len(values) ** 0.75, 1e-30)
            attributes += [float(np.log(scale + 1e-9)), pattern / 4]
    return Fingerprint([float(len(points) % 1000), size, radius * 1e4, *shape.tolist()], attributes)

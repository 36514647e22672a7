"""The layers that only a curved wall has: the map from its corners into the atlas, and the distance grid."""

from math import ceil, sqrt

import numpy as np
from mathutils.bvhtree import BVHTree

from .mesh import distance
from .mesh.arrays import (
    Floats,
    Indices,
    compute_point_bounds,
    interpolate_corners,
    project_onto_triangles,
    sum_by_label,
)
from .mesh.atlas import Atlas
from .samples import SURFACE_KEY, GeometrySample, SurfaceSample
from .spaces import CurvedSpace, SurfaceMesh

_ROW_LENGTH = 512  # In corners. See shaders/nodes/wall/shell.py.
_FINE_SCALE = 1024

type NodeValues = dict[str, tuple[float, ...]]  # By the name of a state node.


def create_map(
    atlas: Atlas, reference: SurfaceMesh, viewport: tuple[SurfaceMesh, Floats] | None
) -> tuple[Floats, NodeValues]:
    """Return the map's image. `viewport` has the viewport's mesh, and the render's points at its time."""
    chart_indices = np.zeros(len(reference.corner_vertices), np.intp)
    chart_indices[reference.triangle_corners] = atlas.charts.indices[:, None]
    parts = [_encode_corners(atlas, reference.points[reference.corner_vertices], chart_indices)]
    if viewport:
        parts.append(_encode_corners(atlas, *_transfer_corners(atlas, *viewport)))
    image, last = np.concatenate(parts), viewport[0] if viewport else reference
    return image, {
        "Map Rows": (len(parts[0]), len(image), 0),
        "Corner Counts": (len(reference.corner_vertices), len(last.corner_vertices), 0),
    }


def _encode_corners(atlas: Atlas, positions: Floats, chart_indices: Indices) -> Floats:
    """A half float is too coarse for a UV, so a second pair of channels holds the remainder."""
    bounds = atlas.compute_uv_bounds()[chart_indices]
    uvs = atlas.project_points(positions[:, None], chart_indices)[:, 0].clip(bounds[:, :2], bounds[:, 2:])
    texels = np.zeros((ceil(len(uvs) / _ROW_LENGTH) * _ROW_LENGTH, 8), np.float16)
    texels[: len(uvs), :2] = uvs
    texels[: len(uvs), 2:4] = (uvs - texels[: len(uvs), :2]) * _FINE_SCALE
    texels[: len(uvs), 4:7] = compute_pattern_positions(atlas, positions)
    return texels.reshape(-1, 2 * _ROW_LENGTH, 4)


def compute_pattern_positions(atlas: Atlas, positions: Floats) -> Floats:
    low, high = compute_point_bounds(atlas.charts.points)
    return (positions - (low + high) / 2) / sqrt(atlas.charts.area)


def _transfer_corners(atlas: Atlas, mesh: SurfaceMesh, points: Floats) -> tuple[Floats, Indices]:
    """Return the reference position and the chart for each corner of `mesh`, from the nearest triangles."""
    charts = atlas.charts
    tree = BVHTree.FromPolygons(points.tolist(), charts.triangles.tolist())
    centers = (
        sum_by_label(mesh.corner_polygons, mesh.points[mesh.corner_vertices])
        / np.bincount(mesh.corner_polygons)[:, None]
    )
    vertex_triangles, polygon_triangles = (
        np.array([tree.find_nearest(point)[2] or 0 for point in each.tolist()])
        for each in (mesh.points, centers)
    )
    triangles = charts.triangles[vertex_triangles]
    positions = interpolate_corners(
        charts.points[triangles], project_onto_triangles(points[triangles], mesh.points)
    )
    return positions[mesh.corner_vertices], charts.indices[polygon_triangles][mesh.corner_polygons]


class DistanceGrid:
    """Its space is fixed to the wall object, and has the charts' axes in the reference shape."""

    def __init__(self, atlas: Atlas, space: CurvedSpace, resolution: int) -> None:
        charts = atlas.charts
        self._shape = distance.get_grid_shape(resolution, is_height_field=charts.is_height_field)
        # What is behind terrain or water is under it, even if its normals point down.
        sign = -1 if charts.axes[2] @ space.reference_up < -0.5 else 1
        self._from_local = sign * charts.axes @ space.reference_to_wall / space.extent
        self._triangles = np.where(charts.is_flipped[:, None], charts.triangles[:, ::-1], charts.triangles)

    def get_node_values(self) -> NodeValues:
        rows = zip("XYZ", self._from_local.tolist(), strict=True)
        return {"Grid Shape": self._shape, **{f"Grid {axis}": tuple(row) for axis, row in rows}}

    def compute_image(self, sample: GeometrySample) -> Floats | None:
        surface = sample[SURFACE_KEY]
        assert isinstance(surface, SurfaceSample)
        if np.linalg.cond(surface.to_wall) > 1e6 or np.linalg.cond(self._from_local) > 1e6:
            return None  # The wall is scaled to nothing.
        to_grid = (self._from_local @ np.linalg.inv(surface.to_wall)).astype(np.float32)
        boxes = [
            compute_point_bounds(mesh.points @ to_grid.T)
            for key, mesh in sample.items()
            if key != SURFACE_KEY
        ]
        return distance.compute_distance_image(
            surface.points, self._triangles, to_grid, np.array(boxes).reshape(-1, 2, 3), self._shape
        )

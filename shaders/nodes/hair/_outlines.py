"""Samples of a mesh's outlines on screen. Every gap in the mesh, however narrow, is bounded by them."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Tree
from . import _set_data as data
from ._camera import CameraFrame, project_to_screen

_FRAME_PADDING = 1.5
_MIN_SPACING, _TARGET_COUNT = 1 / 400, 60_000  # Longer outlines get a larger spacing, in frame widths.
_SIDE_OFFSET = 1e-4  # In frame widths: a fraction of a pixel.


class OutlineSamples(GeometryGroup):
    """Output screen positions on both sides of the silhouette and boundary edges of a camera-space mesh."""

    _name = "Sightline Hair Outlines"

    def build(self, tree: Tree) -> None:
        mesh = tree.inputs.geometry("Mesh")

        frame = CameraFrame(Camera=g.ActiveCamera()).out
        with g.Frame("One point for each edge"):
            view_direction = frame.is_orthographic.switch.vector(g.Position(), (0.0, 0.0, -1.0))
            facing = g.Normal().o.true_normal.dot(view_direction).sign().face.evaluate()
            is_outline = (abs(facing) < 0.9) | (g.EdgeNeighbors().o.face_count != 2)
            captured, vertices = g.CaptureAttribute.edge(mesh), g.EdgeVertices().o
            first, second = (
                captured.items.vector(each).output for each in (vertices.position_1, vertices.position_2)
            )
            edges = g.MeshToPoints(captured.o.geometry, is_outline, mode="EDGES").o.points
        with g.Frame("Clip the edges to the padded frustum"):
            distances = []
            for position in (first, second):
                w = frame.is_orthographic.switch.float(-position.z, 1.0)
                offset = position * frame.focal_scale - frame.center * w
                limit = frame.half_size * w * _FRAME_PADDING
                low, high = limit + offset, limit - offset
                distances.append((low.x, low.y, high.x, high.y, -position.z - frame.clip_start))
            start, end = 0.0, 1.0
            for near, far in zip(*distances, strict=True):
                crossing = near / (near - far)
                start = (near < 0.0).switch.float(0.0, (far < 0.0).switch.float(crossing, 2.0)).max(start)
                end = (far < 0.0).switch.float(1.0, crossing).min(end)
            ends = [first + (second - first) * each for each in (start, end)]
            clipped = data.store_attributes(
                g.SeparateGeometry.point(edges, start < end).o.selection,
                {
                    "start": project_to_screen(frame, ends[0]),
                    "end": project_to_screen(frame, ends[1]),
                    data.EDGE_DEPTH: -ends[0].z.max(ends[1].z),
                },
            )
        with g.Frame("Resample"):
            span = data.read_vector("end") - data.read_vector("start")
            total_length = g.AttributeStatistic.point.float(clipped, attribute=span.length()).o.sum
            spacing = (2.0 * total_length / _TARGET_COUNT).max(_MIN_SPACING)
            count = g.FloatToInteger(span.length() / spacing, rounding_mode="CEILING").o.integer
            samples = g.DuplicateElements.point(clipped, amount=count * 2).o
            side = (samples.duplicate_index % 2 * 2 - 1).to_float() * _SIDE_OFFSET
            position = (
                data.read_vector("start")
                + span * (((samples.duplicate_index // 2).to_float() + 0.5) / count)
                + span.cross((0.0, 0.0, 1.0)).normalize() * side
            )

        g.SetPosition(samples.geometry, position=position) >> tree.outputs.geometry("Samples")
        spacing >> tree.outputs.float("Spacing")

"""Camera space and screen space, for the groups that test visibility."""

from nodebpy import geometry as g

from .._shared.groups import GeometryGroup, Socket, Tree

_AXES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


def get_max_scale(matrix: Socket) -> Socket:
    size = abs(matrix.scale)
    return size.x.max(size.y).max(size.z)


def project_to_screen(frame: Socket, position: Socket) -> Socket:
    """Return the screen position of the camera-space `position`. `frame` is the output of `CameraFrame`."""
    w = frame.is_orthographic.switch.float((-position.z).max(1e-9), 1.0)
    return position * (1.0, 1.0, 0.0) * (frame.focal_scale / w)


def create_camera_ray(frame: Socket, screen_position: Socket) -> tuple[Socket, Socket]:
    """Return the origin, on the near clip plane, and the unit direction of a ray in camera space."""
    offset = screen_position / frame.focal_scale
    direction = frame.is_orthographic.switch.vector(offset, (0.0, 0.0, 0.0)) - _AXES[2]
    eye_position = frame.is_orthographic.switch.vector((0.0, 0.0, 0.0), offset)
    return eye_position + direction * frame.clip_start, direction.normalize()


class CameraFrame(GeometryGroup):
    """Describe a camera's space, and its frame in screen space, whose unit is the frame's width."""

    _name = "Sightline Hair Camera Frame"

    def build(self, tree: Tree) -> None:
        camera = tree.inputs.object("Camera")

        info, placement = g.CameraInfo(camera).o, g.ObjectInfo(camera).o
        with g.Frame("Renderers normalize each axis, so a mirroring remains"):
            axes = [g.TransformDirection(axis, placement.transform).o.direction.normalize() for axis in _AXES]
            elements = {
                f"column_{column}_row_{row}": value
                for column, vector in enumerate((*axes, placement.location), 1)
                for row, value in enumerate((vector.x, vector.y, vector.z), 1)
            }
            to_camera = g.CombineMatrix(**elements).o.matrix.invert()
        projection = g.SeparateMatrix(info.projection_matrix).o
        half_size = g.CombineXYZ(0.5, 0.5 * projection.column_1_row_1 / projection.column_2_row_2).o.vector
        shift = g.TransformPoint((0.0, 0.0, -1.0), info.projection_matrix).o.vector

        to_camera >> tree.outputs.matrix("To Camera", description="From world space")
        projection.column_1_row_1 / 2.0 >> tree.outputs.float("Focal Scale")
        -shift * half_size >> tree.outputs.vector("Center")
        half_size >> tree.outputs.vector("Half Size")
        info.is_orthographic >> tree.outputs.boolean("Is Orthographic")
        info.clip_start >> tree.outputs.float("Clip Start")

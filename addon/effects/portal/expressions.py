"""Driver expressions for the face that the camera is behind, and for a pane's handedness."""

from bpy.types import Object, Scene

from ...core.scene.baked_curves import BakedCurves
from ...core.scene.drivers import DriverExpression, DriverVariable
from . import settings
from .records import WalkInRecord, get_face_number


class WalkedInCurves(BakedCurves):
    setting, interpolation, legacy_record = settings.WALKED_IN, "CONSTANT", WalkInRecord


def create_entered_expression(portal: Object, face: str, scene: Scene) -> DriverExpression:
    """Return whether the camera of `scene` is behind `face`."""
    walked_in = WalkedInCurves(portal).get_read_setting(scene)
    inputs = {"on": settings.SHOW_WORLDS, "chosen": settings.CAMERA_INSIDE, "walked": walked_in}
    variables = {name: DriverVariable(portal, setting.path) for name, setting in inputs.items()}
    return DriverExpression(
        f"on * (chosen if chosen else walked) == {get_face_number(portal, face)}", variables
    )


def create_mirrored_expression(pane: Object) -> DriverExpression:
    """Return whether a negative scale makes the cross product of the pane's X and Y axes point backward."""
    variables = {
        f"{axis}{row}": DriverVariable(pane, f"matrix_world[{column}][{row}]")
        for column, axis in enumerate("xyz")
        for row in range(3)
    }
    return DriverExpression("z0*(x1*y2-x2*y1) + z1*(x2*y0-x0*y2) + z2*(x0*y1-x1*y0) < 0", variables)

"""A pane on the camera, which Cycles needs once the camera is at or beyond a window."""

from bpy.types import Object
from mathutils import Vector

from ...core.scene.drivers import DriverExpression, DriverVariable
from .box import SQUARE_CORNERS
from .derived_data import Synchronizer
from .inventory import Window
from .panes import ensure_material
from .records import CameraPaneMaterialRecord
from .window_uniforms import create_entered_variable

_KEY = "camera pane"
_CLIP_START_FACTOR = 1.02
_GEOMETRY = [[x, y, z] for z in (-1.0, 1.0) for x, y in SQUARE_CORNERS], [[0, 1, 2, 3], [4, 5, 6, 7]]
_HIDDEN_RAYS = ("shadow", "diffuse", "glossy", "transmission", "volume_scatter")


def sync_camera_pane(sync: Synchronizer, portal: Object, panes: dict[Window, Object]) -> None:
    """Two quads around the scene's camera, which exist while the camera is inside `portal` or near it."""
    material = ensure_material(sync, CameraPaneMaterialRecord)
    mesh = sync.ensure_mesh(sync.find_block(portal, _KEY), "Camera Pane", _GEOMETRY, material)
    pane = sync.ensure_object(portal, _KEY, f"{portal.name} Camera Pane", mesh)
    sync.link_beside(pane, portal)
    sync.set_attributes(pane, display_type="WIRE", **{f"visible_{ray}": False for ray in _HIDDEN_RAYS})
    sync.set_drivers(pane, "location", [_create_matrix_expression("a", a=f"3{row}") for row in range(3)])
    # X and Z come from sums that stay well defined when the camera lies on its side.
    rotation = [
        _create_matrix_expression(
            "atan2(a * s - b * c, d * c - e * s)", a="20", b="21", d="11", e="10", c="00", s="01"
        ),
        _create_matrix_expression("atan2(-a, sqrt(c * c + s * s))", a="02", c="00", s="01"),
        _create_matrix_expression("atan2(s, c)", c="00", s="01"),
    ]
    sync.set_drivers(pane, "rotation_euler", rotation)
    width = _create_camera_expression(
        "50 * clip + size * (kind == 1)", clip="data.clip_start", size="data.ortho_scale", kind="data.type"
    )
    depth = _create_camera_expression(f"{_CLIP_START_FACTOR} * clip", clip="data.clip_start")
    sync.set_drivers(pane, "scale", [width, width, depth])
    sync.set_hidden(pane, _create_hidden_expression(portal, panes))


def _create_hidden_expression(portal: Object, panes: dict[Window, Object]) -> DriverExpression:
    entered = {f"e{index}": create_entered_variable(pane) for index, pane in enumerate(panes.values())}
    variables = {**entered, "clip": DriverVariable(None, "camera.data.clip_start")}
    for row in range(3):
        variables[f"c{row}"] = DriverVariable(None, f"camera.matrix_world[3][{row}]")
        for column, name in enumerate("xyzp"):
            variables[f"{name}{row}"] = DriverVariable(portal, f"matrix_world[{column}][{row}]")
    radius = max(
        (each.shape.matrix @ Vector(vertex)).length for each in panes for vertex in each.shape.vertices
    )
    distance = "max(abs(c0-p0), abs(c1-p1), abs(c2-p2))"
    squared_scales = ("+".join(f"{axis}{row}*{axis}{row}" for row in range(3)) for axis in "xyz")
    is_near = f"{distance} < {1.5 * radius:.4g} * sqrt(max({', '.join(squared_scales)})) + 9 * clip"
    return DriverExpression(f"not ({'+'.join(entered)} or {is_near})", variables)


def _create_camera_expression(text: str, **paths: str) -> DriverExpression:
    return DriverExpression(
        text, {name: DriverVariable(None, f"camera.{path}") for name, path in paths.items()}
    )


def _create_matrix_expression(text: str, **cells: str) -> DriverExpression:
    """Each of `cells` is the column and the row of an entry of the camera's matrix."""
    paths = {name: "matrix_world[{}][{}]".format(*cell) for name, cell in cells.items()}
    return _create_camera_expression(text, **paths)

"""Wall Slice on a deforming surface: a sailboat leaves a wake of foam on waves."""

from itertools import pairwise
from math import atan2, cos, pi, radians, sin, tau

import bpy
import numpy as np
from bpy.types import Material, Object, Scene, ShaderNodeBsdfPrincipled
from mathutils import Vector

from ..api.wall import wall_add, wall_look
from ..core.nodes import graph
from ..core.nodes.sockets import set_inputs
from ..core.scene import drivers
from ..core.scene.drivers import DriverExpression
from ..core.scene.rna.geometry import write_items
from ..core.scene.rna.values import require_value
from ..effects.wall import settings
from . import builders

# For each period in frames, its waves as (amplitude, wavelength, direction in radians, phase).
_WAVES = {
    60: [(0.11, 4.6, 0.5, 0.0), (0.07, 3.3, 1.5, 2.0)],
    36: [(0.04, 1.9, -0.2, 1.0), (0.03, 1.4, 1.0, 4.0), (0.02, 1.1, 2.3, 3.0)],
}
_SEA_SIZE, _SEA_VERTEX_COUNTS = (19.0, 15.0), (96, 76)
_BUOY_LOCATION = (-0.9, 1.0)


def build() -> Scene:
    scene = builders.create_scene("Wall Slice Waves", (0.45, 0.65, 0.9), frame=66, samples=16)
    builders.add_camera(scene, (2.2, -9.4, 7.4), (0.0, -0.2, 0.55), 46)
    builders.add_sun(scene.collection, (-0.6, -3.0, 3.0), 2.7, (1.0, 0.88, 0.7))
    sea, boat, buoy = _add_sea(scene), _add_boat(scene), _add_buoy(scene)
    builders.animate_property(boat, "location", lambda time: _compute_float(*_compute_course(time), time))
    builders.animate_property(boat, "rotation_euler", _compute_attitude)
    builders.animate_property(buoy, "location", lambda time: _compute_float(*_BUOY_LOCATION, time))
    wall = wall_add([boat, buoy], surface=sea, resolution=640, look="FOAM", scene=scene)
    setting_values = {
        settings.SPREAD: 0.6,
        settings.FADE_TIME: 3.4,
        settings.LINE_WIDTH: 0.07,
        settings.SWIRL: 0.16,
        settings.SWIRL_SIZE: 2.2,
        settings.DEPTH_COLORING: False,
    }
    for setting, value in setting_values.items():
        wall[setting.key] = value
    set_inputs(wall_look(wall), {"Foam Scale": 75.0})
    return scene


def _compute_wave_parts(period: int, x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    """Return the heights that the cosine and the sine of the time multiply."""
    waves = [
        (height, tau / length * (x * cos(angle) + y * sin(angle)) + phase)
        for height, length, angle, phase in _WAVES[period]
    ]
    return [
        np.sum([height * function(phases) for height, phases in waves], axis=0)
        for function in (np.cos, np.sin)
    ]


def _compute_float(x: float, y: float, time: float) -> tuple[float, float, float]:
    """Return the point of the sea at `x`, `y`, at the normalized `time`."""
    frame, height = 1 + time * builders.FRAME_COUNT, 0.0
    for period in _WAVES:
        first, second = _compute_wave_parts(period, np.array(x), np.array(y))
        height += float(first) * cos(tau * frame / period) + float(second) * sin(tau * frame / period)
    return x, y, height


def _compute_course(time: float) -> tuple[float, float]:
    """The boat rounds the buoy."""
    angle = radians(140 + 178 * time)
    return -0.3 + 3.3 * cos(angle), 0.9 + 2.5 * sin(angle)


def _compute_attitude(time: float) -> tuple[float, float, float]:
    stern, bow = (Vector(_compute_float(*_compute_course(time + offset), time)) for offset in (-0.08, 0.08))
    heading = bow - stern
    return (
        radians(9 + 3 * sin(9 * time)),
        -0.6 * atan2(heading.z, heading.xy.length) - 0.03,
        atan2(heading.y, heading.x),
    )


def _add_grid(
    scene: Scene, name: str, rows: np.ndarray, material: Material, parent: Object | None = None
) -> Object:
    """`rows` are (row, column, xyz)."""
    indices = np.arange(rows.size // 3).reshape(rows.shape[:2])
    faces = np.stack([indices[:-1, :-1], indices[:-1, 1:], indices[1:, 1:], indices[1:, :-1]], axis=2)
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(rows.reshape(-1, 3).tolist(), [], faces.reshape(-1, 4).tolist())
    mesh.shade_smooth()
    mesh.materials.append(material)
    return builders.add_object(scene.collection, name, mesh, parent=parent)


def _add_sea(scene: Scene) -> Object:
    """A pair of shape keys, driven by a cosine and a sine, makes traveling waves."""
    x, y = np.meshgrid(
        *(
            np.linspace(-side / 2, side / 2, count)
            for side, count in zip(_SEA_SIZE, _SEA_VERTEX_COUNTS, strict=True)
        )
    )
    x, y = x - 0.8, y + 2.2
    sea = _add_grid(scene, "Sea", np.stack([x, y, 0 * x], axis=2), _create_water_material())
    sea.shape_key_add(name="Basis")
    for period in _WAVES:
        for function, heights in zip(("cos", "sin"), _compute_wave_parts(period, x, y), strict=True):
            key = sea.shape_key_add(name=f"{function} {period}", from_mix=False)
            write_items(key.points, "co", np.stack([x, y, heights], axis=2, dtype=np.float32))
            key.slider_min, expression = -1, DriverExpression(f"{function}(frame * {tau / period:.6f})", {})
            drivers.set_driver(require_value(key.id_data), key.path_from_id("value"), expression)
    return sea


def _create_water_material() -> Material:
    """Crests are lighter than troughs, and noise ripples the reflections."""
    material = builders.create_material("Water", (0.0, 0.2, 0.3), 0.12)
    tree, shader = builders.get_node_tree(material), builders.find_node(material, ShaderNodeBsdfPrincipled)
    set_inputs(shader, {"Specular IOR Level": 0.5, "IOR": 1.33})
    colors = {
        "From Min": (-0.22,) * 3,
        "From Max": (0.26,) * 3,
        "To Min": (0.0, 0.055, 0.16),
        "To Max": (0.0, 0.36, 0.38),
    }
    gradient = graph.add_node(tree, bpy.types.ShaderNodeMapRange, (-500, 300), data_type="FLOAT_VECTOR")
    set_inputs(gradient, colors)
    position = builders.add_node(tree, bpy.types.ShaderNodeNewGeometry, (-950, 100)).outputs["Position"]
    height, noise, bump = (
        builders.add_node(tree, node_type, location)
        for node_type, location in (
            (bpy.types.ShaderNodeSeparateXYZ, (-720, 300)),
            (bpy.types.ShaderNodeTexNoise, (-720, -100)),
            (bpy.types.ShaderNodeBump, (-500, -200)),
        )
    )
    set_inputs(noise, {"Scale": 2.6, "Detail": 1.5})
    set_inputs(bump, {"Distance": 0.09})
    for source, target in (
        (position, height.inputs[0]),
        (position, noise.inputs[0]),
        (height.outputs["Z"], graph.get_input_socket(gradient, "Vector")),
        (graph.get_output_socket(gradient, "Vector"), shader.inputs["Base Color"]),
        (noise.outputs[0], bump.inputs["Height"]),
        (bump.outputs[0], shader.inputs["Normal"]),
    ):
        graph.link_sockets(source, target)
    return material


def _add_boat(scene: Scene) -> Object:
    """The bow points along +X."""
    red, wood, canvas = (
        builders.create_material(*each)
        for each in (
            ("Hull", (0.75, 0.04, 0.02), 0.3),
            ("Deck", (0.55, 0.28, 0.1), 0.6),
            ("Canvas", (0.9, 0.87, 0.8), 0.8),
        )
    )
    along, around = np.linspace(0, 1, 17)[:, None], np.linspace(0, pi, 13)
    widths = 0.43 * np.sin(pi * (0.27 + 0.73 * along)).clip(0) ** 0.7
    sheer, depths = 0.26 + 0.3 * (along - 0.35) ** 2, np.sin(around).clip(0) ** 0.8
    sections = np.stack(
        np.broadcast_arrays(
            2.1 * along - 1.0 - 0.3 * along**3 * depths,
            widths * np.cos(around),
            sheer - (sheer + 0.17) * depths,
        ),
        axis=2,
    )
    transom = sections[:1] * (1, 0, 1)
    boat = _add_grid(scene, "Boat", np.concatenate([transom, sections[:1], sections]), red)
    rails = sections[:, [0, -1]]
    _add_grid(scene, "Deck", rails - (0, 0, 0.02), wood, boat)
    for side in range(2):
        rail = rails[:, side, None] + 0.03 * np.stack(
            [0 * around, np.cos(2 * around), np.sin(2 * around)], axis=1
        )
        _add_grid(scene, "Rail", rail, canvas, boat)
    cabin = builders.create_primitive("box", (0.55, 0.4, 0.16), canvas, (-0.12, 0, 0.32))
    mast = builders.create_primitive("cylinder", (0.05, 0.05, 2.3), wood, (0.25, 0, 1.35))
    for name, mesh in (("Cabin", cabin), ("Mast", mast)):
        builders.add_object(scene.collection, name, mesh, parent=boat)
    yellow = builders.create_material("Jib", (0.95, 0.55, 0.03))
    _add_grid(
        scene, "Mainsail", _create_sail((0.22, 0, 0.55), (-0.95, -0.3, 0.58), (0.22, 0, 2.42)), canvas, boat
    )
    _add_grid(scene, "Jib", _create_sail((1.06, 0, 0.42), (0.25, -0.32, 0.5), (0.29, 0, 2.1)), yellow, boat)
    _add_grid(
        scene, "Pennant", _create_sail((0.25, 0, 2.38), (-0.15, -0.1, 2.46), (0.25, 0, 2.52), 0.0), red, boat
    )
    return boat


def _create_sail(
    tack: builders.Float3, clew: builders.Float3, head: builders.Float3, camber: float = 0.2
) -> np.ndarray:
    up, aft = np.linspace(0, 1, 11)[:, None, None], np.linspace(0, 1, 9)[:, None]
    foot = np.array(tack) * (1 - aft) + np.array(clew) * aft
    return (
        foot * (1 - up)
        + np.array(head) * up
        - np.array((0, camber, 0)) * np.sin(pi * aft) * np.sin(pi * (0.25 + 0.75 * up))
    )


def _add_buoy(scene: Scene) -> Object:
    orange, white = (
        builders.create_material(*each)
        for each in (("Buoy", (0.95, 0.25, 0.01), 0.4), ("Stripe", (0.9, 0.9, 0.9), 0.4))
    )
    buoy = builders.add_object(
        scene.collection, "Buoy", builders.create_primitive("sphere", (0.5, 0.5, 0.36), orange)
    )
    for index, (bottom, top) in enumerate(pairwise((0.1, 0.3, 0.48, 0.66))):
        diameter = 0.26 - 0.06 * index
        mesh = builders.create_primitive(
            "cylinder",
            (diameter, diameter, top - bottom),
            (orange, white)[index % 2],
            (0, 0, (top + bottom) / 2),
        )
        builders.add_object(scene.collection, "Buoy Tower", mesh, parent=buoy)
    return buoy

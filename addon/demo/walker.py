"""Dissolve: two robots in a cottage. One crosses the living room and climbs the stairs."""

from collections.abc import Callable
from math import atan2, sin, tau

import numpy as np
from bpy.types import Camera, Collection, Material, Object, Scene

from ..api.dissolve import dissolve_add
from ..core.scene.rna.values import require_type
from ..effects.dissolve import settings
from . import builders, house
from .builders import Float3, Primitive, add_object, animate_property, create_material, create_primitive

_CAMERA_TARGET = (0.0, 0.0, 3.3)
# Each point is a normalized time and a location.
_CLIMBER_PATH = (
    (0.0, 0.9, -0.9, 0.0),
    (0.4, -2.4, 1.2, 0.0),
    (0.47, house.STAIR_START - 0.25, house.STAIR_Y, 0.0),
    (0.92, house.STAIR_END - 0.25, house.STAIR_Y, house.STOREY_HEIGHT),
    (1.0, house.STAIR_END + 0.4, house.STAIR_Y - 0.5, house.STOREY_HEIGHT),
)
_UPSTAIRS_PATH = ((0.0, -0.9, -1.4, house.STOREY_HEIGHT), (1.0, 2.6, -0.4, house.STOREY_HEIGHT))


def build() -> Scene:
    scene, robots = build_set()
    holes = dissolve_add(robots, scene=scene)
    for hole in holes:
        settings.RADIUS.set_value(hole, 1.35)
    settings.USE_EDGE_COLOR.set_value(holes[1], True)
    return scene


def build_set() -> tuple[Scene, list[Object]]:
    """Return the scene with no effect, and its two characters. It has a second, orthographic camera."""
    scene = builders.create_scene("Dissolve", (0.2, 0.27, 0.45), frame=14)
    collection = scene.collection
    isometric = builders.add_camera(scene, (14, -22, 16), _CAMERA_TARGET, 50)
    isometric.name, lens = "Dissolve Isometric Camera", require_type(isometric.data, Camera)
    lens.type, lens.ortho_scale = "ORTHO", 19
    builders.add_camera(scene, (10.5, -19.5, 10.5), _CAMERA_TARGET, 45)
    builders.add_sun(collection, (9, -2.5, 4), 2.2, (1.0, 0.74, 0.52))
    house.build_house(collection)
    robots = [
        _add_robot(collection, "Robot", (0.02, 0.55, 0.62), _CLIMBER_PATH),
        _add_robot(collection, "Friend", (0.85, 0.3, 0.04), _UPSTAIRS_PATH),
    ]
    scene.frame_set(scene.frame_current)
    return scene, robots


def _create_interpolator(path: tuple[Float3, ...]) -> Callable[[float], Float3]:
    times, *axes = np.array(path).T
    return lambda time: [float(np.interp(time, times, axis)) for axis in axes]


def _add_robot(collection: Collection, robot_name: str, color: Float3, path: tuple[Float3, ...]) -> Object:
    """Add a walking robot that follows `path`, with its origin between its feet."""
    shell = create_material("Shell", color, 0.4, emission_strength=0.12)
    dark = create_material("Joints", (0.03, 0.035, 0.05), 0.5)
    white = create_material("Trim", (0.9, 0.9, 0.85), 0.4, emission_strength=0.1)
    emissive = create_material("Eyes", (1.0, 0.8, 0.1), emission_strength=2.0)
    robot = add_object(collection, robot_name, None)

    def add_part(
        name: str,
        kind: Primitive,
        size: Float3,
        material: Material,
        location: Float3,
        parent: Object,
        pivot_height: float = 0,
    ) -> Object:
        mesh = create_primitive(kind, size, material, (0, 0, -pivot_height))
        return add_object(collection, name, mesh, location, parent)

    body = add_part("Body", "sphere", (0.58, 0.64, 0.78), shell, (0, 0, 0.98), robot)
    add_part("Pack", "box", (0.22, 0.38, 0.42), white, (-0.32, 0, 0.05), body)
    head = add_part("Head", "sphere", (0.56, 0.6, 0.48), white, (0.03, 0, 0.58), body)
    head.rotation_euler.z = 0.6 if path[0][1] > 0 else -0.9
    add_part("Visor", "sphere", (0.34, 0.48, 0.28), dark, (0.14, 0, 0.01), head)
    add_part("Antenna", "cylinder", (0.025, 0.025, 0.2), dark, (0, 0, 0.3), head)
    add_part("Beacon", "sphere", (0.09,) * 3, emissive, (0, 0, 0.42), head)
    for side in (-1, 1):
        add_part("Eye", "sphere", (0.05, 0.08, 0.11), emissive, (0.285, side * 0.095, 0.02), head)
        leg = add_part(
            "Leg", "cylinder", (0.13, 0.13, 0.6), dark, (0, side * 0.16, -0.28), body, pivot_height=0.3
        )
        add_part("Foot", "sphere", (0.36, 0.22, 0.18), white, (0.07, 0, -0.61), leg)
        arm = add_part(
            "Arm", "cylinder", (0.1, 0.1, 0.46), dark, (0, side * 0.37, 0.18), body, pivot_height=0.23
        )
        add_part("Shoulder", "sphere", (0.2,) * 3, white, (0, 0, 0), arm)
        add_part("Fist", "sphere", (0.19,) * 3, shell, (0, 0, -0.5), arm)
        for limb, amplitude in ((leg, 0.55 * side), (arm, -0.7 * side)):
            animate_property(
                limb,
                "rotation_euler",
                lambda time, amplitude=amplitude: (0, amplitude * sin(4 * tau * time + 0.4), 0),
                frame_step=2,
            )
    get_location = _create_interpolator(path)

    def get_rotation(time: float) -> Float3:
        start, stop = get_location(time - 0.04), get_location(time + 0.04)
        return 0, 0, atan2(stop[1] - start[1], stop[0] - start[0])

    animate_property(robot, "location", get_location, frame_step=2)
    animate_property(robot, "rotation_euler", get_rotation, frame_step=2)
    return robot

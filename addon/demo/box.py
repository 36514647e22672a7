"""Portal: a camera orbits a box with four worlds."""

import random
from collections.abc import Callable
from math import cos, sin, tau
from typing import Protocol

import bpy
from bpy.types import Collection, Mesh, Object, Scene, ShaderNodeValToRGB, World

from ..api.portal import portal_assign, portal_box_add, portal_sky
from ..core.nodes import graph
from ..core.scene.rna import render_settings
from . import builders
from .builders import Float3, add_object, animate_property, create_material, create_primitive

# One of these (x, y) positions is in view from each side of the orbit.
_LANDMARK_POSITIONS = ((-2.3, 1.0), (0.0, 2.2), (2.3, 1.0))
_GROUND_Z = -1.0  # The bottom of the box.


class AddProp(Protocol):
    """Adds an object to a world, `height` above the ground. `x` and `y` assume a view from -Y."""

    def __call__(self, name: str, mesh: Mesh | None, x: float, y: float, height: float = 0.0) -> Object: ...


def build() -> Scene:
    scene = builders.create_scene("Portal", (0.10, 0.105, 0.13), frame=10)
    collection = scene.collection
    pivot = add_object(collection, "Orbit", None)
    animate_property(pivot, "rotation_euler", lambda time: (0, 0, tau * time))
    builders.add_camera(scene, (0, -6.6, 0.55), (0, 0, -0.12), 42, pivot)
    builders.add_sun(collection, (-3, -2, 6), 1.0)
    floor_mesh = create_primitive(
        "cylinder", (90, 90, 0.2), create_material("Floor", (0.16, 0.165, 0.2), 0.9)
    )
    floor = add_object(collection, "Floor", floor_mesh, (0, 0, -1.4))
    floor.visible_shadow = False  # It shadows nothing, but EEVEE would draw it into every shadow map.
    plinth_mesh = create_primitive("cylinder", (3.3, 3.3, 0.3), create_material("Plinth", (0.5, 0.5, 0.54)))
    add_object(collection, "Plinth", plinth_mesh, (0, 0, -1.155))
    box = portal_box_add(scene=scene)
    for index, (face, name, populate, horizon_color, zenith_color) in enumerate(_WORLDS):
        world = bpy.data.collections.new(name)
        collection.children.link(world)
        _populate_world(world, index * tau / 4, populate)
        portal_assign(box, face, world)
        portal_sky(box, face, _create_sky(name, horizon_color, zenith_color))
    assert isinstance(box.data, Mesh)
    frame_material = box.data.materials[0]
    assert frame_material
    add_object(
        collection, "Lid", create_primitive("box", (1.96, 1.96, 0.02), frame_material), (0, 0, 0.985), box
    )
    return scene


def _populate_world(world: Collection, angle: float, populate: Callable[[Collection, AddProp], None]) -> None:
    """Call `populate`, and parent its objects to an empty that is rotated by `angle` about Z."""
    root = add_object(world, world.name, None)
    root.rotation_euler.z = angle

    def add_prop(name: str, mesh: Mesh | None, x: float, y: float, height: float = 0.0) -> Object:
        return add_object(world, name, mesh, (x, y, _GROUND_Z + height), root)

    populate(world, add_prop)
    for sun in (obj for obj in world.objects if obj.type == "LIGHT"):
        sun.parent = root


def _add_ground(add_prop: AddProp, color: Float3) -> None:
    mesh = create_primitive("cylinder", (62, 62, 0.2), create_material("Ground", color, 0.8))
    add_prop("Ground", mesh, 0, 0, -0.1).visible_shadow = False


def _create_sky(name: str, horizon_color: Float3, zenith_color: Float3) -> World:
    sky = bpy.data.worlds.new(f"{name} Sky")
    coordinates, separate_xyz, ramp = (
        builders.add_node(builders.get_node_tree(sky), node_type, (280 * column - 1000, 0))
        for column, node_type in enumerate(
            (bpy.types.ShaderNodeTexCoord, bpy.types.ShaderNodeSeparateXYZ, ShaderNodeValToRGB)
        )
    )
    assert isinstance(ramp, ShaderNodeValToRGB) and ramp.color_ramp and ramp.outputs
    colors = horizon_color, zenith_color
    for element, position, color in zip(ramp.color_ramp.elements, (0.0, 0.2), colors, strict=True):
        element.position = position
        render_settings.set_ramp_element_color(element, (*color, 1))
    source_sockets = coordinates.outputs["Generated"], separate_xyz.outputs["Z"], ramp.outputs[0]
    target_nodes = separate_xyz, ramp, builders.find_node(sky, bpy.types.ShaderNodeBackground)
    for socket, node in zip(source_sockets, target_nodes, strict=True):
        assert node.inputs
        graph.link_sockets(socket, node.inputs[0])
    return sky


def _sample_positions(
    seed: int, count: int, min_distance: float, max_distance: float
) -> list[tuple[float, float, float]]:
    """Return `count` tuples of x, y and a random value in [0, 1), in the sector behind the window."""
    rng = random.Random(seed)
    polar_positions = [
        ((index + rng.random()) / count * 2.6 - 1.3, rng.uniform(min_distance, max_distance))
        for index in range(count)
    ]
    return [
        (distance * sin(angle), distance * cos(angle), rng.random()) for angle, distance in polar_positions
    ]


def _populate_desert(world: Collection, add_prop: AddProp) -> None:
    _add_ground(add_prop, (0.75, 0.36, 0.12))
    builders.add_sun(world, (-6, -3, 3), 3.0, (1.0, 0.8, 0.6))
    sandstone = create_material("Sandstone", (0.8, 0.42, 0.18))
    gold = create_material("Gold", (1.0, 0.75, 0.15), 0.35)
    for x, y, size in _sample_positions(3, 14, 15, 25):
        mesh = create_primitive("pyramid", (3 + 2 * size, 3 + 2 * size, 1.6 + size), sandstone)
        add_prop("Pyramid", mesh, x, y, 0.8 + size / 2)
    basalt = create_material("Basalt", (0.12, 0.04, 0.05))
    for x, y in _LANDMARK_POSITIONS:
        add_prop("Obelisk", create_primitive("pyramid", (0.6, 0.6, 1.7), basalt), x, y, 0.85)
        ring = add_prop("Ring", None, x, y, 0.95)
        animate_property(ring, "rotation_euler", lambda time: (0.3, 0, tau * time))
        for angle in (tau * index / 6 for index in range(6)):
            mesh = create_primitive("sphere", (0.2,) * 3, gold)
            add_object(world, "Orb", mesh, (0.5 * cos(angle), 0.5 * sin(angle), 0), ring)


def _populate_sea(world: Collection, add_prop: AddProp) -> None:
    _add_ground(add_prop, (0.01, 0.2, 0.42))
    builders.add_sun(world, (4, -5, 5), 2.6)
    ice, red = create_material("Ice", (0.8, 0.9, 1.0)), create_material("Red", (0.8, 0.03, 0.03), 0.5)
    for x, y, size in _sample_positions(5, 18, 9, 24):
        mesh = create_primitive("icosphere", (1.2 + 1.5 * size, 1.8, 1.2 + 2.6 * size), ice)
        add_prop("Iceberg", mesh, x, y).rotation_euler.z = 9 * size
    for x, y in _LANDMARK_POSITIONS:
        buoy = add_prop("Buoy", create_primitive("sphere", (0.8, 0.8, 0.45), red), x, y)
        for index, (width, material) in enumerate(((0.36, ice), (0.3, red), (0.24, ice))):
            mesh = create_primitive("cylinder", (width, width, 0.3), material)
            add_object(world, "Tower", mesh, (0, 0, 0.3 + 0.3 * index), buoy)
        add_object(world, "Cap", create_primitive("cone", (0.42, 0.42, 0.25), red), (0, 0, 1.17), buoy)
        animate_property(
            buoy, "rotation_euler", lambda time: (0.16 * sin(2 * tau * time), 0.14 * cos(3 * tau * time), 0)
        )


def _populate_night(world: Collection, add_prop: AddProp) -> None:
    _add_ground(add_prop, (0.08, 0.04, 0.2))
    builders.add_sun(world, (5, -2, 4), 2.5, (0.6, 0.7, 1.0))
    facade = create_material("Tower", (0.1, 0.08, 0.3))
    neon = create_material("Neon", (0.05, 0.9, 0.9), emission_strength=0.5)
    for x, y, size in _sample_positions(8, 30, 8, 24):
        add_prop("Tower", create_primitive("box", (1.0, 1.0, 1 + 4 * size), facade), x, y, 0.5 + 2 * size)
    for x, y in _LANDMARK_POSITIONS:
        for height, size in ((0.35, 0.55), (0.95, 0.4), (1.4, 0.25)):
            cube = add_prop("Cube", create_primitive("box", (size,) * 3, neon), x, y, height)
            animate_property(
                cube,
                "rotation_euler",
                lambda time, size=size: (0.5, 0.3, tau * time * (1 if size > 0.5 else -1) + size * 9),
            )


def _populate_forest(world: Collection, add_prop: AddProp) -> None:
    _add_ground(add_prop, (0.13, 0.36, 0.05))
    builders.add_sun(world, (-4, -4, 5), 2.6, (1.0, 0.97, 0.8))
    needles = create_material("Needles", (0.02, 0.18, 0.07))
    plaster = create_material("Plaster", (0.9, 0.86, 0.75))
    for x, y, size in _sample_positions(13, 44, 5.5, 20):
        add_prop("Fir", create_primitive("cone", (1.1, 1.1, 1.8 + size), needles), x, y, 0.9 + size / 2)
    sail_material = create_material("Sail", (0.7, 0.12, 0.04))
    for x, y in _LANDMARK_POSITIONS:
        add_prop("Mill", create_primitive("cone", (0.8, 0.8, 1.5), plaster), x, y, 0.75)
        hub = add_prop("Sails", None, x, y - 0.2, 1.05)
        for size in ((1.2, 0.02, 0.15), (0.15, 0.03, 1.2)):
            add_object(world, "Sail", create_primitive("box", size, sail_material), parent=hub)
        animate_property(hub, "rotation_euler", lambda time: (0, tau * time, 0))


# Face, name, populate function, horizon color and zenith color.
_WORLDS = (
    ("NEG_Y", "Desert", _populate_desert, (1.0, 0.55, 0.2), (0.55, 0.12, 0.22)),
    ("POS_X", "Sea", _populate_sea, (0.6, 0.85, 1.0), (0.08, 0.36, 0.9)),
    ("POS_Y", "Night", _populate_night, (0.4, 0.04, 0.45), (0.01, 0.005, 0.05)),
    ("NEG_X", "Forest", _populate_forest, (0.9, 0.95, 0.65), (0.3, 0.7, 0.6)),
)

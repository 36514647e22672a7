"""A furnished cottage of two storeys, with stairs and a roof. Each wall, slab and piece is an object."""

from collections.abc import Sequence
from itertools import pairwise, product
from math import atan2, hypot, pi

import bmesh
import bpy
from bpy.types import Collection, Material, Mesh, Object, PointLight

from ..core.nodes import graph
from ..core.nodes.sockets import set_inputs
from . import builders
from .builders import Float3, Primitive, add_object, create_material, create_primitive

HALF_LENGTH, HALF_WIDTH, STOREY_HEIGHT = 4.0, 2.8, 2.9
STEP_COUNT, STAIR_START, STAIR_END, STAIR_Y = 14, -1.9, 1.9, 2.15  # The stairs rise along +X.
_THICKNESS, _SLAB_THICKNESS, _ROOF_HEIGHT = 0.24, 0.22, 2.0

type Rectangle = tuple[float, float, float, float]  # Left, bottom, right and top.
type Part = tuple[Primitive, Float3, Float3, Material]  # The kind, the size and the center.


def build_house(collection: Collection) -> None:
    paints = {
        name: create_material(name, color)
        for name, color in {
            "Plaster": (0.86, 0.78, 0.64),
            "Trim": (0.04, 0.2, 0.22),
            "Walnut": (0.22, 0.1, 0.045),
            "Oak": (0.6, 0.36, 0.16),
            "Linen": (0.88, 0.86, 0.8),
            "Teal": (0.05, 0.36, 0.4),
            "Mustard": (0.85, 0.5, 0.06),
            "Coral": (0.72, 0.16, 0.11),
            "Leaves": (0.12, 0.33, 0.08),
            "Stone": (0.48, 0.46, 0.43),
        }.items()
    }
    paints["Boards"] = _create_brick_material("Boards", (0.62, 0.38, 0.18), (1.6, 0.2))
    paints["Tiles"] = _create_brick_material("Tiles", (0.52, 0.14, 0.08), (0.4, 0.3))
    paints["Shade"] = create_material("Shade", (1.0, 0.72, 0.38), emission_strength=1.5)
    _add_structure(collection, paints)
    _add_furniture(collection, paints)
    _add_garden(collection, paints)


def _create_brick_material(name: str, color: Float3, brick_size: tuple[float, float]) -> Material:
    material = create_material(name, color)
    inputs = {
        "Scale": 1.0,
        "Mortar Size": 0.008,
        "Brick Width": brick_size[0],
        "Row Height": brick_size[1],
        **{
            socket: (*(factor * each for each in color), 1)
            for socket, factor in (("Color1", 1.0), ("Color2", 0.75), ("Mortar", 0.35))
        },
    }
    texture = builders.add_base_color_node(material, bpy.types.ShaderNodeTexBrick, "Color", inputs)
    coordinates = builders.add_node(
        builders.get_node_tree(material), bpy.types.ShaderNodeTexCoord, (-700, 200)
    )
    graph.link_sockets(coordinates.outputs["Object"], texture.inputs["Vector"])
    return material


def _create_panel(
    outline: Rectangle, cutouts: Sequence[Rectangle], thickness: float, material: Material
) -> Mesh:
    """Return a closed solid in the XY plane: the rectangle `outline` without `cutouts`."""
    xs, ys = (sorted({each[axis + end] for each in (outline, *cutouts) for end in (0, 2)}) for axis in (0, 1))
    geometry = bmesh.new()
    for (left, right), (bottom, top) in product(pairwise(xs), pairwise(ys)):
        if not any(each[0] <= left < each[2] and each[1] <= bottom < each[3] for each in cutouts):
            corners = ((left, bottom), (right, bottom), (right, top), (left, top))
            geometry.faces.new([geometry.verts.new((x, y, thickness / 2)) for x, y in corners])
    return _extrude_faces(geometry, thickness, material)


def _extrude_faces(geometry: bmesh.types.BMesh, thickness: float, material: Material) -> Mesh:
    bmesh.ops.remove_doubles(geometry, verts=list(geometry.verts), dist=1e-4)
    geometry.normal_update()
    bmesh.ops.solidify(geometry, geom=list(geometry.faces), thickness=thickness)
    mesh = bpy.data.meshes.new("Panel")
    geometry.to_mesh(mesh)
    geometry.free()
    mesh.materials.append(material)
    return mesh


def _add_assembly(
    collection: Collection, name: str, location: Float3, parts: Sequence[Part], angle: float = 0.0
) -> Object:
    """Add one object whose mesh joins `parts`."""
    geometry, materials = bmesh.new(), list(dict.fromkeys(part[3] for part in parts))
    for kind, size, center, material in parts:
        first = len(geometry.faces)
        geometry.from_mesh(part := create_primitive(kind, size, material, center))
        bpy.data.meshes.remove(part)
        for face in list(geometry.faces)[first:]:
            face.material_index = materials.index(material)
    geometry.to_mesh(mesh := bpy.data.meshes.new(name))
    geometry.free()
    for material in materials:
        mesh.materials.append(material)
    obj = add_object(collection, name, mesh, location)
    obj.rotation_euler.z = angle
    return obj


def _add_structure(collection: Collection, paints: dict[str, Material]) -> None:
    length, width, inset = HALF_LENGTH, HALF_WIDTH, _THICKNESS / 2
    # Each has a name, a location, an angle, a half length, and the centers of its windows.
    walls = (
        ("Front Wall", (0, inset - width), 0.0, length, (-2.3, 0.0, 2.3)),
        ("Back Wall", (0, width - inset), 0.0, length, (-2.9,)),
        ("Left Wall", (inset - length, 0), pi / 2, width - _THICKNESS, (-0.7,)),
        ("Right Wall", (length - inset, 0), pi / 2, width - _THICKNESS, (-1.0, 1.1)),
    )
    for storey, (name, (x, y), angle, half_length, centers) in product(range(2), walls):
        base, cutouts = storey * STOREY_HEIGHT, list[Rectangle]()
        for center in centers:
            is_door = (storey, center) == (0, 0.0)
            bottom, location = 0.0 if is_door else 1.0, (x, y + center, base) if angle else (center, y, base)
            cutouts.append((center - 0.55, bottom, center + 0.55, 2.15))
            middle, height, trim = (bottom + 2.15) / 2, 2.15 - bottom, paints["Trim"]
            frame: list[Part] = [
                ("box", (0.08, 0.3, height), (side, 0, middle), trim) for side in (-0.53, 0.53)
            ]
            rails: list[Part] = [
                ("box", (1.2, 0.32, 0.08), (0, 0, level), trim) for level in (bottom + 0.02, 2.14)
            ]
            bars: list[Part] = [
                ("box", (0.05, 0.06, height), (0, 0, middle), trim),
                ("box", (1, 0.05, 0.05), (0, 0, middle), trim),
            ]
            door: list[Part] = [("box", (1.0, 0.07, height - 0.1), (0, 0, middle), paints["Coral"])]
            _add_assembly(
                collection,
                "Door" if is_door else "Window",
                location,
                frame + rails + (door if is_door else bars),
                angle,
            )
        mesh = _create_panel(
            (-half_length, 0, half_length, STOREY_HEIGHT), cutouts, _THICKNESS, paints["Plaster"]
        )
        add_object(collection, name, mesh, (x, y, base)).rotation_euler = (pi / 2, 0, angle)
    inner = (inset - length, inset - width, length - inset, width - inset)
    stairwell = (STAIR_START + 0.5, STAIR_Y - 0.5, STAIR_END, inner[3])
    for name, level, cutouts in (("Floor", 0.0, []), ("Upper Floor", STOREY_HEIGHT, [stairwell])):
        mesh = _create_panel(inner, cutouts, _SLAB_THICKNESS, paints["Boards"])
        add_object(collection, name, mesh, (0, 0, level - _SLAB_THICKNESS / 2))
    run, rise = (STAIR_END - STAIR_START) / STEP_COUNT, STOREY_HEIGHT / STEP_COUNT
    steps = [
        (index * run, (index + 1) * rise, (index + 1) * run, STEP_COUNT * rise)
        for index in range(STEP_COUNT - 1)
    ]
    mesh = _create_panel((0, 0, STEP_COUNT * run, STEP_COUNT * rise), steps, 0.9, paints["Oak"])
    add_object(collection, "Stairs", mesh, (STAIR_START, STAIR_Y, 0)).rotation_euler.x = pi / 2
    eaves, pitch, slope = 2 * STOREY_HEIGHT, atan2(_ROOF_HEIGHT, width), hypot(_ROOF_HEIGHT, width)
    for side in (-1, 1):
        mesh = _create_panel((-length - 0.4, -slope - 0.5, length + 0.4, 0), [], 0.16, paints["Tiles"])
        roof = add_object(collection, "Roof", mesh, (0, 0, eaves + _ROOF_HEIGHT + 0.06))
        roof.rotation_euler = (pitch, 0, pi * (side > 0))
        geometry = bmesh.new()
        geometry.faces.new(
            [geometry.verts.new((*each, inset)) for each in ((-width, 0), (width, 0), (0, _ROOF_HEIGHT))]
        )
        mesh = _extrude_faces(geometry, _THICKNESS, paints["Trim"])
        add_object(collection, "Gable", mesh, (side * (length - inset), 0, eaves)).rotation_euler = (
            pi / 2,
            0,
            pi / 2,
        )


def _create_table(size: Float3, material: Material) -> list[Part]:
    x, y, z = size
    corners = product((0.08 - x / 2, x / 2 - 0.08), (0.08 - y / 2, y / 2 - 0.08))
    legs: list[Part] = [("box", (0.06, 0.06, z - 0.03), (*each, z / 2 - 0.015), material) for each in corners]
    return [("box", (x, y, 0.06), (0, 0, z - 0.03), material), *legs]


def _add_furniture(collection: Collection, paints: dict[str, Material]) -> None:
    walnut, oak, linen, teal = (paints[name] for name in ("Walnut", "Oak", "Linen", "Teal"))
    mustard, coral, upstairs = paints["Mustard"], paints["Coral"], STOREY_HEIGHT
    sofa: list[Part] = [
        ("box", (1.9, 0.8, 0.42), (0, 0, 0.21), teal),
        ("box", (1.96, 0.24, 0.9), (0, 0.33, 0.45), teal),
        *(("box", (0.2, 0.84, 0.62), (side, -0.01, 0.31), teal) for side in (-0.92, 0.92)),
        *(("sphere", (0.5, 0.22, 0.42), (side, 0.12, 0.6), mustard) for side in (-0.48, 0.48)),
    ]
    shelves: list[Part] = [
        ("box", (1.3, 0.05, 1.9), (0, 0.17, 0.95), walnut),
        *(("box", (0.05, 0.38, 1.92), (side, 0, 0.96), walnut) for side in (-0.65, 0.65)),
        *(("box", (1.3, 0.36, 0.04), (0, 0, 0.06 + 0.455 * row), walnut) for row in range(5)),
    ]
    for row, column in product(range(4), range(8)):
        height, paint = (
            0.24 + 0.04 * ((row + column * 5) % 4),
            (coral, linen, teal, mustard)[(row * 3 + column**2 // 3) % 4],
        )
        shelves.append(
            (
                "box",
                (0.11, 0.24, height),
                (0.135 * column - 0.52 + 0.1 * (row % 2), 0, 0.075 + 0.455 * row + height / 2),
                paint,
            )
        )
    chair: list[Part] = [
        *_create_table((0.44, 0.44, 0.46), coral),
        ("box", (0.43, 0.05, 0.46), (0, 0.19, 0.68), coral),
    ]
    bed: list[Part] = [
        ("box", (1.5, 2.05, 0.3), (0, 0, 0.15), walnut),
        ("box", (1.56, 0.08, 1.0), (0, 1.02, 0.5), walnut),
        ("box", (1.4, 1.95, 0.25), (0, 0, 0.4), linen),
        ("box", (1.46, 1.3, 0.28), (0, -0.35, 0.42), coral),
        *(("sphere", (0.6, 0.42, 0.2), (side, 0.68, 0.58), linen) for side in (-0.34, 0.34)),
    ]
    cabinet: list[Part] = [
        ("box", (1.3, 0.5, 0.9), (0, 0, 0.45), mustard),
        ("box", (1.38, 0.56, 0.05), (0, 0, 0.91), walnut),
        *(("sphere", (0.06,) * 3, (side, -0.26, 0.55), walnut) for side in (-0.08, 0.08)),
    ]
    plant: list[Part] = [
        ("cylinder", (0.36, 0.36, 0.4), (0, 0, 0.2), coral),
        ("icosphere", (0.7, 0.7, 0.8), (0, 0, 0.75), paints["Leaves"]),
        ("icosphere", (0.45, 0.45, 0.55), (0.08, 0.05, 1.2), paints["Leaves"]),
    ]
    lamp: list[Part] = [
        ("cylinder", (0.3, 0.3, 0.04), (0, 0, 0.02), walnut),
        ("cylinder", (0.04, 0.04, 1.4), (0, 0, 0.71), walnut),
        ("cylinder", (0.42, 0.42, 0.34), (0, 0, 1.5), paints["Shade"]),
    ]
    rugs: list[list[Part]] = [
        [
            ("cylinder", (2.4, 2.4, 0.02), (0, 0, 0.005), linen),
            ("cylinder", (2.0, 2.0, 0.03), (0, 0, 0.005), paint),
        ]
        for paint in (coral, teal)
    ]
    for name, parts, location, angle in (
        ("Sofa", sofa, (-3.25, -0.7, 0), pi / 2),
        ("Rug", rugs[0], (-1.6, -0.7, 0), 0),
        ("Coffee Table", _create_table((0.55, 1.0, 0.42), walnut), (-2.2, -0.9, 0), 0),
        ("Bookcase", shelves, (1.2, 1.48, 0), 0),
        ("Table", _create_table((1.4, 0.9, 0.76), oak), (2.4, -1.5, 0), 0),
        ("Chair", chair, (2.1, -0.85, 0), 0),
        ("Chair", chair, (2.8, -0.85, 0), 0),
        ("Cabinet", cabinet, (2.9, 2.25, 0), 0),
        ("Plant", plant, (-3.3, -2.15, 0), 0),
        ("Lamp", lamp, (-3.35, 0.7, 0), 0),
        ("Bed", bed, (-2.65, -0.7, upstairs), pi / 2),
        ("Rug", rugs[1], (0.2, -0.6, upstairs), 0),
        ("Dresser", cabinet, (-2.8, 2.25, upstairs), 0),
        ("Bookcase", shelves, (3.0, 2.35, upstairs), 0),
        ("Desk", _create_table((1.3, 0.6, 0.76), oak), (2.6, -2.2, upstairs), 0),
        ("Plant", plant, (-1.0, 1.25, upstairs), 0),
        ("Lamp", lamp, (-3.35, 0.7, upstairs), 0),
    ):
        _add_assembly(collection, name, location, parts, angle)
    for x, level in product((-1.8, 1.8), (0, upstairs)):
        light = bpy.data.lights.new("Ceiling Light", "POINT")
        assert isinstance(light, PointLight)
        light.energy, light.color, light.shadow_soft_size = 75.0, (1.0, 0.8, 0.58), 0.15
        add_object(collection, "Ceiling Light", light, (x, -1.0, level + 2.2)).visible_camera = False


def _add_garden(collection: Collection, paints: dict[str, Material]) -> None:
    lawn = create_material("Lawn", (0.16, 0.3, 0.12), 1.0)
    set_inputs(builders.find_node(lawn, bpy.types.ShaderNodeBsdfPrincipled), {"Specular IOR Level": 0.0})
    add_object(collection, "Lawn", create_primitive("box", (500, 500, 0.2), lawn), (0, 0, -0.22))
    stones: list[Part] = [
        ("cylinder", (0.9, 0.6, 0.08), (0.12 * index**1.5, -0.75 * index, 0), paints["Stone"])
        for index in range(7)
    ]
    _add_assembly(collection, "Path", (0, -HALF_WIDTH - 0.5, -0.11), stones)
    for x, y, scale in (
        (-7.0, -1.5, 1.0),
        (-6.5, 3.5, 1.3),
        (6.0, 5.5, 1.1),
        (1.0, 7.0, 1.35),
        (-9.5, -4.5, 0.8),
        (9.0, 4.0, 0.8),
    ):
        tree: list[Part] = [
            ("cylinder", (0.3, 0.3, 2.0), (0, 0, 1.0), paints["Walnut"]),
            ("icosphere", (2.6, 2.6, 2.3), (0, 0, 2.6), paints["Leaves"]),
            ("icosphere", (1.8, 1.8, 1.7), (0.3, -0.2, 3.7), paints["Leaves"]),
        ]
        _add_assembly(collection, "Tree", (x, y, -0.15), tree, x).scale = (scale,) * 3
    for x, y in ((-3.2, -3.4), (-2.2, -3.45), (2.2, -3.45), (3.3, -3.4), (4.7, -1.2), (4.7, 1.2)):
        bush: list[Part] = [("icosphere", (0.95, 0.85, 0.7), (0, 0, 0.22), paints["Leaves"])]
        _add_assembly(collection, "Bush", (x, y, -0.12), bush, x * y)

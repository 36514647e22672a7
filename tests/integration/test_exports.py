"""With an effect in place, glTF, FBX and OBJ export the user's materials exactly as without it."""

import json

import bpy
import pytest
from bl_ext.user_default import sightline
from io_scene_fbx import parse_fbx
from support import grooms, scenes

# The target of each output node. The first output is the active one.
OUTPUT_TARGETS = {
    "Plain": ["ALL"],
    "Textured": ["ALL"],
    "Alpha": ["ALL"],
    "Alpha Texture": ["ALL"],
    "Emissive": ["ALL"],
    "Strand Random": ["ALL"],
    "Cycles First": ["CYCLES", "EEVEE"],
    "EEVEE First": ["EEVEE", "CYCLES"],
    "All and Cycles": ["ALL", "CYCLES"],
    "EEVEE and All": ["EEVEE", "ALL"],
}


def create_material(name, image):
    material = bpy.data.materials.new(name)
    tree = material.node_tree
    tree.nodes.clear()
    for index, target in enumerate(OUTPUT_TARGETS[name]):
        shader, output = (
            tree.nodes.new("ShaderNodeBsdfPrincipled"),
            tree.nodes.new("ShaderNodeOutputMaterial"),
        )
        output.target = target
        tree.links.new(shader.outputs[0], output.inputs["Surface"])
        shader.inputs["Base Color"].default_value = (0.25, index, 1 - index, 1)
        shader.inputs["Alpha"].default_value = 0.4 if name == "Alpha" else 1
        shader.inputs["Emission Strength"].default_value = 2 if name == "Emissive" else 0
        if name == "Strand Random":
            tree.links.new(tree.nodes.new("ShaderNodeHairInfo").outputs["Random"], shader.inputs["Roughness"])
        if "Texture" in name:
            texture = tree.nodes.new("ShaderNodeTexImage")
            texture.image = image
            tree.links.new(texture.outputs["Color"], shader.inputs["Base Color"])
            if name == "Alpha Texture":
                tree.links.new(texture.outputs["Alpha"], shader.inputs["Alpha"])
    return material


def create_objects(directory):
    """Return one cube for each material."""
    image = bpy.data.images.new("Bricks", 4, 4, alpha=True)
    image.filepath_raw = str(directory / "bricks.png")
    image.save()
    materials = [create_material(name, image) for name in OUTPUT_TARGETS]
    return [
        scenes.create_primitive("cube", (index, 0, 0), material=each) for index, each in enumerate(materials)
    ]


def export_gltf(directory):
    bpy.ops.export_scene.gltf(
        filepath=str(directory / "scene.gltf"), export_format="GLTF_SEPARATE", use_selection=True
    )
    document = json.loads((directory / "scene.gltf").read_text())
    return {key: document[key] for key in ("materials", "textures", "images")}


def export_fbx(directory):
    bpy.ops.export_scene.fbx(filepath=str(directory / "scene.fbx"), use_selection=True)
    sections = {
        section.id: section.elems for section in parse_fbx.parse(str(directory / "scene.fbx"))[0].elems
    }

    def describe_element(element):
        return element.id, element.props, [describe_element(child) for child in element.elems]

    # The first property of an object is an identifier that the connections refer to.
    elements = {
        each.props[0]: each for each in sections[b"Objects"] if each.id in {b"Material", b"Texture", b"Video"}
    }
    connections = [
        (elements[source].props[1], elements[target].props[1], *name)
        for _, source, target, *name in (each.props for each in sections[b"Connections"])
        if source in elements and target in elements
    ]
    descriptions = [(each.props[1:], list(map(describe_element, each.elems))) for each in elements.values()]
    return {"objects": sorted(descriptions), "connections": sorted(connections)}


def export_obj(directory):
    bpy.ops.wm.obj_export(
        filepath=str(directory / "scene.obj"), export_selected_objects=True, export_pbr_extensions=True
    )
    return (directory / "scene.mtl").read_text().split("newmtl ")[1:]


def export_materials(objects, directory):
    scenes.select_objects(*objects)
    return {"glTF": export_gltf(directory), "FBX": export_fbx(directory), "OBJ": export_obj(directory)}


def assert_exports_equal(actual, expected):
    """The exports are equal, with one exception in glTF.

    Blender exports no shader to glTF if the active output targets one engine. A chain must set that target
    to All, because the engine would otherwise ignore the chain. The active output's shader is then exported.
    """
    materials = {each["name"]: each for each in expected["glTF"]["materials"]}
    for exported in actual["glTF"]["materials"]:
        if OUTPUT_TARGETS[name := exported["name"]][0] != "ALL":
            assert "pbrMetallicRoughness" not in materials[name]
            assert exported in (materials[name], materials["Plain"] | {"name": name})
            materials[name] = exported
    assert actual["glTF"] == expected["glTF"] | {"materials": list(materials.values())}
    assert actual["FBX"] == expected["FBX"]
    assert actual["OBJ"] == expected["OBJ"]


def add_dissolve(objects):
    sightline.dissolve_add([bpy.data.objects["Target"]])
    sightline.dissolve_options(passes=True)


def add_wall(objects):
    wall = sightline.wall_add(objects, resolution=16)
    scenes.set_settings(wall, depth_coloring=True)
    sightline.refresh()


def add_portal(objects):
    """A world leaves the view layer, so it holds copies that share the exported objects' materials."""
    box, copies = sightline.portal_box_add(), [obj.copy() for obj in objects]
    sightline.portal_assign(box, "NEG_Y", scenes.create_collection("World", *copies))
    sightline.portal_reach(box, "NEG_Y", copies[:2])
    sightline.portal_passes(box)


def add_hair_cull(objects):
    """Hair Cull patches the materials of a groom, which the exported objects share."""
    groom = grooms.create_sphere_groom(stack=[], guide_count=10)
    for obj in objects:
        groom.data.materials.append(obj.active_material)
    sightline.hair_cull_add([groom])


@pytest.mark.parametrize("add_effect", [add_dissolve, add_wall, add_portal, add_hair_cull])
def test_exported_materials_are_unchanged(tmp_path, add_effect):
    scenes.create_camera((0, -12, 2))
    scenes.create_sky((0.2, 0.2, 0.2))  # FBX writes the color of the World into each material.
    scenes.create_primitive("cube", (0, 5, 0)).name = "Target"
    objects = create_objects(tmp_path)
    expected = export_materials(objects, tmp_path)
    assert len(expected["glTF"]["materials"]) == len(expected["OBJ"]) == len(OUTPUT_TARGETS)
    assert expected["FBX"]["connections"] and any("map_Kd" in block for block in expected["OBJ"])
    node_counts = [len(obj.active_material.node_tree.nodes) for obj in objects]
    add_effect(objects)
    assert [len(obj.active_material.node_tree.nodes) for obj in objects] != node_counts
    actual = export_materials(objects, tmp_path)
    assert_exports_equal(actual, expected)


def test_local_copies_export_as_their_linked_materials(tmp_path):
    scenes.move_to_library(scenes.create_collection("Set", *create_objects(tmp_path)), tmp_path / "set.blend")
    scenes.create_primitive("cube", (0, 5, 0)).name = "Target"

    def get_linked_objects():
        return list(bpy.context.scene.collection.children[0].objects)

    expected = export_materials(get_linked_objects(), tmp_path)
    sightline.dissolve_add([bpy.data.objects["Target"]])
    assert not any(obj.active_material.library for obj in get_linked_objects())
    assert_exports_equal(export_materials(get_linked_objects(), tmp_path), expected)

"""Scene builders, and helpers that render and inspect images."""

import subprocess
import tempfile
from pathlib import Path

import bpy
import numpy as np
import OpenImageIO as oiio
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

CHECKOUT = Path(__file__).parents[2]
DATA_DIRECTORY = CHECKOUT / "tests" / "data"


def create_primitive(primitive_type, location=(0, 0, 0), scale=(1, 1, 1), material=None, **options):
    getattr(bpy.ops.mesh, f"primitive_{primitive_type}_add")(location=location, **options)
    obj = bpy.context.object
    obj.scale = scale
    if material:
        obj.data.materials.append(material)
    return obj


def create_material(color, *, emissive=False, **inputs):
    """Return a diffuse material, or with `emissive` one that only emits `color`."""
    material = bpy.data.materials.new("Paint")
    shader = material.node_tree.nodes["Principled BSDF"]
    values = {"Base Color": (0, 0, 0, 1) if emissive else (*color, 1), "Specular IOR Level": 0.0}
    values |= {"Emission Color": (*color, 1), "Emission Strength": 1.0} if emissive else {}
    for name, value in (values | inputs).items():
        shader.inputs[name].default_value = value
    return material


def aim_object(obj, target):
    obj.rotation_euler = (Vector(target) - obj.location).to_track_quat("-Z", "Y").to_euler()


def create_camera(location, target=(0, 0, 0), **settings):
    bpy.ops.object.camera_add(location=location)
    obj = bpy.context.scene.camera = bpy.context.object
    aim_object(obj, target)
    for name, value in settings.items():
        setattr(obj.data, name, value)
    return obj


def create_sun(location, strength=3.0, color=(1, 1, 1)):
    """Add a sun light at `location` that points at the origin."""
    bpy.ops.object.light_add(type="SUN", location=location)
    obj = bpy.context.object
    obj.data.energy, obj.data.color = strength, color
    aim_object(obj, (0, 0, 0))
    return obj


def create_sky(color):
    """Assign the scene a World with the uniform background `color`."""
    world = bpy.context.scene.world = bpy.data.worlds.new("Sky")
    world.node_tree.nodes["Background"].inputs["Color"].default_value = (*color, 1)


def select_objects(*objects):
    for obj in bpy.context.view_layer.objects:
        obj.select_set(obj in objects)
    bpy.context.view_layer.objects.active = objects[-1] if objects else None


def create_collection(name, *objects):
    collection = bpy.data.collections.new(name)
    bpy.context.scene.collection.children.link(collection)
    for obj in objects:
        for previous_collection in obj.users_collection:
            previous_collection.objects.unlink(obj)
        collection.objects.link(obj)
    return collection


def insert_keyframes(owner, data_path, values):
    """Insert linear keyframes on `data_path` from `values`, a {frame: value} mapping."""
    bpy.context.preferences.edit.keyframe_new_interpolation_type = "LINEAR"
    for frame, value in values.items():
        if data_path.startswith("["):
            owner[data_path[2:-2]] = value
        else:
            setattr(owner, data_path, value)
        owner.keyframe_insert(data_path, frame=frame)
    for fcurve in owner.id_data.animation_data.action.layers[0].strips[0].channelbags[0].fcurves:
        for keyframe in fcurve.keyframe_points:
            keyframe.interpolation = "LINEAR"
    bpy.context.scene.frame_set(bpy.context.scene.frame_current)


def set_settings(owner, **settings):
    """Set existing Sightline custom properties, named without the `sightline_` prefix."""
    for name, value in settings.items():
        assert f"sightline_{name}" in owner
        owner[f"sightline_{name}"] = value
    owner.update_tag()


def read_image(path):
    """Return the float pixels of `path`, bottom row first."""
    image_input = oiio.ImageInput.open(str(path))
    pixels = image_input.read_image("float")[::-1]
    image_input.close()
    return pixels


def render_image(seed=0, frame=None):
    scene = bpy.context.scene
    scene.cycles.seed = seed
    if frame is not None:
        scene.frame_set(frame)
    scene.render.image_settings.file_format = "OPEN_EXR"
    bpy.ops.render.render()
    return read_render_result()


def read_render_result():
    with tempfile.TemporaryDirectory() as directory:
        bpy.data.images["Render Result"].save_render(f"{directory}/render.exr")
        return read_image(f"{directory}/render.exr")[..., :3]


def render_passes():
    """Render and return every channel, keyed by its name without the view layer prefix."""
    settings = bpy.context.scene.render.image_settings
    settings.media_type, settings.use_exr_interleave = "MULTI_LAYER_IMAGE", True
    bpy.ops.render.render()
    with tempfile.TemporaryDirectory() as directory:
        bpy.data.images["Render Result"].save_render(f"{directory}/render.exr")
        channel_names = oiio.ImageBuf(f"{directory}/render.exr").spec().channelnames
        pixels = read_image(f"{directory}/render.exr")
    settings.media_type = "IMAGE"
    return {name.partition(".")[2]: pixels[..., index] for index, name in enumerate(channel_names)}


def move_to_library(collection, path, link_mode="collection"):
    """Move `collection` to `path` and link it. `link_mode` is "objects", "collection" or "instance"."""
    bpy.data.libraries.write(str(path), {collection}, fake_user=True)
    name, scene_collection = collection.name, bpy.context.scene.collection
    bpy.data.batch_remove([collection, *collection.all_objects])
    bpy.data.orphans_purge(do_recursive=True)
    with bpy.data.libraries.load(str(path), link=True) as (data_from, data_to):
        data_to.objects, data_to.collections = (
            (data_from.objects, []) if link_mode == "objects" else ([], [name])
        )
    for obj in data_to.objects:
        scene_collection.objects.link(obj)
    if link_mode == "collection":
        scene_collection.children.link(data_to.collections[0])
    if link_mode == "instance":
        bpy.ops.object.collection_instance_add(collection=name)
    return next(iter(data_to.collections), None)


def sample_pixel(pixels, point):
    """Return the pixel onto which the world-space `point` projects."""
    scene = bpy.context.scene
    bpy.context.view_layer.update()
    x, y, _ = world_to_camera_view(scene, scene.camera, Vector(point))
    return pixels[int(y * pixels.shape[0]), int(x * pixels.shape[1])]


def get_color_mask(pixels, channel):
    """Return the mask of nearly pure pixels of `channel`: red (0), green (1) or blue (2)."""
    return (pixels[..., channel] > 0.8) & (np.delete(pixels, channel, axis=-1).max(axis=-1) < 0.2)


def run_blender(*arguments, **options):
    """Run a Blender subprocess with the same user profile."""
    command = [bpy.app.binary_path, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, **options)

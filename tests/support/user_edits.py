"""Seeded edits that a user makes. Each picks its data by a serial number, so two files make the same edit.

An edit raises `NothingToEditError` before any change if it does not apply.
"""

import bpy

from . import scenes

SERIAL_KEY = "serial"
SPECIAL_NAMES = ('a"b', "#1 / \\", "毛皮", "x" * 70, "'); import os")


class NothingToEditError(Exception):
    pass


def number_blocks():
    """Mark the local objects, materials and collections as the user's."""
    blocks = (*bpy.data.objects, *bpy.data.materials, *bpy.data.collections)
    for serial, block in enumerate(block for block in blocks if not block.library):
        block[SERIAL_KEY] = str(serial)


def pick_block(rng, blocks, predicate=lambda block: True):
    # A helper that is a copy of the user's data inherits its serial number.
    candidates = [
        block for block in blocks if SERIAL_KEY in block and not is_helper(block) and predicate(block)
    ]
    return rng.choice(sorted(candidates, key=lambda block: block[SERIAL_KEY])) if candidates else None


def pick_object(rng, predicate=lambda obj: True):
    return pick_block(rng, bpy.context.scene.objects, predicate)


def pick_mesh(rng):
    return pick_object(rng, lambda obj: obj.type == "MESH")


def is_helper(block):
    return not {"helper", "portal_part"}.isdisjoint(block.get("sightline", ()))


def run_operator(operator, *objects, **options):
    """Run `operator` on `objects`, the last one active."""
    bpy.context.view_layer.update()
    if not all(obj.visible_get() for obj in objects):
        raise NothingToEditError
    scenes.select_objects(*objects)
    operator(**options)


def rename_copy(rng, block):
    block[SERIAL_KEY] = block.name = f"Copy {rng.getrandbits(32):x}"
    return block


def toggle_property(rng, struct, name):
    value = rng.random() < 0.5
    if getattr(struct, name) == value:
        raise NothingToEditError
    setattr(struct, name, value)


def move_object(rng):
    pick_object(rng).location.x += rng.random()


def duplicate_object(rng):
    original = pick_object(rng)
    copy = rename_copy(rng, original.copy())
    if original.data and rng.random() < 0.5:
        copy.data = original.data.copy()
        copy.data.name = copy.name
    for collection in original.users_collection:
        if SERIAL_KEY in collection or collection.is_embedded_data:
            collection.objects.link(copy)


def delete_object(rng):
    if len([obj for obj in bpy.context.scene.objects if SERIAL_KEY in obj and obj.type == "MESH"]) < 3:
        raise NothingToEditError
    bpy.data.objects.remove(pick_object(rng))


def rename_block(rng):
    block = pick_block(rng, rng.choice((bpy.data.objects, bpy.data.materials, bpy.data.collections)))
    block.name = block[SERIAL_KEY] + rng.choice(SPECIAL_NAMES)


def rename_view_layer(rng):
    bpy.context.scene.view_layers[0].name = rng.choice(SPECIAL_NAMES)[:60]


def add_view_layer(rng):
    bpy.context.scene.view_layers.new(f"Layer {rng.getrandbits(16)}")


def rename_modifier(rng):
    if (obj := pick_object(rng, get_user_modifiers)) is None:
        raise NothingToEditError
    modifier = rng.choice(get_user_modifiers(obj))
    modifier.name = f"{rng.getrandbits(16)}{rng.choice(SPECIAL_NAMES)}"[:20]


def add_modifier(rng):
    pick_mesh(rng).modifiers.new(f"Bevel {rng.getrandbits(16)}", "BEVEL")


def delete_modifier(rng):
    if (obj := pick_object(rng, get_user_modifiers)) is None:
        raise NothingToEditError
    obj.modifiers.remove(rng.choice(get_user_modifiers(obj)))


def get_user_modifiers(obj):
    def is_managed(modifier):
        record = getattr(modifier, "node_group", None) and modifier.node_group.get("sightline")
        return record and "group" in record and "Wrapper" not in record["group"]["name"]

    return [modifier for modifier in obj.modifiers if not is_managed(modifier)]


def copy_modifiers(rng):
    source = pick_object(rng, lambda obj: obj.type in {"MESH", "CURVES"})
    if (target := pick_object(rng, lambda obj: obj.type == source.type and obj != source)) is None:
        raise NothingToEditError
    run_operator(bpy.ops.object.make_links_data, target, source, type="MODIFIERS")
    # The copy of a system that a conversion has disabled is the user's, who enables it.
    for modifier in (modifier for modifier in target.modifiers if modifier.type == "PARTICLE_SYSTEM"):
        modifier.show_render = modifier.show_viewport = True


def apply_transform(rng):
    # Frozen and baked data of ours can share a mesh, so the count of users is not the same in both files.
    obj = pick_mesh(rng)
    if sum(other.data == obj.data for other in bpy.data.objects) > 1:
        raise NothingToEditError
    run_operator(bpy.ops.object.transform_apply, obj)


def hide_object(rng):
    toggle_property(rng, pick_object(rng), rng.choice(("hide_render", "hide_viewport")))


def exclude_collection(rng):
    layer_collections = list(bpy.context.scene.view_layers[0].layer_collection.children)
    layer_collections += [child for parent in layer_collections for child in parent.children]
    by_collection = {each.collection: each for each in layer_collections}
    toggle_property(rng, by_collection[pick_block(rng, by_collection)], "exclude")


def assign_material(rng):
    pick_mesh(rng).active_material = pick_block(rng, bpy.data.materials)


def duplicate_material(rng):
    pick_mesh(rng).active_material = rename_copy(rng, pick_block(rng, bpy.data.materials).copy())


def link_shader(rng):
    tree = pick_block(rng, bpy.data.materials).node_tree
    node = tree.nodes.new(rng.choice(("ShaderNodeEmission", "ShaderNodeBsdfTransparent")))
    tree.links.new(node.outputs[0], tree.nodes["Material Output"].inputs["Surface"])


def set_scene_property(rng):
    scene = bpy.context.scene
    struct, name, value = rng.choice(
        (
            (scene.cycles, "transparent_max_bounces", rng.choice((4, 128))),
            (scene.eevee, "shadow_pool_size", rng.choice(("256", "2048"))),
            (scene.render, "fps", rng.choice((24, 30))),
        )
    )
    setattr(struct, name, value)


def add_primitive(rng):
    obj = rename_copy(rng, scenes.create_primitive("cube", (rng.uniform(-3, 3), -2, 0)))
    obj.data.name = obj.name


def save_and_reload(rng):
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.revert_mainfile()


EDITS = [
    *(move_object, duplicate_object, delete_object, rename_block, rename_view_layer, add_view_layer),
    *(rename_modifier, add_modifier, delete_modifier, copy_modifiers, apply_transform, hide_object),
    *(exclude_collection, assign_material, duplicate_material, link_shader, set_scene_property),
    *(add_primitive, save_and_reload),
]

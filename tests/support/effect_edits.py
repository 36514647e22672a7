"""Seeded calls of the API, and edits to Sightline's own data. A file with no effect has no counterpart."""

from functools import partial

import bpy
from bl_ext.user_default import sightline

from .user_edits import SERIAL_KEY, SPECIAL_NAMES, is_helper, pick_block, pick_mesh, pick_object

TAKEN_OVER_KEY = "taken_over"  # On a data-block of Sightline's that an edit has made the user's.
USER_NODE_NAME = "User Node"


def pick_by_role(rng, blocks, *roles):
    candidates = [block for block in blocks if not set(roles).isdisjoint(block.get("sightline", ()))]
    return rng.choice(candidates) if candidates else None


def pick_hair(rng):
    return pick_object(rng, lambda obj: obj.type == "CURVES" or obj.particle_systems)


def pick_face(rng):
    return pick_by_role(rng, bpy.data.objects, "portal"), rng.choice(("NEG_Y", "POS_X"))


def pick_collection(rng):
    return pick_block(rng, bpy.data.collections, lambda collection: collection.get("is_world"))


API_CALLS = {
    "hair_cull_add": lambda rng: ([pick_hair(rng)], rng.choice(("SAFE", "CLASSIC"))),
    "hair_freeze": lambda rng: ([pick_by_role(rng, bpy.data.objects, "hair")],),
    "hair_thaw": lambda rng: ([pick_by_role(rng, bpy.data.objects, "hair")],),
    "hair_cull_remove": lambda rng: ([pick_hair(rng)],),
    "wall_add": lambda rng: {"crossing": [pick_mesh(rng)], "resolution": 16},
    "wall_objects_add": lambda rng: (pick_by_role(rng, bpy.data.objects, "wall"), [pick_object(rng)]),
    "wall_remove": lambda rng: (pick_by_role(rng, bpy.data.objects, "wall"),),
    "dissolve_add": lambda rng: ([pick_mesh(rng)],),
    "dissolve_options": lambda rng: {
        "exempt": pick_block(rng, bpy.data.collections),
        "passes": rng.random() < 0.5,
    },
    "dissolve_auto_fade": lambda rng: (),
    "dissolve_remove": lambda rng: ([pick_by_role(rng, bpy.data.objects, "hole")],),
    "portal_box_add": lambda rng: (),
    "portal_window_add": lambda rng: (pick_mesh(rng),),
    "portal_assign": lambda rng: (*pick_face(rng), pick_collection(rng)),
    "portal_sky": lambda rng: (*pick_face(rng), bpy.context.scene.world),
    "portal_reach": lambda rng: (*pick_face(rng), [pick_mesh(rng)]),
    "portal_passes": lambda rng: pick_face(rng)[:1],
    "portal_unassign": pick_face,
    "portal_remove": lambda rng: pick_face(rng)[:1],
    "refresh": lambda rng: (),
    "bake": lambda rng: (),
    "check": lambda rng: (),
    "remove_all": lambda rng: (),
}


def pick_api_call(rng):
    """Return the name of a function whose arguments exist in the file, and a callable that calls it."""
    while True:
        name = rng.choice(list(API_CALLS))
        arguments, function = API_CALLS[name](rng), getattr(sightline, name)
        if isinstance(arguments, dict):
            return name, partial(function, **arguments)
        if None not in arguments and [None] not in arguments:
            return name, partial(function, *arguments)


def rename_managed_block(rng):
    blocks = [
        block
        for block in bpy.data.all_ids
        if "sightline" in block and not block.library and SERIAL_KEY not in block and block.id_type != "SCENE"
        if not {"added_slot", "property_overrides"} & set(block["sightline"].keys())
    ]
    if blocks:
        rng.choice(blocks).name = "Renamed " + rng.choice(SPECIAL_NAMES)


def delete_helper(rng):
    objects = [
        obj for obj in bpy.data.objects if "sightline" in obj and (is_helper(obj) or SERIAL_KEY not in obj)
    ]
    if objects:
        bpy.data.objects.remove(rng.choice(objects))


def edit_managed_modifier(rng):
    groups = {tree for tree in bpy.data.node_groups if "group" in tree.get("sightline", ())}
    groups -= {tree for tree in groups if "Wrapper" in tree["sightline"]["group"]["name"]}
    modifiers = [
        each
        for obj in bpy.data.objects
        for each in obj.modifiers
        if getattr(each, "node_group", None) in groups
    ]
    if not modifiers:
        return
    modifier = rng.choice(modifiers)
    if rng.random() < 0.5:
        modifier.name = "Renamed " + rng.choice(SPECIAL_NAMES)
    else:
        modifier.id_data.modifiers.remove(modifier)


def add_node_to_managed_group(rng):
    groups = [tree for tree in bpy.data.node_groups if tree.users and "group" in tree.get("sightline", ())]
    # A wrapper that is edited stays on the user's modifier, which the control cannot mirror.
    if groups := [tree for tree in groups if "Wrapper" not in tree["sightline"]["group"]["name"]]:
        tree = rng.choice(groups)
        tree.nodes.new("ShaderNodeMath").name = USER_NODE_NAME
        tree[TAKEN_OVER_KEY] = True


EDITS = [rename_managed_block, delete_helper, edit_managed_modifier, add_node_to_managed_group]

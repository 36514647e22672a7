"""The settings that a bake reads, and whose edits the depsgraph does not report for the edited object."""

from bpy.types import Object, Scene

from ..scene.render_state import get_background_scenes, get_layer_collections, get_used_layers
from ..scene.rna.nodes import get_animated_paths, get_animation_curves
from ..scene.rna.values import require_value

_RENDER_NAMES = (
    *("fps", "fps_base", "frame_map_old", "frame_map_new", "resolution_x", "resolution_y"),
    *("use_motion_blur", "motion_blur_shutter", "motion_blur_position"),
    *("use_simplify", "simplify_subdivision_render", "simplify_child_particles_render"),
)
_VISIBILITY_NAMES = ("visible_camera", "is_holdout", "is_shadow_catcher", "show_instancer_for_render")


def read_scene_values(scene: Scene) -> list[object]:
    markers = [(each.frame, each.camera.session_uid) for each in scene.timeline_markers if each.camera]
    # Markers switch the scene's camera as the frame changes.
    camera = markers or (scene.camera and scene.camera.session_uid)
    animated = get_animated_paths(scene)
    settings = [getattr(scene.render, name) for name in _RENDER_NAMES if f"render.{name}" not in animated]
    backgrounds = get_background_scenes(scene)
    restricted = [
        (layer.name, collection.session_uid, *flags)
        for layer in (layer for each in (scene, *backgrounds) for layer in get_used_layers(each))
        for each in get_layer_collections(layer)
        if (collection := require_value(each.collection))
        and any(flags := (each.exclude, each.indirect_only, each.holdout, collection.hide_render))
    ]
    background_uids = [each.session_uid for each in backgrounds]
    vector_passes = [layer.use_pass_vector for layer in get_used_layers(scene)]
    # A driver can read these.
    properties = [
        (key, value)
        for key, value in scene.items()
        if isinstance(value, float | int) and not (key.startswith("sightline") or f'["{key}"]' in animated)
    ]
    frame_range = scene.frame_start, scene.frame_end
    return [frame_range, camera, settings, background_uids, restricted, vector_passes, properties]


def read_object_values(obj: Object) -> list[object]:
    animated = get_animated_paths(obj) if obj.animation_data else set()
    flags = [getattr(obj, name) for name in _VISIBILITY_NAMES if name not in animated]
    modifiers = [
        (getattr(each, "render_levels", 0), each.path_from_id("show_render") in animated or each.show_render)
        for each in obj.modifiers
        if "sightline" not in each.name.lower()
    ]
    offset = obj.instance_collection and obj.instance_collection.instance_offset[:]
    curves = get_animation_curves(obj) if obj.animation_data else ()
    curve_modifier_count = sum(len(curve.modifiers) for curve in curves)
    # A bake's own modifiers, keyframes and drivers are not its inputs.
    return [
        flags,
        modifiers,
        offset,
        curve_modifier_count,
        {path for path in animated if "sightline" not in path.lower()},
    ]

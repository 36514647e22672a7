"""Hair Cull's implementation of `Effect`."""

from collections.abc import Iterator, Sequence

import bpy
from bpy.types import Object, Scene

from ...core.baking.bakes import AnyBake
from ...core.effect import Effect
from ...core.findings import ADD_CAMERA, REFRESH, Finding
from ...core.nodes.sockets import get_input
from ...core.scene.objects import is_helper
from ...core.scene.render_state import get_scene_objects
from ...core.storage.records import (
    RecordOwner,
    filter_local_by_role,
    filter_with_records,
    is_local,
)
from . import (
    bakes,
    brightness_stage,
    cache,
    comparison_image,
    conversion,
    gates,
    grooms,
    helpers,
    linked_grooms,
    materials,
    migrations,
    particles,
    protect,
    set_helper,
    stack,
    sync,
    wrappers,
)
from .records import ConvertedRecord, GroomRecord, is_culled, is_managed
from .scene_inputs import SceneAnalysis

_CHANGE_DESCRIPTIONS = {
    "Key Light": "another light is now the brightest",
    "Key Light Is Sun": "its key light has changed type",
    "Key Light Varies": "another light is now the brightest",
    "Layer Samples": "the sample count of a view layer has changed",
    "Reflected": "a mirror or glass was added or removed",
    "Set": "an object that hid or reflected it has changed",
    "Override Synced": "it has become a library override",
    "Instanced": "an instance of it was added or removed",
    "Opaque Body": "its body has started or stopped hiding it",
    "Unread Attributes": "the bone weights that it reads have changed",
}


class HairCull(Effect):
    def refresh_scene(self, scene: Scene) -> None:
        """It also runs before a save, so it never deletes a groom."""
        wrappers.disown_edited_wrappers()
        gates.disown_edited_gates()
        materials.disown_duplicates()
        recorded = filter_with_records(bpy.data.objects)
        helpers.unlink_storage_helpers(recorded)
        conversion.disown_detached_grooms(filter_local_by_role(recorded, ConvertedRecord))
        conversion.restore_systems(recorded)
        scene_grooms = _find_shown_grooms(analysis := SceneAnalysis(scene))
        if scene_grooms:
            set_helper.sync_helper(analysis.set_plan)
        sync.sync_grooms(scene_grooms, analysis)
        linked_grooms.sync_scene(scene_grooms, analysis)
        for obj in filter_local_by_role(recorded, GroomRecord):
            if obj.type != "CURVES":  # The user has converted the groom to another type.
                sync.remove_cull(obj)
        materials.sync_linked_materials(bpy.data.objects)
        materials.patch_strand_inputs({*recorded, *scene_grooms, *grooms.find_overrides()})
        brightness_stage.apply_stage()

    def get_findings(self, scene: Scene) -> list[Finding]:
        scene_grooms = _find_shown_grooms(analysis := SceneAnalysis(scene))
        findings = [finding for groom in scene_grooms for finding in _iter_findings(groom, analysis)]
        return findings + [
            Finding(f'"{emitter.name}" has lost the Curves converted from its particle hair', REFRESH)
            for emitter in conversion.find_orphaned_systems(scene.objects)
        ]

    def get_bakes(self, scene: Scene) -> list[AnyBake]:
        found = _find_shown_grooms(analysis := SceneAnalysis(scene))
        return bakes.create_bakes([each for each in found if _is_rendered(each, analysis)], analysis)

    def remove_all(self) -> None:
        for obj in (*grooms.find_modified_objects(), *filter_local_by_role(bpy.data.objects, GroomRecord)):
            sync.remove_cull(obj)
        conversion.disown_detached_grooms(conversion.get_converted_grooms())
        conversion.release_grooms(conversion.get_converted_grooms())
        helpers.unlink_storage_helpers(bpy.data.objects)
        comparison_image.delete_images()

    def pack_bakes(self, scene: Scene) -> None:
        cache.pack_caches(grooms.find_grooms(get_scene_objects(scene)))

    def migrate_records(self, owners: Sequence[RecordOwner], version: int) -> None:
        if version == 1:
            migrations.migrate_format_1(owners)


def find_hair(scene: Scene) -> list[Object]:
    """Return the hair that `scene` shows or instances, except particle hair that is linked."""
    objects = dict.fromkeys([*get_scene_objects(scene), *SceneAnalysis(scene).instanced_objects])
    hair = (obj for obj in objects if particles.is_hair(obj) and not is_helper(obj))
    return [obj for obj in hair if obj.type == "CURVES" or is_local(obj)]


def _find_shown_grooms(analysis: SceneAnalysis) -> list[Object]:
    """Return the grooms of the scene, and those that it only instances."""
    if not bpy.data.hair_curves:
        return []
    return grooms.find_grooms(
        dict.fromkeys([*get_scene_objects(analysis.scene), *analysis.instanced_objects])
    )


def _is_rendered(groom: Object, analysis: SceneAnalysis) -> bool:
    return is_culled(groom) and grooms.is_enabled(groom) and analysis.is_shown(groom)


def _iter_findings(groom: Object, analysis: SceneAnalysis) -> Iterator[Finding]:
    if error := stack.get_interface_error(groom):
        yield Finding(error)
        return
    if not stack.is_synced(groom):
        yield Finding(
            f'Hair Cull has not seen this modifier stack of "{groom.name}"',
            REFRESH if is_managed(groom) else None,
        )
    if not _is_rendered(groom, analysis):
        return
    cull, scene = stack.get_cull(groom), analysis.scene
    if not (scene.camera or get_input(cull, "Camera")):
        yield Finding(f'"{groom.name}" has no camera to cull for', ADD_CAMERA)
    if error := protect.get_protect_error(groom, scene):
        yield Finding(error, "sightline.hair_protect" if groom.is_editable else None)
    yield from brightness_stage.iter_findings(groom)
    if linked_grooms.reads_level(groom):
        if not linked_grooms.is_current(groom, analysis):
            yield Finding(f'The cull of the linked groom "{groom.name}" is out of date', REFRESH)
        return
    inputs = analysis.get_inputs(groom)
    if "Set" in inputs:  # An occluder that is missing costs only time.
        inputs["Set"] = analysis.filter_safe_set(get_input(cull, "Set"))
    for name, value in inputs.items():
        if get_input(cull, name) != value:
            message = f'The cull of "{groom.name}" is out of date: {_CHANGE_DESCRIPTIONS[name]}'
            yield Finding(message, REFRESH if groom.is_editable else None)


EFFECT = HairCull()

"""What `check` reports about the portals of a scene."""

from bpy.types import Object, Scene

from ...core.findings import REFRESH, Finding
from ...core.materials import stages, usage
from ...core.scene.render_requirements import get_bounce_findings, get_material_override_findings
from ...core.scene.render_state import get_background_scenes, get_render_layers, get_rendered_objects
from ...core.scene.rendered_instances import (
    exclude_hidden_instances,
    get_rendered_members,
    include_rendered_instances,
)
from ...core.storage.records import filter_by_role, filter_local_by_role, has_record, is_local
from ...core.storage.settings import get_setting_errors
from . import exclusion, layout, light_linking, passes, window_uniforms, worlds
from .bounces import compute_bounce_count
from .derived_data import Synchronizer, is_derived
from .inventory import SceneInventory, read_inventory
from .records import DerivedRecord, LayoutRecord, PortalRecord, get_worlds
from .settings import PORTAL_SETTINGS
from .structure import SceneStructure, sync_structures


def get_findings(scene: Scene) -> list[Finding]:
    rendered = get_rendered_objects(scene)
    inventory, sync = read_inventory(scene), Synchronizer(is_dry_run=True)
    findings = _get_foreign_findings(inventory, rendered)
    errors = [error for error, portal in inventory.errors.items() if portal in rendered]
    errors += [error for portal in inventory.portals for error in get_setting_errors(portal, PORTAL_SETTINGS)]
    findings += map(Finding, dict.fromkeys(errors))
    (structure,) = sync_structures(sync, [inventory], worlds.allocate_indices(sync, [inventory]))
    messages = sync.messages
    if not messages and not _is_scene_current(sync, structure):
        messages.append("The portals have changed since the last refresh")
    for world in (world for world in inventory.worlds if exclusion.is_included(world, scene)):
        messages.append(f'World "{world.name}" shows outside its portal')
    messages += _get_layout_messages(sync, inventory)
    findings += [Finding(message, REFRESH) for message in messages]
    shown_worlds = dict.fromkeys(window.world for window in inventory.windows if window.portal in rendered)
    if shown_worlds:
        findings += get_bounce_findings(scene, compute_bounce_count(inventory), "Portal")
        findings += get_material_override_findings(scene, "Portal")
    objects = [obj for obj in inventory.outer_objects if obj in rendered]
    objects += [obj for world in shown_worlds for obj in get_rendered_members(world)]
    shown = set(include_rendered_instances(objects))
    findings += light_linking.get_conflict_findings(
        obj for obj in dict.fromkeys(structure.world_lights) if obj in shown
    )
    findings += light_linking.get_findings(
        structure.light_groups, lambda obj: obj in shown or is_derived(obj)
    )
    return findings + _get_material_findings(inventory, objects)


def _get_foreign_findings(inventory: SceneInventory, rendered: set[Object]) -> list[Finding]:
    """Name the portals and the worlds that come from another file or from a Background Scene."""
    scene = inventory.scene
    messages = [
        f'"{portal.name}" is linked from another file, so it has no worlds here. Append it instead'
        for portal in filter_by_role(scene.objects, PortalRecord)
        if not is_local(portal) and portal in rendered
    ]
    for background in get_background_scenes(scene):
        messages += [
            f'The portal "{portal.name}" is in the Background Scene "{background.name}", where it cannot '
            f'work. Move it and its worlds to scene "{scene.name}"'
            for portal in filter_by_role(background.objects, PortalRecord)
            if portal in rendered and get_worlds(portal)
        ]
        messages += [
            f'World "{world.name}" shows outside its portal, in the Background Scene "{background.name}"'
            for world in inventory.worlds
            if exclusion.is_included(world, background)
        ]
    return list(map(Finding, messages))


def _get_layout_messages(sync: Synchronizer, inventory: SceneInventory) -> list[str]:
    scene = inventory.scene
    if inventory.worlds and not layout.get_layout(scene).is_beyond_cameras([scene]):
        return [f'The camera can see the far copy of world "{world.name}"' for world in inventory.worlds]
    blocks = (sync.find_block(scene, worlds.NEAR_KEY, world) for world in inventory.worlds)
    near_instancers = [block for block in blocks if isinstance(block, Object)]
    if near_instancers and layout.is_outgrown(inventory, near_instancers):
        return ["The scene has grown toward the far copies of its worlds since the last refresh"]
    return []


def _is_scene_current(sync: Synchronizer, structure: SceneStructure) -> bool:
    """Compare what belongs to no single portal or world, such as the remains of a deleted portal."""
    inventory, scene = structure.inventory, structure.inventory.scene
    aov_names = set(passes.get_aov_names(inventory))
    return (
        all(obj in sync.owners for obj in filter_local_by_role(scene.objects, DerivedRecord))
        and has_record(scene, LayoutRecord) == bool(inventory.worlds)
        and (not inventory.worlds or window_uniforms.is_current(scene, structure.elements))
        and all(aov_names <= set(layer.aovs.keys()) for layer in get_render_layers(scene))
    )


def _get_material_findings(inventory: SceneInventory, objects: list[Object]) -> list[Finding]:
    """`objects` are those that render. Cycles needs no mask."""
    checks = [(stages.PORTAL, "is not masked in EEVEE")] if inventory.scene.render.engine != "CYCLES" else []
    checks += [(stages.PASSES, "is not in the passes")] if inventory.has_passes else []
    for stage, consequence in checks if objects else ():
        unpatched = usage.find_unpatched_objects(objects, stage, inventory.scene)
        if reasons := exclude_hidden_instances(unpatched, objects):
            return usage.create_findings(reasons, consequence)
    return []

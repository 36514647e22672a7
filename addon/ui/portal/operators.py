"""Portal's operators."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatVectorProperty, StringProperty
from bpy.types import Context, Event, Object

from ...core.errors import SightlineError
from ...core.scene.objects import HelperRecord
from ...core.scene.rna.values import require_value
from ...core.storage.records import filter_by_role, has_record
from ...effects.portal import records
from ...effects.portal.records import PortalRecord
from ...effects.portal.settings import FACES, get_face_label
from ..base.context import (
    can_selection_match,
    get_named_block,
    get_named_collection,
    get_scene,
    get_selection,
    make_active,
    search_collection_names,
)
from ..base.operators import SightlineOperator

_FACE_ITEMS = [
    (face, get_face_label(face), f"The face towards the box's own {get_face_label(face)}") for face in FACES
]


class _PortalOperator(SightlineOperator):
    @classmethod
    def get_poll_error(cls, context: Context) -> str | None:
        return None if has_record(context.object, PortalRecord) else "Make a portal box or window active"


class _FaceOperator(_PortalOperator):
    if TYPE_CHECKING:
        face: str
    else:
        face: EnumProperty(
            name="Face", description="A window has only one", items=_FACE_ITEMS, default="NEG_Y"
        )


def _get_portal(context: Context) -> Object:
    return require_value(context.object)


class SIGHTLINE_OT_portal_box_add(SightlineOperator):
    bl_idname = "sightline.portal_box_add"
    bl_label = "Add Portal Box"
    bl_description = "Add a frame whose faces can each look into a different world"

    if TYPE_CHECKING:
        size: Sequence[float]
        location: Sequence[float]
    else:
        size: FloatVectorProperty(
            name="Size", description="The box's full extent", default=(2, 2, 2), subtype="XYZ_LENGTH"
        )
        location: FloatVectorProperty(
            name="Location", description="The box's center", subtype="TRANSLATION", options={"SKIP_SAVE"}
        )

    def run_action(self, context: Context) -> None:
        from ...api import portal as api

        if not self.is_set("location"):
            self.location = get_scene(context).cursor.location[:]
        make_active(context, api.portal_box_add(self.size[:], self.location[:], scene=get_scene(context)))


class SIGHTLINE_OT_portal_window_add(SightlineOperator):
    bl_idname = "sightline.portal_window_add"
    bl_label = "Make Portal Window"
    bl_description = "Turn the selected flat mesh into a window that can look into another world"

    @classmethod
    def get_poll_error(cls, context: Context) -> str | None:
        return (
            None if can_selection_match(context, lambda obj: obj.type == "MESH") else "Select one flat mesh"
        )

    def run_action(self, context: Context) -> None:
        from ...api import portal as api

        meshes = [obj for obj in get_selection(context) if obj.type == "MESH"]
        meshes = [obj for obj in meshes if obj == context.object] or meshes
        if len(meshes) != 1:
            raise SightlineError("Select one flat mesh")
        make_active(context, api.portal_window_add(meshes[0], scene=get_scene(context)))


class SIGHTLINE_OT_portal_assign(_FaceOperator):
    bl_idname = "sightline.portal_assign"
    bl_label = "Assign Portal World"
    bl_description = "Take a collection out of the ordinary view, and show it only through this face"

    if TYPE_CHECKING:
        collection: str
    else:
        collection: StringProperty(
            name="World", description="The collection to show", search=search_collection_names
        )

    def invoke(self, context: Context, event: Event) -> set[str]:
        return self.invoke_dialog()

    def run_action(self, context: Context) -> str | None:
        from ...api import portal as api
        from ...effects.portal.effect import EFFECT
        from ...effects.portal.inventory import find_lights

        world = get_named_collection(self.collection)
        name, has_light = world.name, bool(find_lights(world.all_objects))
        api.portal_assign(_get_portal(context), self.face, world)
        self.report_warnings(finding.message for finding in EFFECT.get_findings(get_scene(context)))
        return None if has_light else f'"{name}" has no lamp, so only the sky lights it'


class SIGHTLINE_OT_portal_unassign(_FaceOperator):
    bl_idname = "sightline.portal_unassign"
    bl_label = "Clear Portal Face"
    bl_description = "Stop showing a world through this face. Its collection comes back"

    def run_action(self, context: Context) -> None:
        from ...api import portal as api

        api.portal_unassign(_get_portal(context), self.face)


class SIGHTLINE_OT_portal_sky(_FaceOperator):
    bl_idname = "sightline.portal_sky"
    bl_label = "Set Portal Sky"
    bl_description = "Give the world behind this face a sky of its own"

    if TYPE_CHECKING:
        sky: str
    else:
        sky: StringProperty(
            name="Sky",
            description="The World data-block to use. Empty uses the scene's",
            search=lambda _operator, _context, _text: bpy.data.worlds.keys(),
        )

    def invoke(self, context: Context, event: Event) -> set[str]:
        portal = _get_portal(context)
        sky = PortalRecord(portal).skies.get(records.resolve_face(portal, self.face))
        self.sky = sky.name if sky else ""
        return self.invoke_dialog()

    def run_action(self, context: Context) -> None:
        from ...api import portal as api

        sky = get_named_block(bpy.data.worlds, self.sky, "World") if self.sky else None
        api.portal_sky(_get_portal(context), self.face, sky)


def _search_world_objects(operator: _FaceOperator, context: Context, _text: str) -> list[str]:
    portal = _get_portal(context)
    world = records.get_worlds(portal).get(records.resolve_face(portal, operator.face))
    return [obj.name for obj in world.all_objects] if world else []


class SIGHTLINE_OT_portal_reach(_FaceOperator):
    bl_idname = "sightline.portal_reach"
    bl_label = "Toggle Reaching Out of Portal"
    bl_description = "Let an object of this face's world, with its children, reach out through it; or stop it"

    if TYPE_CHECKING:
        object: str
    else:
        object: StringProperty(
            name="Object", description="An object in the world", search=_search_world_objects
        )

    def invoke(self, context: Context, event: Event) -> set[str]:
        return self.invoke_dialog()

    def run_action(self, context: Context) -> None:
        from ...api import portal as api

        portal, toggled = _get_portal(context), get_named_block(bpy.data.objects, self.object, "object")
        marked = set(records.get_reach_objects(portal, records.resolve_face(portal, self.face)))
        api.portal_reach(portal, self.face, marked ^ {toggled})


class SIGHTLINE_OT_portal_isolate(_FaceOperator):
    bl_idname = "sightline.portal_isolate"
    bl_label = "Edit Portal World"
    bl_description = "Show this face's world alone, in a view layer of its own, to edit it"

    def run_action(self, context: Context) -> None:
        from ...api import portal as api

        layer = api.portal_isolate(_get_portal(context), self.face, scene=get_scene(context))
        require_value(context.window).view_layer = layer


class SIGHTLINE_OT_portal_isolate_end(SightlineOperator):
    bl_idname = "sightline.portal_isolate_end"
    bl_label = "Finish Editing Portal World"
    bl_description = "Go back to the whole scene, and pick up the edits"

    @classmethod
    def get_poll_error(cls, context: Context) -> str | None:
        layers = filter_by_role(get_scene(context).view_layers, HelperRecord)
        return None if layers else "No world is being edited"

    def run_action(self, context: Context) -> None:
        from ...api import portal as api

        api.portal_isolate_end(scene=get_scene(context))


class SIGHTLINE_OT_portal_passes(_PortalOperator):
    bl_idname = "sightline.portal_passes"
    bl_label = "Set Portal Passes"
    bl_description = "Add the AOV Portal Depth and a matte for each world, or take them away"

    if TYPE_CHECKING:
        enabled: bool
    else:
        enabled: BoolProperty(name="Passes", description="Whether the scene has the AOVs", default=True)

    def run_action(self, context: Context) -> None:
        from ...api import portal as api

        api.portal_passes(_get_portal(context), self.enabled)


class SIGHTLINE_OT_portal_lamps_relink(SightlineOperator):
    bl_idname = "sightline.portal_lamps_relink"
    bl_label = "Relink Lamps in Portal Worlds"
    bl_description = "Drop the light linking of the lamps in worlds, so that each lights all of its own world"

    def run_action(self, context: Context) -> None:
        from ...api import portal as api

        api.portal_lamps_relink(scene=get_scene(context))


class SIGHTLINE_OT_portal_discard_group(SightlineOperator):
    bl_idname = "sightline.portal_discard_group"
    bl_label = "Load Portal Discard Group"
    bl_description = "Add to this file the shader group that shows a surface only through a rectangle"

    def run_action(self, context: Context) -> str:
        from ...api import portal as api

        return f'"{api.portal_discard_group().name}" is under Add > Group in the Shader Editor'


class SIGHTLINE_OT_portal_remove(_PortalOperator):
    bl_idname = "sightline.portal_remove"
    bl_label = "Remove Portal"
    bl_description = "Delete the active box, or make the window a plain mesh again. Its collections come back"

    def run_action(self, context: Context) -> None:
        from ...api import portal as api

        api.portal_remove(_get_portal(context))


OPERATORS = (
    SIGHTLINE_OT_portal_box_add,
    SIGHTLINE_OT_portal_window_add,
    SIGHTLINE_OT_portal_assign,
    SIGHTLINE_OT_portal_unassign,
    SIGHTLINE_OT_portal_sky,
    SIGHTLINE_OT_portal_reach,
    SIGHTLINE_OT_portal_isolate,
    SIGHTLINE_OT_portal_isolate_end,
    SIGHTLINE_OT_portal_passes,
    SIGHTLINE_OT_portal_lamps_relink,
    SIGHTLINE_OT_portal_discard_group,
    SIGHTLINE_OT_portal_remove,
)

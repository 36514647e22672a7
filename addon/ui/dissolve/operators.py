"""Dissolve's operators."""

from typing import TYPE_CHECKING

from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context, Event

from ...core.baking.tasks import Task
from ...core.errors import SightlineError
from ...core.scene.rna.values import require_value
from ...core.storage.records import get_record, has_record
from ...effects.dissolve.records import DissolveRecord, find_target, get_holes
from ...effects.dissolve.settings import MIN_TRANSPARENT_BOUNCES, MODE_DESCRIPTIONS, PRESET_DESCRIPTIONS
from ..base.context import (
    can_selection_match,
    create_enum_items,
    get_named_collection,
    get_scene,
    get_selection,
    search_collection_names,
)
from ..base.operators import ModalTaskOperator, SightlineOperator


def _get_no_target_error(context: Context) -> str | None:
    return None if has_record(context.scene, DissolveRecord) else "This scene has no Dissolve target"


def _report_findings(operator: SightlineOperator, context: Context) -> None:
    from ...effects.dissolve.findings import get_findings

    operator.report_warnings(finding.message for finding in get_findings(get_scene(context)))


class SIGHTLINE_OT_dissolve_add(SightlineOperator):
    bl_idname = "sightline.dissolve_add"
    bl_label = "Dissolve What Hides Selected"
    bl_description = (
        "Open whatever hides the selected characters, or in Pose Mode the active bone, from the camera"
    )

    if TYPE_CHECKING:
        mode: str
    else:
        mode: EnumProperty(
            name="Mode",
            description="How occluders open",
            items=create_enum_items(MODE_DESCRIPTIONS),
            options={"SKIP_SAVE"},
        )

    @classmethod
    def get_poll_error(cls, context: Context) -> str | None:
        return None if can_selection_match(context) else "Select the character that should stay in view"

    def run_action(self, context: Context) -> str:
        from ...api import dissolve as api

        bone = context.active_pose_bone if context.mode == "POSE" else None
        characters = [context.object] if bone and context.object else get_selection(context)
        api.dissolve_add(characters, bone=bone.name if bone else "", mode=self.mode, scene=get_scene(context))
        _report_findings(self, context)
        return f"Cycles' transparent bounces are at least {MIN_TRANSPARENT_BOUNCES} while Dissolve is in use"


class SIGHTLINE_OT_dissolve_remove(SightlineOperator):
    bl_idname = "sightline.dissolve_remove"
    bl_label = "Remove Dissolve Target"
    bl_description = "Stop revealing the selected characters. The last one takes the material patches with it"

    @classmethod
    def get_poll_error(cls, context: Context) -> str | None:
        return _get_no_target_error(context) or (
            None if can_selection_match(context) else "Select the target to remove"
        )

    def run_action(self, context: Context) -> None:
        from ...api import dissolve as api

        api.dissolve_remove(get_selection(context), scene=get_scene(context))


class SIGHTLINE_OT_dissolve_retarget(SightlineOperator):
    bl_idname = "sightline.dissolve_retarget"
    bl_label = "Move Dissolve Hole to Active"
    bl_description = "Move a hole, with its settings and keyframes, to the active character"

    if TYPE_CHECKING:
        hole: str
    else:
        hole: StringProperty(
            name="Hole",
            description="The hole's name. By default it is the selected hole, or that of the selected target",
            options={"SKIP_SAVE"},
        )

    @classmethod
    def get_poll_error(cls, context: Context) -> str | None:
        return _get_no_target_error(context) or (
            None if context.object else "Make the character that should get the hole active"
        )

    def run_action(self, context: Context) -> None:
        from ...api import dissolve as api

        scene, character = get_scene(context), require_value(context.object)
        selected, holes = set(get_selection(context)) - {character}, get_holes(scene)
        if self.hole:
            holes = [hole for hole in holes if hole.name == self.hole]
        elif len(holes) > 1:
            holes = [
                hole for hole in holes if not selected.isdisjoint([hole, hole.parent, find_target(hole)])
            ]
        if len(holes) != 1:
            raise SightlineError(
                f'hole must be the name of a Dissolve hole, got "{self.hole}"'
                if self.hole
                else "Select one hole or its target, and then the character that should get the hole"
            )
        bone = context.active_pose_bone if context.mode == "POSE" else None
        api.dissolve_retarget(holes[0], character, bone=bone.name if bone else None, scene=scene)


class SIGHTLINE_OT_dissolve_refresh(SightlineOperator):
    bl_idname = "sightline.dissolve_refresh"
    bl_label = "Refresh Dissolve"
    bl_description = "Pick up objects, materials and targets that were added or deleted"

    def run_action(self, context: Context) -> None:
        from ...api import dissolve as api

        api.dissolve_refresh()
        _report_findings(self, context)


class SIGHTLINE_OT_dissolve_auto_fade(ModalTaskOperator):
    bl_idname = "sightline.dissolve_auto_fade"
    bl_label = "Bake Dissolve Auto Fade"
    bl_description = "Key each hole to open just before its target is hidden, and to close after"

    @classmethod
    def get_poll_error(cls, context: Context) -> str | None:
        return _get_no_target_error(context)

    def iter_steps(self, context: Context) -> Task[None]:
        from ...api import dissolve as api

        return api.iter_auto_fade_steps(get_scene(context))


class SIGHTLINE_OT_dissolve_preset(SightlineOperator):
    bl_idname = "sightline.dissolve_preset"
    bl_label = "Set Dissolve Look"
    bl_description = "Set the look of every hole from a preset"

    if TYPE_CHECKING:
        preset: str
    else:
        preset: EnumProperty(
            name="Preset", description="How the hole looks", items=create_enum_items(PRESET_DESCRIPTIONS)
        )

    @classmethod
    def get_poll_error(cls, context: Context) -> str | None:
        return _get_no_target_error(context)

    def run_action(self, context: Context) -> None:
        from ...api import dissolve as api

        api.dissolve_preset(self.preset)


class SIGHTLINE_OT_dissolve_options(SightlineOperator):
    bl_idname = "sightline.dissolve_options"
    bl_label = "Set Dissolve Options"
    bl_description = (
        "Choose which collections may be cut, whether light gets in, and whether to add render passes"
    )

    if TYPE_CHECKING:
        only: str
        exempt: str
        light_in: bool
        passes: bool
    else:
        only: StringProperty(
            name="Only", description="Cut only this collection", search=search_collection_names
        )
        exempt: StringProperty(
            name="Exempt", description="Never cut this collection", search=search_collection_names
        )
        light_in: BoolProperty(
            name="Let Light In", description="Open the holes for lamps and reflections too"
        )
        passes: BoolProperty(name="Passes", description="Add the AOVs Dissolve Hole and Dissolve Edge")

    @classmethod
    def get_poll_error(cls, context: Context) -> str | None:
        return _get_no_target_error(context)

    def invoke(self, context: Context, event: Event) -> set[str]:
        record = get_record(get_scene(context), DissolveRecord)
        self.only, self.exempt = (each.name if each else "" for each in (record.only, record.exempt))
        self.light_in, self.passes = record.light_in, record.passes
        return self.invoke_dialog()

    def run_action(self, context: Context) -> None:
        from ...api import dissolve as api

        only, exempt = (get_named_collection(name) if name else None for name in (self.only, self.exempt))
        api.dissolve_options(
            only=only, exempt=exempt, light_in=self.light_in, passes=self.passes, scene=get_scene(context)
        )


OPERATORS = (
    SIGHTLINE_OT_dissolve_add,
    SIGHTLINE_OT_dissolve_remove,
    SIGHTLINE_OT_dissolve_retarget,
    SIGHTLINE_OT_dissolve_refresh,
    SIGHTLINE_OT_dissolve_auto_fade,
    SIGHTLINE_OT_dissolve_preset,
    SIGHTLINE_OT_dissolve_options,
)

"""Hair Cull's operators."""

from typing import TYPE_CHECKING

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty
from bpy.types import Context, Event, Image, Object, OperatorProperties, SpaceImageEditor

from ...core.baking.tasks import Task
from ...core.errors import SightlineError
from ...core.scene.rna.application import get_window_manager
from ...core.scene.rna.values import read_path, require_type, require_value
from ...core.storage.property_overrides import OverridesRecord
from ...core.storage.records import has_record
from ...effects.hair.presets import COMPARE_SAMPLES, DESCRIPTIONS
from ...effects.hair.records import ConvertedRecord, is_culled
from ..base.context import can_selection_match, create_enum_items, get_named_block, get_scene, get_selection
from ..base.operators import ModalTaskOperator, SightlineOperator
from ..base.overlays import Overlay

frustum_overlay = Overlay()
comparison_lines: list[str] = []  # The result of the last Compare.
_NO_CULLED_HAIR = "Select hair that is culled"


def can_remove_cull(obj: Object) -> bool:
    """Return whether `obj` is a culled groom, a converted one, or the emitter of a converted one."""
    is_emitter = bool(obj.particle_systems) and has_record(obj, OverridesRecord)
    return is_emitter or is_culled(obj) or has_record(obj, ConvertedRecord)


class _CulledHairOperator(SightlineOperator):
    @classmethod
    def get_poll_error(cls, context: Context) -> str | None:
        return None if can_selection_match(context, is_culled) else _NO_CULLED_HAIR

    def get_grooms(self, context: Context) -> list[Object]:
        if not (grooms := list(filter(is_culled, get_selection(context)))):
            raise SightlineError(_NO_CULLED_HAIR)
        return grooms


class _PresetOperator(SightlineOperator):
    if TYPE_CHECKING:
        preset: str
    else:
        preset: EnumProperty(
            name="Preset", description="How much to cull", items=create_enum_items(DESCRIPTIONS)
        )


class SIGHTLINE_OT_hair_cull_add(_PresetOperator):
    bl_idname = "sightline.hair_cull_add"
    bl_label = "Cull Hair"
    bl_description = "Drop the strands of the selected hair that the scene camera cannot see"

    @classmethod
    def get_poll_error(cls, context: Context) -> str | None:
        has_hair = can_selection_match(context, lambda obj: obj.type == "CURVES" or obj.particle_systems)
        return None if has_hair else "Select a Curves object, or a mesh with particle hair"

    def run_action(self, context: Context) -> str:
        from ...api import hair as api
        from ...effects.hair.particles import is_hair

        selection = get_selection(context)
        grooms = api.hair_cull_add(
            list(filter(is_hair, selection)) or selection, self.preset, scene=get_scene(context)
        )
        return f"Culling {', '.join(groom.name for groom in grooms)}"


class SIGHTLINE_OT_hair_cull_all(_PresetOperator):
    bl_idname = "sightline.hair_cull_all"
    bl_label = "Cull All Hair"
    bl_description = "Drop the strands that the scene camera cannot see, on every groom in the scene"

    @classmethod
    def get_poll_error(cls, context: Context) -> str | None:
        return None if bpy.data.hair_curves or bpy.data.particles else "The file has no hair"

    def run_action(self, context: Context) -> str:
        from ...api import hair as api

        groom_count = len(api.hair_cull_all(self.preset, scene=get_scene(context)))
        return f"Culling {groom_count} groom{'s' * (groom_count != 1)}"


class SIGHTLINE_OT_hair_cull_remove(SightlineOperator):
    bl_idname = "sightline.hair_cull_remove"
    bl_label = "Remove Hair Cull"
    bl_description = "Restore the full groom of the selected hair, or its particle systems"

    @classmethod
    def get_poll_error(cls, context: Context) -> str | None:
        return None if can_selection_match(context, can_remove_cull) else _NO_CULLED_HAIR

    def run_action(self, context: Context) -> None:
        from ...api import hair as api

        api.hair_cull_remove(get_selection(context))


class SIGHTLINE_OT_hair_freeze(_CulledHairOperator):
    bl_idname = "sightline.hair_freeze"
    bl_label = "Freeze Hair"
    bl_description = "Bake the cache of the selected hair now, and keep it inside this file"

    def run_action(self, context: Context) -> None:
        from ...api import hair as api

        api.hair_freeze(self.get_grooms(context), scene=get_scene(context))


class SIGHTLINE_OT_hair_thaw(_CulledHairOperator):
    bl_idname = "sightline.hair_thaw"
    bl_label = "Thaw Hair"
    bl_description = "Turn off the cache of the selected hair, so that its modifiers run on every frame"

    def run_action(self, context: Context) -> None:
        from ...api import hair as api

        api.hair_thaw(self.get_grooms(context), scene=get_scene(context))


class SIGHTLINE_OT_hair_ignore_reflection(SightlineOperator):
    bl_idname = "sightline.hair_ignore_reflection"
    bl_label = "Ignore Reflection"
    bl_description = "Let Hair Cull thin the fur that only this mirror or glass shows"

    if TYPE_CHECKING:
        name: str
        enabled: bool
    else:
        name: StringProperty(name="Object", description="Empty takes the selection", options={"SKIP_SAVE"})
        enabled: BoolProperty(
            name="Ignore", description="Off counts it again", default=True, options={"SKIP_SAVE"}
        )

    def run_action(self, context: Context) -> None:
        from ...api import hair as api

        named = [get_named_block(get_scene(context).objects, self.name, "name")] if self.name else []
        if not (objects := named or get_selection(context)):
            raise SightlineError("Select a mirror or glass")
        api.hair_ignore_reflection(objects, self.enabled)


def _search_groom_names(_operator: object, context: Context, _text: str) -> list[str]:
    return [groom.name for groom in filter(is_culled, get_scene(context).objects)]


def _search_attribute_names(properties: OperatorProperties, context: Context, _text: str) -> list[str]:
    from ...effects.hair import protect, stack

    scene = get_scene(context)
    groom = scene.objects.get(read_path(properties, "groom", str))
    names = protect.get_attribute_names(groom, scene) if groom and stack.find_cull(groom) else ()
    return sorted(name for name in names if not name.startswith("."))


class SIGHTLINE_OT_hair_protect(SightlineOperator):
    bl_idname = "sightline.hair_protect"
    bl_label = "Choose Protected Hair"
    bl_description = "Pick the attribute or the vertex group that marks fur to keep"

    if TYPE_CHECKING:
        groom: str
        area: str
    else:
        groom: StringProperty(name="Groom", description="The culled hair", search=_search_groom_names)
        area: StringProperty(
            name="Protect", description="Empty protects nothing", search=_search_attribute_names
        )

    def invoke(self, context: Context, event: Event) -> set[str]:
        from ...effects.hair import grooms, protect

        scene = get_scene(context)
        enabled = list(filter(grooms.is_enabled, grooms.find_grooms(scene.objects)))
        invalid = [groom for groom in enabled if protect.get_protect_error(groom, scene)]
        self.groom = next((groom.name for groom in invalid or enabled), "")
        return self.invoke_dialog()

    def run_action(self, context: Context) -> None:
        from ...api import hair as api

        scene = get_scene(context)
        api.hair_protect(get_named_block(scene.objects, self.groom, "groom"), self.area, scene=scene)


class SIGHTLINE_OT_hair_compare(ModalTaskOperator):
    bl_idname = "sightline.hair_compare"
    bl_label = "Compare Hair Cull"
    bl_description = "Render this frame culled and unculled, and show the time, the memory and the difference"
    bl_options = {"REGISTER"}

    if TYPE_CHECKING:
        samples: int
    else:
        samples: IntProperty(
            name="Samples", description="For each render; 0 uses the scene's", default=COMPARE_SAMPLES, min=0
        )

    @classmethod
    def description(cls, context: Context, properties: OperatorProperties) -> str:
        sample_count = read_path(properties, "samples", int) or "the scene's"
        return f"{cls.bl_description}, at {sample_count} samples"

    def iter_steps(self, context: Context) -> Task[None]:
        from ...api import hair as api
        from ...effects.hair import comparison_image

        comparison = yield from api.iter_comparison_steps(get_scene(context), self.samples, {})
        comparison_lines[:] = comparison.format_lines()
        image = comparison_image.replace_image(comparison.sheet)
        self.report({"INFO"}, ". ".join(comparison_lines))
        if not bpy.app.background:
            _show_image(image)


def _show_image(image: Image) -> None:
    bpy.ops.wm.window_new()
    area = require_value(get_window_manager().windows[-1].screen).areas[0]
    area.ui_type = "IMAGE_EDITOR"
    require_type(area.spaces.active, SpaceImageEditor).image = image


class SIGHTLINE_OT_hair_frustum(SightlineOperator):
    bl_idname = "sightline.hair_frustum"
    bl_label = "Show Hair Cull Frustum"
    bl_description = "Draw the camera's frustum in white and the padded one in orange, for the active groom"
    bl_options = {"REGISTER"}

    def run_action(self, context: Context) -> None:
        from ...effects.hair import overlay

        frustum_overlay.toggle_drawing(overlay.draw_frustums)


OPERATORS = (
    SIGHTLINE_OT_hair_cull_add,
    SIGHTLINE_OT_hair_cull_all,
    SIGHTLINE_OT_hair_cull_remove,
    SIGHTLINE_OT_hair_freeze,
    SIGHTLINE_OT_hair_thaw,
    SIGHTLINE_OT_hair_ignore_reflection,
    SIGHTLINE_OT_hair_protect,
    SIGHTLINE_OT_hair_compare,
    SIGHTLINE_OT_hair_frustum,
)

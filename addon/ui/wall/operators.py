"""Wall Slice's operators."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from bpy.props import BoolProperty, EnumProperty, FloatVectorProperty, IntProperty
from bpy.types import Context

from ...core.errors import SightlineError
from ...core.scene.rna.values import require_value
from ...core.storage.records import has_record
from ...effects.wall.looks import DESCRIPTIONS
from ...effects.wall.records import WallRecord
from ..base.context import create_enum_items, get_scene, get_selection, make_active
from ..base.operators import SightlineOperator
from . import overlay


class _ActiveWallOperator(SightlineOperator):
    @classmethod
    def get_poll_error(cls, context: Context) -> str | None:
        return None if has_record(context.object, WallRecord) else "Make a wall active"


class SIGHTLINE_OT_wall_add(SightlineOperator):
    bl_idname = "sightline.wall_add"
    bl_label = "Add Slice Wall"
    bl_description = "Add a wall on which the selected objects draw their outline where they cross it"

    if TYPE_CHECKING:
        size: Sequence[float]
        location: Sequence[float]
        rotation: Sequence[float]
        resolution: int
        look: str
        on_active: bool
    else:
        size: FloatVectorProperty(
            name="Size",
            description="The wall's width and height",
            size=2,
            default=(2, 2),
            subtype="XYZ_LENGTH",
            options={"SKIP_SAVE"},
        )
        location: FloatVectorProperty(
            name="Location", description="The wall's center", subtype="TRANSLATION", options={"SKIP_SAVE"}
        )
        rotation: FloatVectorProperty(
            name="Rotation",
            description="The wall lies in its own XY plane",
            subtype="EULER",
            options={"SKIP_SAVE"},
        )
        resolution: IntProperty(
            name="Resolution", description="Pixels along the longer side", default=1024, subtype="PIXEL"
        )
        look: EnumProperty(
            name="Look", description="How the ink is drawn", items=create_enum_items(DESCRIPTIONS)
        )
        on_active: BoolProperty(
            name="On Active Mesh", description="Put the ink on the active mesh", options={"SKIP_SAVE"}
        )

    def run_action(self, context: Context) -> str:
        from ...api import wall as api

        if self.on_active and context.object is None:
            raise SightlineError("Make the mesh active that should carry the ink")
        wall = api.wall_add(
            get_selection(context),
            size=self.size if self.is_set("size") else None,
            location=self.location if self.is_set("location") else None,
            rotation=self.rotation if self.is_set("rotation") else None,
            resolution=self.resolution,
            look=self.look,
            surface=context.object if self.on_active else None,
            scene=get_scene(context),
        )
        # The redo panel then shows what was derived from the selection.
        self.size, self.location, self.rotation = (
            wall.dimensions[:2],
            wall.location[:],
            wall.rotation_euler[:],
        )
        make_active(context, wall)
        return "Renders show stripes until the wall is baked"


class SIGHTLINE_OT_wall_objects_add(_ActiveWallOperator):
    bl_idname = "sightline.wall_objects_add"
    bl_label = "Add Objects to Wall"
    bl_description = "Let the selected objects and their children draw on the active wall"

    def run_action(self, context: Context) -> None:
        from ...api import wall as api

        api.wall_objects_add(require_value(context.object), get_selection(context))


class SIGHTLINE_OT_wall_objects_remove(_ActiveWallOperator):
    bl_idname = "sightline.wall_objects_remove"
    bl_label = "Remove Objects from Wall"
    bl_description = "Stop the selected objects from drawing on the active wall"

    def run_action(self, context: Context) -> None:
        from ...api import wall as api

        api.wall_objects_remove(require_value(context.object), get_selection(context))


class SIGHTLINE_OT_wall_look(_ActiveWallOperator):
    bl_idname = "sightline.wall_look"
    bl_label = "Set Wall Look"
    bl_description = "Set the active wall's colors and style from a preset, with no new bake"

    if TYPE_CHECKING:
        look: str
    else:
        look: EnumProperty(
            name="Look", description="How the ink is drawn", items=create_enum_items(DESCRIPTIONS)
        )

    def run_action(self, context: Context) -> None:
        from ...api import wall as api

        api.wall_look(require_value(context.object), self.look)


class SIGHTLINE_OT_wall_preview(SightlineOperator):
    bl_idname = "sightline.wall_preview"
    bl_label = "Live Wall Preview"
    bl_description = "Draw the ink in the viewport while you play or drag, without baking"
    bl_options = {"REGISTER"}

    def run_action(self, context: Context) -> None:
        overlay.toggle_preview()


class SIGHTLINE_OT_wall_delete_unused_bakes(SightlineOperator):
    bl_idname = "sightline.wall_delete_unused_bakes"
    bl_label = "Delete Unused Bakes"
    bl_description = (
        "Delete this file's earlier wall bakes from disk, unless a saved file or a backup shows them"
    )
    bl_options = {"REGISTER"}

    def run_action(self, context: Context) -> str:
        from ...api import wall as api

        return f"Deleted {len(api.wall_delete_unused_bakes())} unused bake(s)"


class SIGHTLINE_OT_wall_remove(_ActiveWallOperator):
    bl_idname = "sightline.wall_remove"
    bl_label = "Remove Slice Wall"
    bl_description = "Delete the active wall and its depth coloring. Baked files stay on disk"

    def run_action(self, context: Context) -> None:
        from ...api import wall as api

        api.wall_remove(require_value(context.object))


OPERATORS = (
    SIGHTLINE_OT_wall_add,
    SIGHTLINE_OT_wall_objects_add,
    SIGHTLINE_OT_wall_objects_remove,
    SIGHTLINE_OT_wall_look,
    SIGHTLINE_OT_wall_preview,
    SIGHTLINE_OT_wall_delete_unused_bakes,
    SIGHTLINE_OT_wall_remove,
)

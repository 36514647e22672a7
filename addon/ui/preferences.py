"""The add-on's preferences."""

from typing import TYPE_CHECKING

from bpy.props import BoolProperty
from bpy.types import AddonPreferences, Context

from ..core.scene.rna.application import get_preferences
from ..core.scene.rna.values import require_value


class SightlinePreferences(AddonPreferences):
    bl_idname = __name__.rpartition(".addon.")[0]

    if TYPE_CHECKING:
        use_background_bake: bool
    else:
        use_background_bake: BoolProperty(
            name="Bake in the Background",
            description="Compare and rebuild bakes in a separate, low-priority Blender once edits pause",
            default=True,
        )

    def draw(self, context: Context) -> None:
        require_value(self.layout).prop(self, "use_background_bake")


def is_background_bake_enabled() -> bool:
    """An add-on that `--addons` has enabled has no preferences."""
    addon = get_preferences().addons.get(SightlinePreferences.bl_idname)
    preferences = addon and addon.preferences
    return not isinstance(preferences, SightlinePreferences) or preferences.use_background_bake

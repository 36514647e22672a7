"""Which holes need which bake. A hole with an invalid setting has a finding, and no bake."""

from collections.abc import Iterable

from bpy.types import Object, Scene

from ...core.scene.camera_visibility import get_cameras
from ...core.scene.rna.nodes import get_animated_paths
from ...core.storage.settings import AnySetting, get_setting_errors
from . import settings


def filter_auto_faded(holes: Iterable[Object]) -> list[Object]:
    return [hole for hole in holes if _can_be_on(hole, [settings.USE_AUTO_FADE])]


def filter_selective(holes: Iterable[Object], scene: Scene) -> list[Object]:
    """Return the holes that open only certain objects. With no camera, every hole is plain."""
    switches = [settings.OCCLUDERS_ONLY, settings.MODE]
    return [hole for hole in holes if _can_be_on(hole, switches)] if get_cameras(scene) else []


def _can_be_on(hole: Object, switches: list[AnySetting]) -> bool:
    return not get_setting_errors(hole, settings.HOLE_SETTINGS) and any(
        each.get_value(hole) or each.path in get_animated_paths(hole) for each in switches
    )

"""The transparent bounces that Cycles spends on a scene's portals."""

from .inventory import SceneInventory
from .records import PortalRecord

_USER_COUNT = 8  # Blender's default, which remains for the user's own materials.
_REACH_COUNT = 8  # For the discarded surfaces of the objects that reach out through one window.


def compute_bounce_count(inventory: SceneInventory) -> int:
    """A ray can cross each pane and each camera pane once, one exit pane, and both sides of each dome."""
    if not (windows := inventory.windows):
        return 0
    records = [(PortalRecord(window.portal), window) for window in windows]
    dome_count = len({window.world for record, window in records if record.skies.get(window.face)})
    reach_count = sum(window.face in record.reach_objects for record, window in records)
    pane_count = len(windows) + len({window.portal for window in windows}) + 1
    return _USER_COUNT + pane_count + 2 * dome_count + _REACH_COUNT * reach_count

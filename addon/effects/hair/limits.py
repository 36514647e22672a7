"""Names what limits the gain of a groom's cull, for the panel."""

from bpy.types import Object

from ...core.nodes.sockets import get_input
from . import linked_grooms, set_helper, stack
from .scene_inputs import SceneAnalysis


def get_limits(groom: Object, analysis: SceneAnalysis) -> list[str]:
    """It evaluates nothing, but `analysis` reads the whole file once."""
    limits, cull = [], stack.get_cull(groom)
    if instancer_count := len(analysis.get_instancers(groom)):
        is_single = instancer_count == 1
        subject = f'"{analysis.get_instancers(groom)[0].name}"' if is_single else f"{instancer_count} objects"
        limits.append(f"Instanced by {subject}: the nearest instance decides")
    if reflectors := find_limiting_reflectors(groom, analysis):
        name = f'"{reflectors[0].name}"' + (f" and {len(reflectors) - 1} more" if reflectors[1:] else "")
        if _traces_reflectors(groom, analysis) and not get_input(cull, "Camera"):
            limits.append(f"Fur that {name} can show is kept")
        else:
            limits.append(f"All fur counts as seen, because of the reflector {name}")
    return limits


def find_limiting_reflectors(groom: Object, analysis: SceneAnalysis) -> list[Object]:
    """Return the reflectors to offer for an exemption: those that cannot be traced, or else all."""
    if not analysis.is_reflected(groom):
        return []
    return analysis.set_plan.untraced_reflectors or analysis.get_reflectors(groom)


def _traces_reflectors(groom: Object, analysis: SceneAnalysis) -> bool:
    has_set = not linked_grooms.reads_level(groom) and set_helper.find_groom_helper(groom) is not None
    return has_set and not analysis.set_plan.untraced_reflectors

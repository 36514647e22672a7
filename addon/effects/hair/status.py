"""What the panel says about a groom. It reads stored values, and evaluates nothing."""

from bpy.types import Object, Scene

from ...core.baking.dirty_tracking import BakeState, get_baselines
from ...core.nodes.modifiers import find_modifiers
from ...core.nodes.sockets import get_input
from ...core.scene.rna.curves import get_curves
from . import stack


def describe_cache(groom: Object, scene: Scene) -> str:
    if (cull := stack.find_cull(groom)) is None:
        return "No cache"
    helper, hold = stack.find_cache(groom), stack.find_hold(groom)
    if helper is None:
        baseline = get_baselines().get(("CacheBake", groom.session_uid, scene.session_uid))
        if not stack.uses_cache(groom):
            return "The cache is off"
        if baseline and baseline.state is not BakeState.CURRENT:
            return "The cache is not baked yet"
        if get_input(cull, "Before Generator"):
            return "No cache: culled in the generator"
        return "No cache: the stack is animated, or generates nothing"
    if helper.is_missing:
        return "The cache's file is missing"
    if hold and get_input(hold, "Bypassed"):
        return "The cache is stale: the live stack runs"
    return (
        f"Cached {'beside' if helper.library else 'in'} the file: {len(get_curves(helper).curves):,} strands"
    )


def get_messages(groom: Object) -> list[str]:
    """Return the viewport's strand counts, and whatever keeps the cull from saving more."""
    modifiers = (*find_modifiers(groom, stack.FINISH), *find_modifiers(groom, stack.CULL))
    messages = [warning.message for modifier in modifiers for warning in modifier.node_warnings]
    cull, cached = stack.find_cull(groom), stack.get_cached_modifiers(groom)
    earlier = groom.modifiers[: groom.modifiers.find(cull.name)] if cull else []
    if uncached := [
        each for each in stack.get_user_modifiers(groom) if each in earlier and each not in cached
    ]:
        messages.append(f'Every strand goes through "{uncached[-1].name}" before the cull')
    return messages

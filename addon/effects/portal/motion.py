"""Samples the cameras and the portals as a render evaluates them, without evaluating the worlds."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import bpy
from bpy.types import NodesModifier, Object, Scene
from mathutils import Matrix

from ...core.baking.tasks import Task
from ...core.nodes.modifiers import remove_modifier
from ...core.scene.anchors import create_anchor
from ...core.scene.camera_visibility import get_cameras
from ...core.scene.render_depsgraph import open_render_depsgraph
from ...core.storage.records import delete_all_records
from ...core.transaction import suspend_inverses
from .settings import SHOW_WORLDS


class MotionSample(NamedTuple):
    camera: Object | None
    matrices: dict[Object, Matrix]  # Of each camera and portal, in world space.
    open_portals: set[Object]  # Those that show their worlds.


def iter_motion_steps(
    scene: Scene, portals: Iterable[Object], frames: Sequence[int]
) -> Task[list[MotionSample]]:
    """Return a sample for each of `frames`, which are in ascending order."""
    cameras, samples = get_cameras(scene), []
    with _create_proxies(portals) as proxies:
        sources = {camera: camera for camera in cameras} | proxies
        is_simulated = _may_follow_simulation(sources.values())
        simulated_frames = range(frames[0], frames[-1] + 1) if is_simulated else range(0)
        with (
            create_anchor(sources.values()) as anchor,
            open_render_depsgraph(scene, [anchor], simulated_frames, includes_hidden=True) as render,
        ):
            for frame in frames:
                depsgraph = render.set_frame(frame)
                evaluated = {obj: source.evaluated_get(depsgraph) for obj, source in sources.items()}
                matrices = {obj: each.matrix_world.copy() for obj, each in evaluated.items()}
                open_portals = {portal for portal in proxies if _is_open(evaluated[portal])}
                samples.append(MotionSample(render.camera, matrices, open_portals))
                yield len(samples) / len(frames)
    return samples


def _is_open(portal: Object) -> bool:
    return not portal.hide_render and bool(portal.get(SHOW_WORLDS.key, True))


@contextmanager
def _create_proxies(portals: Iterable[Object]) -> Iterator[dict[Object, Object]]:
    """Copy only each portal's motion. Its records and materials would make Blender evaluate its worlds."""
    empty_mesh = bpy.data.meshes.new(".Sightline Proxy")
    proxies = {portal: portal if portal.rigid_body else portal.copy() for portal in portals}
    copies = [proxy for portal, proxy in proxies.items() if proxy != portal]
    try:
        for proxy in copies:
            proxy.name, proxy.data = ".Sightline Proxy", empty_mesh
            with suspend_inverses():
                for modifier in [each for each in proxy.modifiers if isinstance(each, NodesModifier)]:
                    remove_modifier(modifier)  # `clear` would leave the users of its inputs counted.
                proxy.modifiers.clear()
                delete_all_records(proxy)
        yield proxies
    finally:
        bpy.data.batch_remove([empty_mesh, *copies])


def _may_follow_simulation(objects: Iterable[Object]) -> bool:
    """Filling the simulation caches plays the whole scene, which most cameras do not need."""
    pending = list(objects)
    for obj in pending:
        curves = obj.animation_data.drivers if obj.animation_data else ()
        if (
            obj.rigid_body
            or obj.modifiers
            or obj.pose
            or any(each.driver and each.driver.variables for each in curves)
        ):
            return True
        targets = (getattr(each, "target", None) for each in obj.constraints)
        pending.extend(set(filter(None, (obj.parent, *targets))).difference(pending))
    return False

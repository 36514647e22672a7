"""Plays the shot in a render depsgraph, and casts each frame's rays at everything that renders."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from bpy.types import Depsgraph, DepsgraphObjectInstance, Object, Scene

from ...core.baking.tasks import Task
from ...core.scene.anchors import create_anchor
from ...core.scene.drivers import DriverExpression, DriverVariable, set_driver
from ...core.scene.frames import get_frame_range
from ...core.scene.objects import KEEP_WHOLE_KEY
from ...core.scene.render_depsgraph import open_render_depsgraph
from ...core.scene.rna.nodes import get_animated_paths
from ...core.scene.rna.values import require_value
from ...core.transaction import suspend_inverses
from . import settings
from .instances import InstanceSet
from .static_objects import find_changing_objects


class RayQuery(Protocol):
    def cast_rays(self, instances: InstanceSet) -> None:
        """Add the hits on `instances`. The frame's changing and static instances come in separate calls."""


@dataclass(frozen=True)
class OccluderTest:
    candidates: frozenset[Object]
    is_cycles: bool  # EEVEE ignores the ray visibility of an instancer.
    only_shadow_catchers: bool = False
    others: frozenset[Object] = frozenset()  # They are no occluders, but a query can read their instances.

    def classify_instance(self, instance: DepsgraphObjectInstance) -> bool | None:
        """Return whether `instance` is an occluder, or None if it is invisible or not listed."""
        obj = require_value(instance.object)
        instancer = instance.parent or obj
        is_candidate = (original := instancer.original) in self.candidates
        if not (
            (is_candidate or original in self.others)
            and instance.show_self
            and obj.visible_camera
            and (instancer.visible_camera or not self.is_cycles)
        ):
            return None
        return (
            is_candidate
            and not obj.get(KEEP_WHOLE_KEY)
            and (not self.only_shadow_catchers or obj.is_shadow_catcher or instancer.is_shadow_catcher)
        )


@contextmanager
def _create_hole_anchor(holes: Sequence[Object]) -> Iterator[Object]:
    """Yield an empty that depends on the transforms and on the animated settings of `holes`.

    A hole does not render, so Blender evaluates only those of its properties that another object reads.
    """
    with create_anchor(holes) as anchor:
        for index, hole in enumerate(holes):
            paths = get_animated_paths(hole).intersection(each.path for each in settings.HOLE_SETTINGS)
            if variables := {
                f"v{number}": DriverVariable(hole, path) for number, path in enumerate(sorted(paths))
            }:
                anchor[str(index)] = 0.0
                with suspend_inverses():
                    set_driver(anchor, f'["{index}"]', DriverExpression("0", variables))
        yield anchor


def iter_playback_steps[T: RayQuery](
    scene: Scene,
    holes: Sequence[Object],
    test: OccluderTest,
    create_query: Callable[[Depsgraph, InstanceSet], T],
    parts: frozenset[Object] = frozenset(),
) -> Task[list[T]]:
    """Return the completed query of each frame. `create_query` gets the instances of `parts` on each.

    Only the objects that can change are played, so a large static set is evaluated once.
    """
    frames, queries = get_frame_range(scene), []
    objects = sorted(test.candidates | test.others, key=lambda obj: obj.name_full)
    changing = find_changing_objects(objects) | parts
    static = frozenset(objects) - changing

    def classify_changing(instance: DepsgraphObjectInstance) -> bool | None:
        owner = require_value(instance.parent or instance.object).original
        return None if owner in static else test.classify_instance(instance)

    with (
        _create_hole_anchor(holes) as anchor,
        open_render_depsgraph(
            scene, [anchor, *(obj for obj in objects if obj in changing)], frames, includes_hidden=True
        ) as render,
    ):
        for frame in frames:
            instances = InstanceSet(depsgraph := render.set_frame(frame), classify_changing)
            queries.append(query := create_query(depsgraph, instances))
            query.cast_rays(instances)
            yield len(queries) / len(frames) / (2 if static else 1)
    if static:
        with open_render_depsgraph(
            scene, [obj for obj in objects if obj in static], includes_hidden=True
        ) as render:
            instances = InstanceSet(
                render.depsgraph,
                lambda each: (
                    test.classify_instance(each)
                    if require_value(each.parent or each.object).original in static
                    else None
                ),
            )
            for index, query in enumerate(queries):
                _ = render.depsgraph  # Raises if a render has freed `instances` since the last step.
                query.cast_rays(instances)
                yield (1 + (index + 1) / len(frames)) / 2
    return queries

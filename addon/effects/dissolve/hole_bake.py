"""What Dissolve's two bakes share."""

from collections.abc import Iterable
from typing import ClassVar

from bpy.types import Object, Scene

from ...core.baking.bakes import Bake, Fallback
from ...core.baking.probes import compute_object_probe
from ...core.scene.camera_visibility import get_cameras
from ...core.scene.render_state import get_scene_objects
from ...core.scene.rna.values import require_value
from ...core.scene.session_inputs import filter_session_dependent
from . import occlusion
from .occluders import partition_objects
from .records import find_target, get_targets_by_hole


class HoleBake(Bake[Scene]):
    """One bake for all of `holes`, so that the shot plays once. Each has a target and valid settings."""

    fallback = Fallback.PLAIN
    title: ClassVar[str]

    def __init__(self, scene: Scene, holes: list[Object]) -> None:
        super().__init__(scene, scene)
        self.holes = holes

    @property
    def label(self) -> str:
        names = dict.fromkeys(f'"{require_value(find_target(hole)).name}"' for hole in self.holes)
        return f"{self.title} of {', '.join(names)}"

    @property
    def follows_frame_range(self) -> bool:
        return True

    def get_watched_objects(self) -> Iterable[Object]:
        return [obj for obj in get_scene_objects(self.scene) if obj.type != "LIGHT"]

    def get_cuttable_objects(self) -> list[Object]:
        cuttable, _ = partition_objects(self.scene, get_targets_by_hole(self.scene).values())
        return [obj for obj in cuttable if obj.type != "LIGHT"]

    def get_traced_objects(self) -> list[Object]:
        """Return the objects whose geometry the bake reads."""
        return occlusion.get_occluders(self.scene)

    def compute_probe(self, frames: list[int]) -> list[float]:
        """Any other object follows from the saved file alone, so a worker evaluates it in the same way."""
        objects = filter_session_dependent(self.get_traced_objects())
        return compute_object_probe(self.scene, [*self.holes, *get_cameras(self.scene), *objects], frames)

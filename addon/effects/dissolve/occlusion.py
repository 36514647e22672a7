"""The fraction of each target that is occluded from the camera, from a few rays around its axis."""

import numpy as np
from bpy.types import Camera, Depsgraph, Object, Scene
from mathutils import Vector

from ...core.baking.tasks import Task
from ...core.scene.camera_visibility import filter_camera_visible
from ...core.scene.rna.values import require_value
from . import settings
from .instances import InstanceSet
from .occluders import partition_objects
from .playback import OccluderTest, iter_playback_steps
from .records import get_targets_by_hole

# The sample points, as fractions of the target's height from its center.
_VERTICAL_OFFSETS = (-0.3, -0.15, 0.0, 0.2, 0.4)
_HORIZONTAL_OFFSETS = (-0.1, 0.0, 0.1)

type Ray = tuple[Vector, Vector]  # A point of the target, and the origin of the camera ray to it.


class Occlusion:
    """The rays of every hole on one frame."""

    def __init__(self, holes: list[Object], depsgraph: Depsgraph) -> None:
        camera = require_value(depsgraph.scene_eval).camera
        self.camera_name = camera.name_full if camera else ""
        self.occluders: set[Object] = set()  # The scene's objects that a ray has hit, or an instance of them.
        self._rays = [
            np.array(_create_rays(hole.evaluated_get(depsgraph), camera)) for hole in holes if camera
        ]
        self._is_hit = np.zeros((len(holes), len(_VERTICAL_OFFSETS) * len(_HORIZONTAL_OFFSETS)), bool)

    @property
    def fractions(self) -> list[float]:
        """The occluded fraction for each hole."""
        return self._is_hit.mean(axis=1).tolist()

    def cast_rays(self, instances: InstanceSet) -> None:
        for rays, is_hit in zip(self._rays, self._is_hit, strict=False):
            indices = instances.find_along(rays[:, 0], rays[:, 1])
            indices = indices[instances.is_occluder[indices] & instances.has_mesh[indices]]
            for hits in instances.iter_hits(indices, rays[:, 0], rays[:, 1]):
                is_hit[hits.segment_indices] = True
                self.occluders.add(instances.items[hits.instance_index].owner)


def get_occluders(scene: Scene) -> list[Object]:
    """Return the objects that Dissolve may cut and that the camera can see, or whose instances it can."""
    cuttable, _ = partition_objects(scene, get_targets_by_hole(scene).values())
    return filter_camera_visible((obj for obj in cuttable if obj.type not in {"LIGHT", "CAMERA"}), scene)


def iter_occlusion_steps(
    scene: Scene, holes: list[Object], occluders: list[Object], *, only_shadow_catchers: bool = False
) -> Task[list[Occlusion]]:
    """Play the shot once, and return the occlusion on each frame."""
    test = OccluderTest(frozenset(occluders), scene.render.engine == "CYCLES", only_shadow_catchers)
    return iter_playback_steps(scene, holes, test, lambda depsgraph, _: Occlusion(holes, depsgraph))


def _create_rays(hole: Object, camera: Object) -> list[Ray]:
    hole_matrix, camera_matrix = hole.matrix_world, camera.matrix_world
    height = (
        hole.get(settings.HEIGHT.key, settings.HEIGHT.default)
        * (hole_matrix.to_3x3() @ Vector((0, 0, 1))).length
    )
    right, backward = (
        (camera_matrix.to_3x3() @ Vector(axis)).normalized() for axis in ((1, 0, 0), (0, 0, 1))
    )
    points = [
        hole_matrix.translation + (Vector((0, 0, vertical)) + right * horizontal) * height
        for vertical in _VERTICAL_OFFSETS
        for horizontal in _HORIZONTAL_OFFSETS
    ]
    if isinstance(camera.data, Camera) and camera.data.type == "ORTHO":
        return [(point, point + (camera_matrix.translation - point).project(backward)) for point in points]
    return [(point, camera_matrix.translation) for point in points]

"""The live preview: the bake's passes, drawn directly into the viewport. It stores nothing in the file."""

import time
from collections.abc import Iterator

import bpy
import gpu
import numpy as np
from bpy.types import Depsgraph, Object, Scene
from mathutils import Matrix

from ...core.errors import SightlineError
from ...core.scene.frames import get_frame_rate
from ...core.scene.rna.application import get_current_scene
from ...core.scene.rna.nodes import get_animated_paths
from ...core.scene.rna.values import require_value
from . import geometry, gpu_shaders, material, settings, shell, spaces, visibility, walls
from .curved_layers import compute_pattern_positions
from .gpu_curved import CurvedSimulation
from .gpu_preview import PreviewTextures
from .mesh.arrays import Floats, normalize_vectors
from .preview_look import create_look_image
from .samples import SURFACE_KEY, TimeInterval
from .sampling import Instance, Sampler, find_color_node, get_ink_indices
from .simulations import create_simulation

REDRAW_SECONDS = 1 / 30
_MAX_RESOLUTION = 1024
_MAX_STEP_SECONDS = 0.25  # Of wall-clock time, for one redraw.
_MAX_JUMP_SECONDS = 1.0  # A longer jump in the timeline restarts the simulation.
_DRAWN_TYPES = frozenset({"MESH", "CURVE", "SURFACE", "FONT", "META", "CURVES", "POINTCLOUD"})
_SHELL_CLEARANCE = 2e-3  # Of a curved wall's size. The preview is drawn in front of the wall's own layers.
_MAX_SPREAD_RATIO = 2.0  # The trail's grid follows the spread, so a larger change restarts the simulation.
_UNIT_SQUARE = np.array([[(0, 0), (1, 0), (1, 1)], [(0, 0), (1, 1), (0, 1)]], np.float32)


class _ViewportSampler(Sampler):
    def iter_instances(self, depsgraph: Depsgraph) -> Iterator[Instance]:
        """Apply the objects' render visibility, which the viewport's `depsgraph` ignores."""
        for instance in super().iter_instances(depsgraph):
            if instance.key != instance.owner and not instance.owner.hide_render:
                yield instance
        for obj in self.ink_indices:
            evaluated = obj.evaluated_get(depsgraph)
            if evaluated.is_evaluated and obj.type in _DRAWN_TYPES and _renders_own_mesh(evaluated):
                yield Instance(obj, obj, evaluated, evaluated.matrix_world)


def _renders_own_mesh(obj: Object) -> bool:
    is_instanced_child = obj.parent is not None and obj.parent.instance_type in {"VERTS", "FACES"}
    is_hidden_emitter = (obj.is_instancer or obj.particle_systems) and not obj.show_instancer_for_render
    return not (obj.hide_render or is_instanced_child or is_hidden_emitter)


def _read_setup(wall: Object, scene: Scene, depsgraph: Depsgraph) -> object:
    """Return what a running simulation cannot follow."""
    ink_indices = get_ink_indices(wall, visibility.get_drawn_objects(wall, scene), depsgraph)
    return (
        wall,
        shell.find_surface(wall),
        ink_indices,
        wall.get(settings.RESOLUTION.key),
        find_color_node(wall) is None,
    )


def _move_towards_viewer(points: Floats, to_clip: Matrix, distance: float) -> Floats:
    """Move `points` along their view rays, in a perspective or an orthographic view."""
    eye = np.linalg.pinv(np.array(to_clip)) @ (0, 0, -1, 0)
    return points + distance * normalize_vectors(eye[:3] - points * eye[3])


class Preview:
    def __init__(self, wall: Object, scene: Scene, depsgraph: Depsgraph) -> None:
        self._sampler = _ViewportSampler(wall, visibility.get_drawn_objects(wall, scene), depsgraph)
        self._setup = _read_setup(wall, scene, depsgraph)
        self._simulation = create_simulation(
            self._sampler, min(settings.RESOLUTION.get_value(wall), _MAX_RESOLUTION)
        )
        self._textures = PreviewTextures(self._simulation.read_layers())
        self._sample = self._sampler.sample_geometry(depsgraph, self._sampler.read_parameters(depsgraph))
        self._frame, self._step_timestamp, self._time = scene.frame_current, time.monotonic(), 0.0

    def can_continue(self, wall: Object, scene: Scene, depsgraph: Depsgraph) -> bool:
        space, spreads = self._sampler.space, (self._sampler.spread, settings.SPREAD.get_value(wall))
        sides = (
            zip(geometry.compute_size(wall), space.size, strict=True)
            if isinstance(space, spaces.FlatSpace)
            else ()
        )
        is_keyed = settings.SPREAD.path in get_animated_paths(wall)
        return (
            self._setup == _read_setup(wall, scene, depsgraph)
            and all(abs(current / initial - 1) <= 0.01 for current, initial in sides)
            and (is_keyed or max(spreads) <= _MAX_SPREAD_RATIO * max(min(spreads), 0.01 * space.extent))
            and 0 <= self._get_timeline_seconds(scene) <= _MAX_JUMP_SECONDS
        )

    def advance_time(self, scene: Scene, depsgraph: Depsgraph, *, is_playing: bool) -> None:
        """Follow the timeline while it moves, and wall-clock time while the user drags."""
        seconds = self._get_timeline_seconds(scene) or (
            0.0 if is_playing else min(time.monotonic() - self._step_timestamp, _MAX_STEP_SECONDS)
        )
        if seconds < 0.5 * REDRAW_SECONDS and scene.frame_current == self._frame:
            return
        self._frame, self._step_timestamp = scene.frame_current, time.monotonic()
        self._time += seconds
        parameters = self._sampler.read_parameters(depsgraph)
        start, self._sample = self._sample, self._sampler.sample_geometry(depsgraph, parameters)
        self._simulation.advance_inks([TimeInterval(start, self._sample, parameters, seconds, self._time)])
        self._textures = PreviewTextures(self._simulation.read_layers())

    def draw_inks(self, scene: Scene, depsgraph: Depsgraph, world_to_clip: Matrix) -> None:
        sampler, render = self._sampler, scene.render
        wall_to_clip = world_to_clip @ sampler.space.compute_to_world(depsgraph)
        # A depth bias towards the viewer, since the wall's own surface has the same depth.
        wall_to_clip[2] -= wall_to_clip[3] * 2e-6
        look_image = create_look_image(
            material.find_look_node(sampler.wall),
            scene.frame_current * render.fps_base / render.fps,
            has_several_inks=any(sampler.ink_indices.values()),
            keeps_colors=sampler.keeps_colors,
        )
        self._textures.draw_triangles(self._create_vertices(wall_to_clip), look_image, wall_to_clip)

    def _create_vertices(self, wall_to_clip: Matrix) -> Floats:
        space, simulation = self._sampler.space, self._simulation
        if isinstance(simulation, CurvedSimulation):
            charts, uvs = simulation.atlas.charts, simulation.uvs
            points = self._sample[SURFACE_KEY].points
            positions = _move_towards_viewer(points, wall_to_clip, _SHELL_CLEARANCE * space.extent)[
                charts.triangles
            ]
            pattern = compute_pattern_positions(simulation.atlas, charts.points)[charts.triangles]
        else:
            uvs, positions = _UNIT_SQUARE, np.pad(_UNIT_SQUARE, ((0, 0), (0, 0), (0, 1)))
            pattern = positions * space.point_scale / space.extent
        return np.concatenate([positions, uvs[..., :1], pattern, uvs[..., 1:]], axis=2).reshape(-1, 3, 2, 4)

    def _get_timeline_seconds(self, scene: Scene) -> float:
        return (scene.frame_current - self._frame) / get_frame_rate(scene)


_previews: dict[int, Preview] = {}  # By the wall's `session_uid`.


def draw_previews() -> bool:
    """Advance and draw the preview of each visible wall, and return whether there is one."""
    scene, depsgraph = get_current_scene(), bpy.context.evaluated_depsgraph_get()
    world_to_clip = gpu.matrix.get_projection_matrix() @ gpu.matrix.get_model_view_matrix()
    is_playing = require_value(bpy.context.screen).is_animation_playing
    visible = {
        wall.session_uid: wall
        for wall in walls.get_walls(scene)
        if walls.is_switched_on(wall, settings.ENABLED) and wall.visible_get()
    }
    for key in _previews.keys() - visible.keys():
        del _previews[key]
    for key, wall in visible.items():
        try:
            if key not in _previews or not _previews[key].can_continue(wall, scene, depsgraph):
                _previews[key] = Preview(wall, scene, depsgraph)
            _previews[key].advance_time(scene, depsgraph, is_playing=is_playing)
            _previews[key].draw_inks(scene, depsgraph, world_to_clip)
        except SightlineError:
            # Its surface has another topology now, or it has invalid data, which `check` reports.
            _previews.pop(key, None)
    return bool(visible)


def release_previews() -> None:
    _previews.clear()
    gpu_shaders.release_shaders()

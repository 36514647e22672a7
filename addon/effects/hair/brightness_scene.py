"""A temporary scene that renders patches of a groom side by side, under a sun and a uniform sky."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from math import radians
from pathlib import Path
from typing import NamedTuple

import bmesh
import bpy
import numpy as np
from bpy.types import ID, Material, Mesh, Object, Scene, ShaderNodeBackground
from mathutils import Matrix
from numpy.typing import NDArray

from ...core.materials import chain, outputs
from ...core.materials.stages import BRIGHTNESS
from ...core.nodes import graph
from ...core.nodes.sockets import set_inputs
from ...core.render.image_io import read_image
from ...core.scene.objects import HelperRecord
from ...core.scene.render_depsgraph import open_private_render
from ...core.scene.rna.curves import write_attribute
from ...core.scene.rna.values import require_type, require_value
from ...core.scene.rna.writes import write_path
from ...core.storage.records import create_record, delete_all_records
from ...core.transaction import suspend_inverses
from .brightness_patches import WINDOW_FRACTION, Patch, select_patches, select_strands
from .brightness_table import MODE_SETTINGS
from .curve_arrays import CurveArrays, create_curves

_DIMMING = "sightline_dimming"
_DEFAULT_RADIUS = 0.005  # Of strands with no radius attribute.
# The width of a patch's measured area, and the samples. EEVEE draws every strand again for each sample.
_CYCLES_SAMPLING, _EEVEE_SAMPLING = (16, 20), (48, 2)
_SUN_STRENGTH, _SUN_DEGREES, _SKY_STRENGTH = 3.0, 50, 0.4
_LUMINANCE_WEIGHTS = (0.2126, 0.7152, 0.0722)
_RAY_TYPES = ("diffuse", "glossy", "transmission", "shadow")


class Part(NamedTuple):
    """An evaluated groom or body."""

    source: Object
    matrix: Matrix
    materials: list[Material | None]


class Variant(NamedTuple):
    keep_fraction: float
    factor: float


class PatchScene:
    """It creates data-blocks, so it is valid only inside `open_scratch_data`."""

    def __init__(
        self, scene: Scene, groom: Part, arrays: CurveArrays, body: tuple[Part, Mesh] | None
    ) -> None:
        self._groom, self._body = groom, body and body[0]
        self._copy_material = cache(_copy_material)
        self._patches = select_patches(arrays, groom.matrix)
        self._strands = [select_strands(arrays, each.strand_indices) for each in self._patches.items]
        self._meshes = [self._crop_body(*body, each) for each in self._patches.items] if body else []
        self._window_pixels, sample_count = (
            _CYCLES_SAMPLING if scene.render.engine == "CYCLES" else _EEVEE_SAMPLING
        )
        self._pixel_size = 2 * WINDOW_FRACTION * self._patches.radius / self._window_pixels
        self._cell_pixels = 2 * round(1.2 * self._patches.extent / self._pixel_size)
        self._scene = _create_scene(scene, self._patches.extent, sample_count)

    def measure_luminances(self, variants: Sequence[Variant | None]) -> NDArray[np.float64]:
        """Return the luminance at each patch's center, by variant and patch. None leaves its cells empty."""
        patches, objects = self._patches.items, []
        for variant_index, variant in enumerate(variants):
            if variant is None:
                continue
            for index, patch in enumerate(patches):
                x = (variant_index * len(patches) + index + 0.5) * self._cell_pixels * self._pixel_size
                matrix = Matrix.Translation((x, 0, 0)) @ patch.matrix
                objects.append(self._add_object(self._groom, self._thin_strands(index, variant), matrix))
                if self._body:
                    objects.append(self._add_object(self._body, self._meshes[index], matrix))
        pixels = self._render_row(len(variants) * len(patches) * self._cell_pixels)
        bpy.data.batch_remove(objects)
        cells = pixels.reshape(self._window_pixels, len(variants), len(patches), self._cell_pixels, 4)
        windows = np.array([self._get_window(each) for each in patches])
        sums = np.einsum("yvpxc,pyx->vpc", cells.astype(np.float64), windows)
        return sums[..., :3] @ _LUMINANCE_WEIGHTS / np.maximum(sums[..., 3], 1e-6)

    def _get_window(self, patch: Patch) -> NDArray[np.bool_]:
        """Return the pixels of a cell that show the center of `patch`, which its tilt foreshortens."""
        y, x = np.mgrid[: self._window_pixels, : self._cell_pixels] + 0.5
        y, x, half_width = y - self._window_pixels / 2, x - self._cell_pixels / 2, self._window_pixels / 2
        depth = (x * patch.normal.x + y * patch.normal.y) / patch.normal.z
        return np.sqrt(x**2 + y**2 + depth**2) < 1.1 * half_width

    def _thin_strands(self, index: int, variant: Variant) -> ID:
        """Thin a patch and widen it, as the Finish modifier does. Equal fractions select equal strands."""
        count = len(self._strands[index].point_counts)
        order = np.random.default_rng(index).permutation(count)
        kept = np.sort(order[: max(round(count * variant.keep_fraction), 1)])
        arrays = select_strands(self._strands[index], kept)
        curves, stored = create_curves(".Sightline", arrays), arrays.attributes.get("radius")
        radii = stored.values if stored else np.full(len(curves.points), _DEFAULT_RADIUS)
        widened = radii.astype(np.float32) * np.float32(count / len(kept))
        write_attribute(curves, "resolution", "INT", "CURVE", np.ones(len(kept), np.int32))
        write_attribute(curves, "radius", "FLOAT", "POINT", widened)
        write_attribute(
            curves, _DIMMING, "FLOAT", "CURVE", np.full(len(kept), 1 - variant.factor, np.float32)
        )
        for material in self._groom.materials:
            curves.materials.append(self._copy_material(material))
        return curves

    def _crop_body(self, body: Part, mesh: Mesh, patch: Patch) -> Mesh:
        """Return the part of `mesh` inside the cube around the patch's roots."""
        cropped, edit_mesh = require_type(mesh.copy(), Mesh), bmesh.new()
        edit_mesh.from_mesh(mesh)
        to_local, to_normal = body.matrix.inverted_safe(), body.matrix.to_3x3().transposed()
        for axis in (patch.matrix[index].xyz * sign for index in range(3) for sign in (1, -1)):
            bmesh.ops.bisect_plane(
                edit_mesh,
                geom=[*edit_mesh.verts, *edit_mesh.edges, *edit_mesh.faces],
                plane_co=(to_local @ (patch.center + axis * self._patches.radius)).to_tuple(),
                plane_no=(to_normal @ axis).normalized().to_tuple(),
                clear_outer=True,
            )
        edit_mesh.to_mesh(cropped)
        edit_mesh.free()
        for index, material in enumerate(body.materials[: len(cropped.materials)]):
            cropped.materials[index] = self._copy_material(material)
        return cropped

    def _add_object(self, part: Part, data: ID, matrix: Matrix) -> Object:
        """The object has those properties of its source that shading can depend on."""
        obj = bpy.data.objects.new(".Sightline", data)
        obj.matrix_world = matrix @ part.matrix
        for name in ("color", "pass_index", *(f"visible_{each}" for each in _RAY_TYPES)):
            setattr(obj, name, getattr(part.source, name))
        for key, value in part.source.items():
            if not key.startswith("sightline"):
                obj[key] = value
        require_value(self._scene.collection).objects.link(obj)
        return obj

    def _render_row(self, width: int) -> NDArray[np.floating]:
        camera, render = require_value(self._scene.camera), self._scene.render
        render.resolution_x, render.resolution_y = width, self._window_pixels
        write_path(camera, "data.ortho_scale", width * self._pixel_size)
        camera.location.x = width * self._pixel_size / 2
        with tempfile.TemporaryDirectory() as directory, open_private_render(self._scene) as result:
            result.save_render(str(path := Path(directory, "patches.exr")), scene=self._scene)
            return np.nan_to_num(read_image(path))


@contextmanager
def open_scratch_data() -> Iterator[None]:
    """Delete, on exit, the data-blocks that the block creates."""
    names = ("scenes", "objects", "hair_curves", "meshes", "materials", "node_groups")
    collections = [getattr(bpy.data, name) for name in (*names, "worlds", "cameras", "lights")]
    existing = [set(each) for each in collections]
    try:
        with suspend_inverses():
            yield
    finally:
        pairs = zip(collections, existing, strict=True)
        bpy.data.batch_remove([block for blocks, old in pairs for block in blocks if block not in old])


def _copy_material(material: Material | None) -> Material | None:
    """Return a copy whose chain has only the brightness stage, because other effects can hide the patches."""
    if material is None or not outputs.has_output(material):
        return material
    copy = require_type(material.copy().make_local(clear_liboverride=True), Material)
    outputs.remove_chain(copy)
    delete_all_records(copy)
    chain.store_stage(copy, BRIGHTNESS, False)
    outputs.sync_chain(copy)
    return copy


def _create_scene(source: Scene, extent: float, sample_count: int) -> Scene:
    """The camera looks down the Z axis. The sun is in the YZ plane, so no patch shadows the next one."""
    scene, engine = bpy.data.scenes.new(".Sightline Brightness"), source.render.engine
    create_record(scene, HelperRecord)
    settings = {path: source.path_resolve(path) for path in ("render.engine", *MODE_SETTINGS[engine])}
    settings |= {"render.film_transparent": True, "render.image_settings.file_format": "OPEN_EXR"}
    settings |= {"render.image_settings.color_mode": "RGBA", "eevee.taa_render_samples": sample_count}
    if engine == "CYCLES":
        settings |= {"cycles.samples": sample_count, "cycles.use_denoising": False}
        settings |= {"cycles.use_adaptive_sampling": False}
    for path, value in settings.items():
        write_path(scene, path, value)
    scene.world = world = bpy.data.worlds.new(".Sightline")
    background = graph.get_node_by_type(world.node_tree, ShaderNodeBackground)
    set_inputs(background, {"Color": (1, 1, 1, 1), "Strength": _SKY_STRENGTH})
    sun = bpy.data.objects.new(".Sightline", bpy.data.lights.new(".Sightline", "SUN"))
    write_path(sun, "data.energy", _SUN_STRENGTH)
    sun.rotation_euler.x = radians(_SUN_DEGREES)
    lens = bpy.data.cameras.new(".Sightline")
    lens.type, lens.clip_start, lens.clip_end = "ORTHO", extent / 100, 6 * extent
    scene.camera = camera = bpy.data.objects.new(".Sightline", lens)
    camera.location.z = 3 * extent
    for obj in (sun, camera):
        require_value(scene.collection).objects.link(obj)
    return scene

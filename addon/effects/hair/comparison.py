"""Compare: renders a saved copy of the file culled and unculled, each in a new Blender process."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object, Scene
from numpy.typing import NDArray

from ...core.baking.tasks import Task
from ...core.errors import SightlineError
from ...core.numeric import image_metrics
from ...core.numeric.image_metrics import TILE_SIZE, Pixels
from ...core.render.process import RenderResult, render_file
from ...core.scene.render_state import get_background_scenes
from ...core.scene.rna.nodes import get_node_group
from . import kinds, stack
from .records import is_culled


@dataclass(frozen=True)
class Comparison:
    unculled_seconds: float
    culled_seconds: float
    bald_seconds: float
    unculled_peak_bytes: int
    culled_peak_bytes: int
    bad_tiles: float  # A fraction, from 0 to 1.
    bald_bad_tiles: float
    sheet: Pixels  # For display: unculled, culled, and their difference with the bad tiles outlined.

    @property
    def is_same_picture(self) -> bool:
        return image_metrics.is_same_picture(self.bad_tiles, self.bald_bad_tiles)

    def format_lines(self) -> list[str]:
        speedup = self.unculled_seconds / self.culled_seconds
        unculled_mb, culled_mb = self.unculled_peak_bytes / 2**20, self.culled_peak_bytes / 2**20
        verdict = "the same" if self.is_same_picture else "a different"
        return [
            f"Time: {self.unculled_seconds:.1f} s to {self.culled_seconds:.1f} s, {speedup:.2f}x",
            f"Peak memory: {unculled_mb:.0f} MB to {culled_mb:.0f} MB, {unculled_mb / culled_mb:.2f}x",
            f"Bad tiles: {self.bad_tiles:.2%}, {verdict} picture",
            f"With no fur: {self.bald_seconds:.1f} s, {self.bald_bad_tiles:.1%} bad tiles",
        ]


def iter_render_steps(scene: Scene, changes: Mapping[str, object]) -> Task[Comparison]:
    """`changes` maps data paths from the scene to their values in every render."""
    if not _get_groom_paths(scene):
        raise SightlineError(f'Scene "{scene.name}" has no culled hair to compare')
    if scene.camera is None:
        raise SightlineError(f'Scene "{scene.name}" has no camera')
    results: list[RenderResult] = []
    with tempfile.TemporaryDirectory() as directory:
        copy_path = Path(directory, "compare.blend")
        bpy.ops.wm.save_as_mainfile(filepath=str(copy_path), copy=True, compress=False)
        variants = _plan_variants(scene)  # After the save, which can sync the stacks.
        for index, (variant, removed_modifiers) in enumerate(variants):
            yield index / len(variants)
            values = {**changes, **variant, "cycles.seed": index + 1}
            results.append(
                render_file(copy_path, values, removed_modifiers=removed_modifiers, scene=scene.name)
            )
    first, second, culled, bald = results
    bad_tiles = image_metrics.find_bad_tiles(culled.pixels, first.pixels, second.pixels)
    return Comparison(
        unculled_seconds=(first.seconds + second.seconds) / 2,
        culled_seconds=culled.seconds,
        bald_seconds=bald.seconds,
        unculled_peak_bytes=first.peak_bytes,
        culled_peak_bytes=culled.peak_bytes,
        bad_tiles=float(bad_tiles.mean()),
        bald_bad_tiles=float(image_metrics.find_bad_tiles(bald.pixels, first.pixels, second.pixels).mean()),
        sheet=_compose_sheet((first.pixels + second.pixels)[..., :3] / 2, culled.pixels[..., :3], bad_tiles),
    )


def _get_groom_paths(scene: Scene) -> dict[Object, str]:
    """Map each groom of `scene` and of its Background Scenes to one data path from `scene`."""
    return {
        groom: "background_set." * depth + f'objects["{bpy.utils.escape_identifier(groom.name)}"]'
        for depth, each in enumerate((scene, *get_background_scenes(scene)))
        for groom in filter(is_culled, each.objects)
    }


def _plan_variants(scene: Scene) -> list[tuple[Mapping[str, object], list[str]]]:
    """Return the changes and the removed modifiers for two unculled renders, a culled one and a bald one."""
    managed_paths, unwrapped, hidden = [], {}, {}
    for groom, groom_path in _get_groom_paths(scene).items():
        hidden |= {f"{groom_path}.hide_render": True, f"{groom_path}.hide_viewport": True}
        for modifier in groom.modifiers:
            path = f"{groom_path}.{modifier.path_from_id()}"
            if stack.get_source_name(modifier) in stack.MANAGED_GROUPS:
                managed_paths.append(path)
            elif (tree := get_node_group(modifier)) and tree != (stock := kinds.get_stock_group(modifier)):
                node = next(each for each in tree.nodes if get_node_group(each) == stock)
                unwrapped[f"{path}.node_group"] = {
                    "from": f"{path}.node_group.{node.path_from_id()}.node_tree"
                }
    return [(unwrapped, managed_paths), (unwrapped, managed_paths), ({}, []), (hidden, [])]


def _compose_sheet(reference: Pixels, culled: Pixels, bad_tiles: NDArray[np.bool_]) -> Pixels:
    difference = np.abs(culled - reference)
    outlines = np.kron(bad_tiles, np.pad(np.zeros((TILE_SIZE - 2,) * 2), 1, constant_values=1)) > 0
    difference[: outlines.shape[0], : outlines.shape[1]][outlines] = (1.0, 0.0, 0.0)
    return np.clip(np.hstack([reference, culled, difference]), 0, 1) ** (1 / 2.2)

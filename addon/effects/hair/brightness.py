"""Measures the factors that give a thinned and widened groom the brightness of the full one."""

from collections.abc import Collection
from math import log

import bpy
import numpy as np
from bpy.types import Material, Mesh, Object, Scene
from numpy.typing import NDArray

from ...core.nodes.sockets import find_block_input
from ...core.scene.rna.curves import get_curves
from ...core.scene.rna.values import require_type
from . import evaluation, stack
from .brightness_scene import Part, PatchScene, Variant, open_scratch_data
from .brightness_table import Correction
from .curve_arrays import read_curves

KEEP_FRACTIONS = (1 / 4, 1 / 16, 1 / 64)  # The nodes interpolate between these.
MIN_STRAND_COUNT = 5000  # With fewer, thinning saves nothing and a measurement is mostly noise.
_MIN_FACTOR, _MAX_FACTOR = 0.35, 1.4
_LUMINANCE_OFFSET = 1e-4  # So that black fur has no error.
# The luminance is about a power of the factor. The exponent is 1 for one bounce, and over 2 for light hair.
_TYPICAL_EXPONENT, _MIN_EXPONENT = 1.3, 0.2
_MIN_STEP = 0.03  # The smallest change of the factor from which the exponent is estimated.
# One factor cannot suit every view. This limits the RMS of the patches' remaining errors, as logarithms.
_MAX_RESIDUAL = 0.08


def measure_correction(groom: Object, scene: Scene, skipped_attributes: Collection[str]) -> Correction | None:
    """Return None for a groom that is too small to measure, or that has strands with no material."""
    with open_scratch_data():
        if (patches := _create_patch_scene(groom, scene, skipped_attributes)) is None:
            return None
        plain = _measure_logarithms(patches, [Variant(each, 1.0) for each in (1.0, *KEEP_FRACTIONS)])
        errors = plain[1:] - plain[0]  # By keep fraction and patch.
        # An error shows less in a dark patch, though not in proportion to its luminance.
        weights = np.exp(plain[0] / 2) / np.exp(plain[0] / 2).sum()
        mean_errors = errors @ weights
        steps = -np.copysign(np.maximum(np.abs(mean_errors) / _TYPICAL_EXPONENT, _MIN_STEP), mean_errors)
        steps = steps.clip(log(_MIN_FACTOR), log(_MAX_FACTOR))
        # The full groom is omitted, but the cells keep their pixels, so both renders have equal noise.
        scaled = _measure_logarithms(patches, [None, *map(Variant, KEEP_FRACTIONS, np.exp(steps))])
    exponents = (scaled[1:] - plain[1:]) / steps[:, None]
    factors = np.exp(-mean_errors / (exponents @ weights).clip(_MIN_EXPONENT)).clip(_MIN_FACTOR, _MAX_FACTOR)
    residuals = np.sqrt((errors + exponents * np.log(factors)[:, None]) ** 2 @ weights)
    return Correction(_find_min_fraction(residuals), tuple(factors.tolist()))


def _measure_logarithms(patches: PatchScene, variants: list[Variant | None]) -> NDArray[np.float64]:
    return np.log(patches.measure_luminances(variants).clip(0.0) + _LUMINANCE_OFFSET)


def _find_min_fraction(residuals: NDArray[np.float64]) -> float:
    """Return the keep fraction at which the error that the factors leave reaches `_MAX_RESIDUAL`."""
    increasing = np.maximum.accumulate([0.0, *residuals])
    return float(np.exp(np.interp(_MAX_RESIDUAL, increasing, np.log([1.0, *KEEP_FRACTIONS]))))


def _create_patch_scene(
    groom: Object, scene: Scene, skipped_attributes: Collection[str]
) -> PatchScene | None:
    body = find_block_input(stack.get_cull(groom), "Body", Object)
    bodies = [body] if body and body.type == "MESH" else []
    modifiers = [
        each for each in groom.modifiers if stack.get_source_name(each) not in (stack.CULL, stack.FINISH)
    ]
    with evaluation.open_evaluation(scene) as current:
        copy = current.add_groom(groom, modifiers)
        depsgraph = current.open_depsgraph(bodies).depsgraph
        evaluated = copy.evaluated_get(depsgraph)
        if len(get_curves(evaluated).curves) < MIN_STRAND_COUNT:
            return None
        arrays, part = read_curves(get_curves(evaluated), skipped_attributes), _read_part(groom, evaluated)
        body_parts = [
            (_read_part(each, each.evaluated_get(depsgraph)), _copy_mesh(each.evaluated_get(depsgraph)))
            for each in bodies
        ]
    if not part.materials or None in part.materials or part.matrix.determinant() == 0:
        return None
    return PatchScene(scene, part, arrays, next(iter(body_parts), None))


def _read_part(source: Object, evaluated: Object) -> Part:
    materials = (slot.material for slot in evaluated.material_slots)
    originals = [material and require_type(material.original, Material) for material in materials]
    return Part(source, evaluated.matrix_world.copy(), originals)


def _copy_mesh(evaluated: Object) -> Mesh:
    return bpy.data.meshes.new_from_object(evaluated)

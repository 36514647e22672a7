"""Tests whether the result of a groom's first modifiers depends on the pose or on the frame."""

import numpy as np
from bpy.types import Depsgraph, Modifier, NodesModifier, Object, Scene
from mathutils import Euler, Matrix

from ...core.nodes.modifiers import get_modifier_inputs
from ...core.nodes.sockets import get_input, get_input_address
from ...core.scene.rna.curves import get_curves
from ...core.scene.rna.writes import restore_attributes
from . import cache_plan, evaluation, kinds, stack
from .curve_arrays import CurveArrays, read_curves
from .evaluation import Evaluation
from .identity import DEFORMING_TYPES

_DENSITY_FRACTION = 0.03
_MIN_SAMPLE_COUNT = 5000
_MAX_DIFFERENT_FRACTION = 1e-3
_OFFSET = Matrix.LocRotScale((0.3, 0.2, 0.1), Euler((0.5, 0.3, 0.7)), (1.2, 1.2, 1.2))
_TOPOLOGY_TYPES = {"SUBSURF", "MULTIRES", "MIRROR", "TRIANGULATE", "SOLIDIFY", "PARTICLE_SYSTEM"}


def find_stable_count(groom: Object, modifiers: list[Modifier], scene: Scene) -> tuple[int, bool]:
    """Return how many of `modifiers` give the same result on every frame, and whether in every pose too."""
    surface = get_curves(groom).surface
    is_still = not (cache_plan.can_move(groom) or (surface and cache_plan.can_change(surface)))
    for count in range(len(modifiers), 0, -1):
        is_pose_independent, is_constant = _compare_results(groom, modifiers[:count], scene)
        if is_constant and (is_pose_independent or is_still):
            return count, is_pose_independent and count == len(modifiers)
    return 0, False


def _compare_results(groom: Object, modifiers: list[Modifier], scene: Scene) -> tuple[bool, bool]:
    """Return whether another pose leaves the result unchanged, and whether other frames do."""
    surface = get_curves(groom).surface
    with evaluation.open_evaluation(scene) as current:
        plain, posed = (_add_sparse_copy(groom, modifiers, current) for _ in range(2))
        _change_pose(posed, groom, current)
        render = current.open_depsgraph()
        expected = _read_strands(plain, render.depsgraph)
        is_pose_independent = _has_same_strands(expected, _read_strands(posed, render.depsgraph))
        # Other modifiers of the surface can animate its attributes or its faces.
        types = {each.type for each in surface.modifiers} if surface else set()
        frames = evaluation.get_sample_frames(scene) if types - DEFORMING_TYPES - _TOPOLOGY_TYPES else ()
        others = (_read_strands(plain, render.set_frame(frame)) for frame in frames)
        return is_pose_independent, all(_has_same_strands(expected, each) for each in others)


def _add_sparse_copy(groom: Object, modifiers: list[Modifier], current: Evaluation) -> Object:
    """A part of the generated strands shows any dependency."""
    copy = current.add_groom(groom, modifiers)
    fraction = max(_DENSITY_FRACTION, _MIN_SAMPLE_COUNT / max(cache_plan.estimate_strand_count(groom), 1.0))
    for modifier in stack.get_user_modifiers(copy) if fraction < 1 else ():
        if isinstance(modifier, NodesModifier) and kinds.has_constant_inputs(
            modifier, "Density", "Viewport Amount"
        ):
            setattr(*get_input_address(modifier, "Density"), fraction * get_input(modifier, "Density"))
    return copy


def _change_pose(copy: Object, groom: Object, current: Evaluation) -> None:
    """Move `copy` together with a twisted copy of its surface."""
    _detach_object(copy, _OFFSET @ groom.matrix_world, current)
    if (surface := get_curves(groom).surface) is None:
        return
    copy.data = curves = current.copy_block(get_curves(groom))
    curves.surface = twisted = current.copy_block(surface)
    _detach_object(twisted, _OFFSET @ surface.matrix_world, current)
    for method in ("TWIST", "TAPER"):  # A twist alone would leave a round surface in place.
        restore_attributes(twisted.modifiers.new(method, "SIMPLE_DEFORM"), {"deform_method": method})
    for modifier in (each for each in copy.modifiers if isinstance(each, NodesModifier)):
        for settings in get_modifier_inputs(modifier).values():
            if getattr(settings, "value", None) == surface:
                settings.value = twisted


def _detach_object(obj: Object, matrix: Matrix, current: Evaluation) -> None:
    """Put the temporary `obj` at `matrix`. A parent inverse keeps any shear, unlike a transform."""
    obj.constraints.clear()
    obj.parent, obj.parent_type = current.add_empty(), "OBJECT"
    obj.matrix_parent_inverse = matrix @ obj.matrix_basis.inverted_safe()


def _read_strands(copy: Object, depsgraph: Depsgraph) -> CurveArrays:
    return read_curves(get_curves(copy.evaluated_get(depsgraph)))


def _has_same_strands(first: CurveArrays, second: CurveArrays) -> bool:
    """Rounding can give a few strands another guide or clump."""
    if not np.array_equal(first.point_counts, second.point_counts):
        return False
    for name, attribute in first.attributes.items():
        if name not in second.attributes:
            return False
        values, others = (np.asarray(each.attributes[name].values, np.float64) for each in (first, second))
        tolerance = 1e-4 * float(np.nanmax(np.abs(values), initial=0.0))
        if (np.abs(values - others) > tolerance).sum() > _MAX_DIFFERENT_FRACTION * attribute.values.size:
            return False
    return True

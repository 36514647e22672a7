"""Depth coloring: the materials of the crossing objects read their walls from uniforms."""

from collections.abc import Iterable, Mapping

import bpy
from bpy.types import Driver, NodeTree, Object, Scene

from ...core.findings import REFRESH, Finding
from ...core.materials import chain, usage
from ...core.materials.stages import DEPTH
from ...core.nodes import graph, library
from ...core.nodes.sockets import set_inputs
from ...core.nodes.uniforms import Element, UniformArray, mark_generated
from ...core.scene.blocks import get_collection_members
from ...core.scene.drivers import DriverExpression, DriverVariable, create_copy_expression
from ...core.scene.render_state import get_editable_scenes
from ...core.scene.rna.nodes import get_animated_paths, get_node_group
from ...core.scene.rna.values import require_value
from ...core.scene.rna.writes import delete_custom_property, set_custom_property
from ...core.storage.records import filter_by_role, is_local
from . import geometry, ink_group, settings, shell, visibility, walls
from .records import WallRecord

MASK_KEY = "sightline_walls"  # A custom property of a crossing object: one bit for each wall's index.
_UNIFORMS = UniformArray(
    "sightline_wall",
    ("Center", "U", "V", "Contact", "Behind"),
    "Sightline Depth Slot",
    visibility.DEPTH_READERS_NAME,
)


def has_derived_data() -> bool:
    """Return whether the file has uniforms or patched materials."""
    return (
        any(map(_UNIFORMS.count_elements, get_editable_scenes()))
        or library.find_group(DEPTH.group_name) is not None
    )


def get_listings(members: set[Object]) -> dict[Object, list[Object]]:
    """Return the listed objects of each wall among `members`, the result of `get_collection_members`."""
    all_walls = filter_by_role(bpy.data.objects, WallRecord)
    return {wall: walls.get_listed_objects(wall, members) for wall in all_walls if wall in members}


def refresh_depth_coloring(listings: Mapping[Object, list[Object]] | None = None) -> None:
    """Derive the uniforms, the objects' masks and the materials' stage from all walls in the file."""
    listings = get_listings(get_collection_members()) if listings is None else listings
    walls_by_scene = {scene: walls.get_walls(scene) for scene in get_editable_scenes()}
    indices: dict[Object, int] = {}
    masks: dict[Object, int] = {}
    curved = {wall: ink_group.find_ink_group(wall) for wall in listings if shell.is_curved(wall)}
    for wall, listed in listings.items():
        scene_walls = (other for each in walls_by_scene.values() if wall in each for other in each)
        # All scenes share the readers, and that of a curved wall reads its bake.
        others = listings if wall in curved else [*scene_walls, *curved]
        used_indices = {indices[other] for other in others if other in indices}
        indices[wall] = min(set(range(len(used_indices) + 1)) - used_indices)
        for obj in walls.get_crossing_objects(wall, listed):
            masks[obj] = masks.get(obj, 0) | 1 << indices[wall]
    for obj in bpy.data.objects:
        if obj.get(MASK_KEY) != (mask := masks.get(obj)) and is_local(obj):
            if mask is None:
                delete_custom_property(obj, MASK_KEY)
            else:
                set_custom_property(obj, MASK_KEY, float(mask))
            obj.update_tag()
    scenes = [scene for scene, scene_walls in walls_by_scene.items() if scene_walls]
    chain.apply_stage(DEPTH, usage.prepare_materials(masks, scenes), opens_shadows=True)
    _build_readers(indices.values(), {indices[wall]: group for wall, group in curved.items() if group})
    for scene, scene_walls in walls_by_scene.items():
        rendered = visibility.filter_rendered(scene_walls, scene)
        elements = {
            indices[wall]: _create_element(wall, _create_switch(wall, indices[wall], wall in rendered))
            for wall in scene_walls
        }
        _UNIFORMS.write_uniforms(scene, elements)


def _build_readers(indices: Iterable[int], groups: Mapping[int, NodeTree]) -> None:
    """`groups` has the ink group of each curved wall, by its index."""
    groups = {index: group for index, group in groups.items() if ink_group.is_curved_group(group)}
    inputs = ((index, reader.inputs.get("Distance")) for index, reader in _UNIFORMS.get_readers().items())
    sources = ((index, socket and graph.get_source_socket(socket)) for index, socket in inputs)
    current = {index: get_node_group(require_value(source.node)) for index, source in sources if source}
    for index, reader in _UNIFORMS.build_readers(indices, force=current != groups).items():
        if index in groups:
            node = mark_generated(
                graph.add_group_node(graph.get_tree(reader), groups[index], (reader.location.x - 240, 500))
            )
            set_inputs(reader, {"Is Curved": 1.0})
            for name in ("Distance", "Has Distance"):
                graph.link_sockets(node.outputs[name], reader.inputs[name])


def has_current_uniforms(scene: Scene) -> bool:
    return _read_indices(scene, walls.get_walls(scene)) is not None


def get_findings(scene: Scene, scene_walls: list[Object]) -> list[Finding]:
    indices = _read_indices(scene, scene_walls)
    findings = [Finding("The walls have changed since the last refresh", REFRESH)] if indices is None else []
    if not scene_walls:
        return findings
    listings = get_listings(get_collection_members())
    crossing = {wall: walls.get_crossing_objects(wall, listed) for wall, listed in listings.items()}
    reasons: dict[Object, str | None] = {}
    colored = [
        wall
        for wall in visibility.get_shown_walls(scene)
        if walls.can_be_switched_on(wall, settings.DEPTH_COLORING)
    ]
    drawn = {wall: visibility.get_drawn_objects(wall, scene) for wall in colored}
    for wall in colored:
        bit = 1 << indices[wall] if indices else 0
        for obj in (obj for obj in drawn[wall] if obj.material_slots):
            if is_local(obj) and _get_mask(obj) & bit != bit:
                reasons[obj] = None
            elif obj.override_library and MASK_KEY not in obj:
                reasons[obj] = "it is a library override. Make it local, or turn off Depth Coloring"
    unpatched = usage.find_unpatched_objects({obj for wall in colored for obj in drawn[wall]}, DEPTH, scene)
    findings += usage.create_findings(unpatched | reasons, "has no depth coloring")
    # A duplicate of a crossing object inherits its mask.
    masked = {obj for obj in scene.objects if MASK_KEY in obj and is_local(obj)}.difference(
        *crossing.values()
    )
    stale = dict.fromkeys(sorted(masked, key=lambda obj: obj.name))
    return findings + usage.create_findings(stale, "has depth coloring")


def _get_mask(obj: Object) -> int:
    mask = obj.get(MASK_KEY)
    return int(mask) if isinstance(mask, float) and mask.is_integer() else 0


def _read_indices(scene: Scene, scene_walls: list[Object]) -> dict[Object, int] | None:
    """Return each wall's index in the scene's uniforms, or None if they do not match `scene_walls`."""
    if _UNIFORMS.count_elements(scene) != len(scene_walls):
        return None
    indices: dict[Object, int] = {}
    rendered = visibility.filter_rendered(scene_walls, scene)
    # Walls that other scenes share can leave gaps in the indices.
    for index in range(2 * max(len(scene_walls), walls.MAX_WALL_COUNT)):
        center = _find_driver(scene, index, "Center")
        wall = center.variables[0].targets[0].id if center and center.variables else None
        if isinstance(wall, Object) and wall in scene_walls:
            indices[wall] = index
            texts = {(field, 0): text for field, text in _get_rectangle_expressions(wall).items()}
            texts["Center", 3] = _create_switch(wall, index, wall in rendered).text
            for (field, component), text in texts.items():
                driver = _find_driver(scene, index, field, component)
                if driver is None or driver.expression != text:
                    return None
    return indices if len(indices) == len(scene_walls) else None


def _find_driver(scene: Scene, index: int, field: str, component: int = 0) -> Driver | None:
    animation = scene.animation_data
    curve = animation and animation.drivers.find(f'["{_UNIFORMS.get_key(index, field)}"]', index=component)
    return curve and curve.driver


def _get_rectangle_expressions(wall: Object) -> dict[str, str]:
    """Return the center and the half axes in world space, from the wall's axes and its location `c`."""
    rectangle = geometry.compute_rectangle(wall)
    x, y, width, height, z = rectangle[:5]
    if not (z or any(rectangle.rotation[:])):
        # Saved files have these texts, which `_read_indices` compares.
        return {
            "Center": f"c + u * {x + width / 2} + v * {y + height / 2}",
            "U": f"u * {width / 2}",
            "V": f"v * {height / 2}",
        }
    columns = rectangle.to_local.transposed()
    center, half_u, half_v = (
        " + ".join(f"{name} * {value:z.5f}" for name, value in zip("uvw", vector[:3], strict=True))
        for vector in (columns[3] + (columns[0] + columns[1]) / 2, columns[0] / 2, columns[1] / 2)
    )
    return {"Center": f"c + {center}", "U": half_u, "V": half_v}


def _create_switch(wall: Object, index: int, is_rendered: bool) -> DriverExpression:
    """Return the wall's bit on the frames on which a render shows the wall or its projection, or else 0."""
    text = f"on * coloring * {1 << index}"
    variables = {
        "on": DriverVariable(wall, settings.ENABLED.path),
        "coloring": DriverVariable(wall, settings.DEPTH_COLORING.path),
    }
    if (is_rendered and "hide_render" not in get_animated_paths(wall)) or visibility.is_projected(wall):
        return DriverExpression(text, variables)
    if not is_rendered:
        return DriverExpression("0", {})
    return DriverExpression(
        f"{text} * (1 - hidden)", variables | {"hidden": DriverVariable(wall, "hide_render")}
    )


def _create_element(wall: Object, switch: DriverExpression) -> Element:
    columns = {"u": 0, "v": 1, "w": 2, "c": 3}
    rows = [
        {name: DriverVariable(wall, f"matrix_world[{column}][{row}]") for name, column in columns.items()}
        for row in range(3)
    ]
    center, u, v = (
        [DriverExpression(text, row) for row in rows] for text in _get_rectangle_expressions(wall).values()
    )
    band_color, tint_color = (
        [create_copy_expression(wall, f"{setting.path}[{channel}]") for channel in range(3)]
        for setting in (settings.BAND_COLOR, settings.TINT_COLOR)
    )
    behind = {"behind": DriverVariable(wall, settings.BEHIND.path)}
    return {
        "Center": [*center, switch],
        "U": [*u, create_copy_expression(wall, settings.BAND_WIDTH.path)],
        "V": [*v, DriverExpression("(behind == 2) * 0.8 + (behind == 3)", behind)],
        "Contact": [*band_color, create_copy_expression(wall, settings.BAND_GLOW.path)],
        "Behind": [*tint_color, DriverExpression("(behind > 0) * 0.75", behind)],
    }

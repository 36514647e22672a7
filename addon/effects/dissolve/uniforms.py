"""The scene properties from which the shader reads each hole."""

from collections.abc import Sequence
from string import ascii_letters

from bpy.types import Object, Scene

from ...core.nodes import graph, library
from ...core.nodes.uniforms import Element, UniformArray, add_field_reader, mark_generated
from ...core.scene.camera_visibility import filter_camera_visible
from ...core.scene.drivers import (
    DriverExpression,
    DriverVariable,
    create_column_expressions,
    create_copy_expression,
    has_driver,
)
from ...core.scene.frames import get_time_stretch
from ...core.scene.objects import SURFACE_TYPES
from ...core.scene.render_state import get_editable_scenes
from ...core.scene.rna.nodes import get_animated_paths
from ...core.scene.rna.values import is_equal, read_floats
from ...core.storage.records import find_record
from ...core.storage.settings import AnySetting
from . import baked_holes, opening_storage, settings, targets
from .hole_animation import AutoFactorCurves
from .records import DissolveRecord, find_target, get_listed_holes

_GEOMETRY_TYPES = SURFACE_TYPES | {"VOLUME", "GREASEPENCIL"}
# The names of the variables for a target's parts. A driver's expression holds at most 255 characters.
_PART_NAMES = [letter for letter in ascii_letters if letter not in "xyz"]
_BAKED_FIELDS = ("Slope", "Levels", "Others")
_ARRAY = UniformArray(
    "sightline_dissolve",
    ("Center", "Body", "Color", "State", *_BAKED_FIELDS),
    "Sightline Hole Slot",
    "Sightline Dissolve Targets",
)
_ENTRY_GROUP_NAME = "Sightline Opening Slot"


def build_readers() -> None:
    """Give the shared group a reader for each hole and each table entry that any scene has."""
    entry_counts: dict[int, int] = {}
    for scene in get_editable_scenes():
        storage = opening_storage.find_storage(scene)
        for index, hole in enumerate(get_listed_holes(scene), 1):
            count = (storage and opening_storage.get_entry_count(storage, hole)) or 0
            entry_counts[index] = max(entry_counts.get(index, 0), count)
    if (tree := library.find_group(_ARRAY.array_group)) is None:
        return
    keys = {
        index: [_ARRAY.get_key(index, f"Entry{row}") for row in range(count)]
        for index, count in entry_counts.items()
    }
    current = {node.label for node in graph.find_group_nodes(tree, _ENTRY_GROUP_NAME)}
    readers = _ARRAY.build_readers(
        entry_counts, force=current != {key for each in keys.values() for key in each}
    )
    for index, reader in readers.items():
        socket = reader.inputs["Opening"]
        for row, key in enumerate(keys[index]):
            x, y = reader.location.x, -1900 - 360 * row
            group = library.load_group(_ENTRY_GROUP_NAME)
            entry = mark_generated(graph.add_group_node(tree, group, (x, y), label=key))
            add_field_reader(entry, "Entry", key, (x - 180, y - 160))
            graph.link_sockets(entry.outputs["Opening"], socket)
            socket = entry.inputs["Opening"]


def write_uniforms(scene: Scene, holes: Sequence[Object], *, light_in: bool) -> None:
    """Element 0 holds the time and the aspect ratio, and the holes follow it."""
    _ARRAY.write_uniforms(scene, _create_elements(scene, holes, light_in=light_in) if holes else {})


def update_uniforms(scene: Scene) -> None:
    """Follow a change of a bake, for the holes of the last refresh."""
    if record := find_record(scene, DissolveRecord):
        write_uniforms(scene, get_listed_holes(scene), light_in=record.light_in)


def update_view_uniform(scene: Scene) -> None:
    """Follow the frame rate and the frame's shape. It reads no object unless they have changed."""
    if not _has_channels(scene, _ARRAY.get_key(0, "View"), _create_view_element(scene)["View"]):
        update_uniforms(scene)


def is_current(scene: Scene) -> bool:
    """Compare the uniforms with the listed holes. Auto Fade reports keyframes that are missing."""
    holes, light_in = get_listed_holes(scene), DissolveRecord(scene).light_in
    return any(
        all(
            _has_channels(scene, _ARRAY.get_key(index, field), channels)
            for index, element in _create_elements(
                scene, holes, light_in=light_in, assumes_keyframes=each
            ).items()
            for field, channels in element.items()
        )
        for each in (False, True)
    )


def get_visible_parts(scene: Scene, holes: Sequence[Object]) -> dict[Object, list[Object]]:
    """Return the parts of each hole's target that the camera can see. With none, the hole stays closed."""
    targets_by_hole = {hole: find_target(hole) or hole for hole in holes}
    geometry = {
        target: [obj for obj in parts if obj.type in _GEOMETRY_TYPES or obj.instance_collection] or [target]
        for target, parts in targets.get_parts_by_target(targets_by_hole.values(), scene).items()
    }
    visible = set(filter_camera_visible((obj for parts in geometry.values() for obj in parts), scene))
    return {
        hole: [obj for obj in geometry[target] if obj in visible] for hole, target in targets_by_hole.items()
    }


def _has_channels(scene: Scene, key: str, channels: Sequence[float | DriverExpression]) -> bool:
    return key in scene and all(
        has_driver(scene, f'["{key}"]', channel, index)
        if isinstance(channel, DriverExpression)
        else is_equal(value, channel)
        for index, (channel, value) in enumerate(zip(channels, read_floats(scene[key]), strict=False))
    )


def _create_elements(
    scene: Scene, holes: Sequence[Object], *, light_in: bool, assumes_keyframes: bool = False
) -> dict[int, Element]:
    record, elements = find_record(scene, DissolveRecord), [_create_view_element(scene)]
    is_bypassed = record is not None and record.is_auto_fade_bypassed
    storage = opening_storage.find_storage(scene)
    if storage and holes:
        elements[0] = {**elements[0], "Camera": opening_storage.create_camera_expressions(storage, holes[0])}
    current_holes = (
        [] if record and record.are_openings_bypassed else baked_holes.filter_selective(holes, scene)
    )
    for hole, parts in get_visible_parts(scene, holes).items():
        factor = AutoFactorCurves(hole).get_read_setting(scene)
        is_used = not is_bypassed and (assumes_keyframes or factor.path in get_animated_paths(hole))
        auto_factor = _create_auto_factor(hole, factor, scene) if is_used else None
        baked = _create_baked_fields(hole, storage, is_current=hole in current_holes) if storage else {}
        elements.append({**_create_hole_element(hole, auto_factor, parts, light_in), **baked})
    return dict(enumerate(elements))


def _create_baked_fields(hole: Object, storage: Object, *, is_current: bool) -> Element:
    """A bypass changes one driver. The shader reads the other fields only while that one is 1."""
    if (entry_count := opening_storage.get_entry_count(storage, hole)) is None:
        return {}
    mode = {"mode": DriverVariable(hole, settings.MODE.path)}
    # The bake holds the mode plus 1, and 0 outside its frames.
    baked_mode = opening_storage.create_field_expressions(storage, hole, "State")[0].variables
    is_valid = DriverExpression(
        "value == mode + 1 and only + mode > 0" if is_current else "0",
        {**baked_mode, **mode, "only": DriverVariable(hole, settings.OCCLUDERS_ONLY.path)},
    )
    span = DriverExpression(
        f"(wide if mode == {settings.CUTAWAY_MODE} else 1 / max(sqrt(x * x + y * y + z * z), 1e-9))"
        " / max(radius, 1e-9)",
        {
            **mode,
            **_create_axis_variables(hole),
            "wide": DriverVariable(hole, settings.CUTAWAY_RADIUS.path),
            "radius": DriverVariable(hole, settings.RADIUS.path),
        },
    )
    flags = [
        DriverExpression(f"mode == {each}", mode) for each in (settings.OBJECT_MODE, settings.CUTAWAY_MODE)
    ]
    fields = (*_BAKED_FIELDS, *(f"Entry{row}" for row in range(entry_count)))
    return {
        "State": [is_valid, *flags, span],
        **{field: opening_storage.create_field_expressions(storage, hole, field) for field in fields},
    }


def _create_axis_variables(hole: Object) -> dict[str, DriverVariable]:
    """Return the hole's Z axis in world space, whose length is the target's scale."""
    return {name: DriverVariable(hole, f"matrix_world[2][{row}]") for row, name in enumerate("xyz")}


def _create_auto_factor(hole: Object, factor: AnySetting, scene: Scene) -> DriverExpression:
    """Return Auto Fade's factor. It is 1 outside the baked frames, where an F-curve holds its end values."""
    record, stretch = find_record(scene, DissolveRecord), get_time_stretch(scene)
    first, last = (record and record.auto_fade_frames) or (scene.frame_start, scene.frame_end)
    return DriverExpression(
        f"(factor if auto and {(first - 0.5) * stretch:.9g} < frame < {(last + 0.5) * stretch:.9g} else 1)",
        {
            "auto": DriverVariable(hole, settings.USE_AUTO_FADE.path),
            "factor": DriverVariable(hole, factor.path),
        },
    )


def _create_view_element(scene: Scene) -> Element:
    """The values are constants, because a scene's driver that reads the same scene is a dependency cycle."""
    render = scene.render
    seconds = DriverExpression(f"frame * {render.fps_base / render.fps}", {})
    return {"View": [seconds, render.resolution_x / render.resolution_y, 0.0]}


def _apply_visibility(radius: DriverExpression, parts: list[Object]) -> DriverExpression:
    """Make `radius` 0 on the frames on which none of `parts` renders."""
    if not parts:
        return DriverExpression("0", {})
    if len(parts) > len(_PART_NAMES) or any("hide_render" not in get_animated_paths(obj) for obj in parts):
        return radius
    hidden = {
        name: DriverVariable(obj, "hide_render", 1.0)
        for name, obj in zip(_PART_NAMES, sorted(parts, key=lambda obj: obj.name_full), strict=False)
    }
    return DriverExpression(f"{radius.text} * (1 - {'*'.join(hidden)})", {**radius.variables, **hidden})


def _create_hole_element(
    hole: Object, auto_factor: DriverExpression | None, visible_parts: list[Object], light_in: bool
) -> Element:
    z_axis = _create_axis_variables(hole)

    def create_length_expression(text: str, **variable_settings: AnySetting) -> DriverExpression:
        """A length scales with the target."""
        variables = {name: DriverVariable(hole, setting.path) for name, setting in variable_settings.items()}
        return DriverExpression(f"{text} * sqrt(x * x + y * y + z * z)", variables | z_axis)

    radius = create_length_expression(
        "on * radius * fade", on=settings.ENABLED, radius=settings.RADIUS, fade=settings.FADE
    )
    if auto_factor:
        radius = DriverExpression(
            f"{radius.text} * {auto_factor.text}", {**radius.variables, **auto_factor.variables}
        )
    return {
        "Center": [*create_column_expressions(hole, 3), _apply_visibility(radius, visible_parts)],
        "Body": [
            create_length_expression("height / 2", height=settings.HEIGHT),
            create_length_expression("margin", margin=settings.DEPTH_MARGIN),
            create_length_expression(
                "(width / 2 if guard else -1)", width=settings.WIDTH, guard=settings.FLOOR_GUARD
            ),
            float(light_in),
        ],
        "Color": [
            *(create_copy_expression(hole, f"{settings.EDGE_COLOR.path}[{index}]") for index in range(3)),
            create_copy_expression(hole, settings.USE_EDGE_COLOR.path),
        ],
    }

"""The controls and operators that each panel draws in each of its states."""

import bpy
import pytest
from bl_ext.user_default import sightline
from stub_layout import PANELS, Layout
from support import combined_scene, scenes

DISTANCE_LABELS = {
    "Radius",
    "Height",
    "Width",
    "Depth Margin",
    "Line Width",
    "Spread",
    "Band Width",
    "Thickness",
}
UNITS = dict.fromkeys(DISTANCE_LABELS, "DISTANCE") | {"Fade Time": "TIME_ABSOLUTE", "Drift": "VELOCITY"}


def draw_all_panels():
    layout = Layout()
    for active_object in [None, *bpy.context.view_layer.objects]:
        bpy.context.view_layer.objects.active = active_object
        for panel in PANELS:
            layout.draw(panel)
    return layout


def get_tooltip_and_unit(owner, name, text):
    if name.startswith("["):
        ui_data = owner.id_properties_ui(name[2:-2]).as_dict()
        return ui_data["description"], ui_data["subtype"]
    if isinstance(owner, bpy.types.NodeSocket):
        item = next(
            item for item in owner.node.node_tree.interface.items_tree if item.identifier == owner.identifier
        )
        return item.description, getattr(item, "subtype", None)
    prop = owner.bl_rna.properties[name]
    return prop.description, prop.subtype


def test_every_control_has_a_tooltip_and_its_unit():
    combined_scene.create_base_scene()
    combined_scene.add_effects()
    sightline.dissolve_auto_fade()
    bpy.ops.sightline.check()
    layout = draw_all_panels()
    assert len({text for *_, text in layout.controls}) > 60
    for control in layout.controls:
        tooltip, unit = get_tooltip_and_unit(*control)
        assert tooltip, control
        assert unit == UNITS.get(control[2], unit), control


def test_every_disabled_operator_has_poll_message():
    scenes.select_objects()
    disabled = [name for name in dir(bpy.ops.sightline) if not getattr(bpy.ops.sightline, name).poll()]
    assert len(disabled) > 15
    for name in disabled:
        with pytest.raises(RuntimeError) as error_info:
            getattr(bpy.ops.sightline, name)()
        assert "context is incorrect" not in str(error_info.value), name


@pytest.mark.parametrize("name", ["hair_cull_add", "hair_freeze", "hair_thaw", "portal_window_add"])
def test_large_invalid_selection_is_rejected_on_execute(scene, name):
    for _ in range(150):
        scene.collection.objects.link(bpy.data.objects.new("Empty", None))
    bpy.ops.object.select_all(action="SELECT")
    assert getattr(bpy.ops.sightline, name).poll()
    with pytest.raises(RuntimeError, match="Select"):
        getattr(bpy.ops.sightline, name)()


@pytest.mark.gpu
def test_each_finding_has_fix_button(blend_path):
    combined_scene.create_base_scene()
    combined_scene.add_effects()
    bpy.data.objects.remove(bpy.context.scene.camera)
    scenes.create_primitive("monkey")
    bpy.ops.sightline.check()
    fixes = {finding.fix for finding in sightline.check()}
    assert (
        fixes == {"object.camera_add", "sightline.refresh", "sightline.bake"}
        and fixes <= draw_all_panels().buttons
    )
    with bpy.context.temp_override(
        area=next(area for area in bpy.context.screen.areas if area.type == "VIEW_3D")
    ):
        bpy.ops.object.camera_add(), bpy.ops.sightline.refresh(), bpy.ops.sightline.bake()
    assert sightline.check() == []

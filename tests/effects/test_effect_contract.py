"""What every effect in the registry must do. A new effect adds itself to `support.combined_scene`."""

import inspect
import re
from importlib import import_module

import bpy
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon import registry
from bl_ext.user_default.sightline.addon.core.effect import Effect
from support import combined_scene, scenes
from support.faults import assert_atomic, assert_writes_nothing
from support.snapshots import capture_snapshot, find_differences


def import_addon_module(name):
    return import_module(f"{sightline.__name__}.addon.{name}")


@pytest.fixture(
    params=[pytest.param(name, marks=[pytest.mark.gpu] * (name == "wall")) for name in registry.EFFECTS]
)
def name(request):
    return request.param


@pytest.fixture
def effect(name):
    return import_addon_module(f"effects.{name}.effect").EFFECT


def test_effect_has_a_package_an_api_and_an_interface(name, effect):
    assert isinstance(effect, Effect)
    assert effect in registry.load_effects()
    functions = import_addon_module(f"api.{name}").__all__
    assert all(function.startswith(name) for function in functions if function.islower())
    assert all(getattr(sightline, function) for function in functions)
    classes = import_addon_module(f"ui.{name}").CLASSES
    assert all(each.is_registered for each in classes)
    assert any(issubclass(each, bpy.types.Panel) for each in classes)


def test_absent_effect_does_nothing(scene, effect):
    combined_scene.create_base_scene()
    assert effect.get_findings(scene) == effect.get_bakes(scene) == []
    assert_writes_nothing(
        lambda: (effect.refresh_scene(scene), effect.pack_bakes(scene), effect.remove_all())
    )


@pytest.mark.slow
def test_effect_life_cycle(scene, blend_path, name, effect):
    scene.frame_end = 3
    combined_scene.create_base_scene()
    original = capture_snapshot(reads_groups=False)
    combined_scene.EFFECT_BUILDERS[name]()
    assert find_differences(original, capture_snapshot(reads_groups=False))

    sightline.bake()
    labels = [bake.label for bake in effect.get_bakes(scene)]
    assert len(set(labels)) == len(labels)
    assert_writes_nothing(lambda: (sightline.bake(), sightline.refresh(), effect.refresh_scene(scene)))
    assert assert_writes_nothing(sightline.check) == []

    assert_atomic(sightline.remove_all)
    assert find_differences(original, capture_snapshot(reads_groups=False)) == {}


@pytest.mark.slow
def test_refresh_follows_an_edit_in_one_step(scene, name, effect):
    combined_scene.create_base_scene()
    combined_scene.EFFECT_BUILDERS[name]()
    scenes.create_sun((5, 5, 5), strength=9.0)
    added = scenes.create_primitive("cube", (0, -5, 0), material=scenes.create_material((0, 0, 1)))
    added.parent = bpy.data.objects["Body"] if name == "wall" else None
    assert "sightline.refresh" in {finding.fix for finding in effect.get_findings(scene)}
    assert_atomic(sightline.refresh)
    assert effect.get_findings(scene) == []
    assert_writes_nothing(sightline.refresh)


def test_material_override_is_reported_by_the_effects_that_it_defeats(scene, name, effect):
    combined_scene.create_base_scene()
    combined_scene.EFFECT_BUILDERS[name]()
    layer = scene.view_layers[0]
    layer.material_override = scenes.create_material((1, 1, 1))
    assert ["Material Override" in each.message for each in effect.get_findings(scene)] == [True] * (
        name != "hair"
    )
    layer.use = False
    assert effect.get_findings(scene) == []


def test_every_argument_is_checked_for_its_type(name):
    valid_values = {
        **dict.fromkeys(("Object", "Object | None"), scenes.create_primitive("cube")),
        "Collection": scenes.create_collection("Any"),
        "World | None": None,
        "Iterable[Object]": [],
        "str": "",
    }
    before = capture_snapshot()
    for function in (getattr(sightline, each) for each in import_addon_module(f"api.{name}").__all__):
        parameters = inspect.signature(function).parameters if inspect.isfunction(function) else {}
        required = {
            key: valid_values[re.sub(r"(\w+\.)+", "", inspect.formatannotation(parameter.annotation))]
            for key, parameter in parameters.items()
            if parameter.default is parameter.empty
        }
        for key in parameters:
            with pytest.raises(sightline.SightlineError, match=f"^{key} must be .*, got <object"):
                function(**required | {key: object()})
    assert find_differences(before) == {}

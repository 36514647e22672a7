"""docs/api.md: its examples run, and it covers the public API."""

import ast
import inspect
import re
from importlib import import_module

import bpy
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.registry import EFFECTS
from support import combined_scene
from support.scenes import CHECKOUT

API_PAGE = (CHECKOUT / "docs" / "api.md").read_text()


@pytest.mark.slow
@pytest.mark.gpu
def test_examples_in_the_manual_run(blend_path):
    combined_scene.create_base_scene()
    examples = re.findall(r"```python\n(.*?)```", API_PAGE, re.DOTALL)
    namespace = {}
    for example in examples:
        exec(example, namespace)
    roles = {role for obj in bpy.data.objects for role in obj.get("sightline", ())}
    assert {"hair", "wall", "hole", "portal"} <= roles
    assert sightline.main(["check", str(blend_path)]) == 0


def get_public_members():
    modules = ["api.scene", *(f"api.{name}" for name in EFFECTS), "cli.main"]
    names = (
        name for module in modules for name in import_module(f"{sightline.__name__}.addon.{module}").__all__
    )
    return {name: getattr(sightline, name) for name in names}


def parse_documented_calls():
    """Return each call that a table of the page shows as code, such as `bake(pack=False)`."""
    rows = "\n".join(line for line in API_PAGE.splitlines() if line.startswith("| `"))
    calls = (ast.parse(text, mode="eval").body for text in re.findall(r"`(\w+\([^`]*\))`", rows))
    return {call.func.id: call for call in calls}


def test_api_page_lists_exactly_the_public_functions():
    members = get_public_members()
    assert parse_documented_calls().keys() == {name for name in members if inspect.isfunction(members[name])}
    for name in (name for name in members if inspect.isclass(members[name])):
        assert re.search(rf"`(sightline\.)?{name}`", API_PAGE), name


def test_api_page_shows_every_parameter_with_its_default():
    for name, call in parse_documented_calls().items():
        signature = inspect.signature(getattr(sightline, name))
        assert signature.return_annotation is not signature.empty, name
        # The page describes `scene=` once for all functions.
        parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "scene"]
        defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        assert len(call.args) == len(parameters) - len(defaults), name
        assert {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords} == defaults, name

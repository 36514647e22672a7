"""The dependency rules of docs/architecture.md, for every module at every depth."""

import ast
import graphlib
import re

import pytest
from bl_ext.user_default.sightline.addon.registry import EFFECTS
from support.scenes import CHECKOUT

# A module imports from its own top-level package and from lower layers.
LAYERS = {
    "registration": 7,
    "handlers": 6,
    "ui": 5,
    "cli": 5,
    "demo": 4,
    "api": 3,
    "registry": 2,
    "effects": 1,
    "core": 0,
}
NUMERIC_MODULES = (
    r"core\.numeric\..*|effects\.(wall\.(intersection|ink|samples|layers|mesh\..*)"
    r"|dissolve\.fade_curve|portal\.outline)"
)
BOUNDARY_MODULES = r"core\.scene\.rna\..*|core\.render\.image_io|effects\.wall\.gpu_.*"
PATHS = {
    ".".join(path.relative_to(CHECKOUT / "addon").with_suffix("").parts): path
    for path in sorted((CHECKOUT / "addon").rglob("*.py"))
}
TREES = {name: ast.parse(path.read_text()) for name, path in PATHS.items()}


def get_internal_imports(name, tree):
    """Return the modules that `tree` imports anywhere, inside functions too."""
    imported = set()
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level):
        base = [*name.split(".")[: -node.level], *filter(None, [node.module])]
        for alias in node.names:
            candidates = (
                base + suffix for suffix in ([alias.name], [alias.name, "__init__"], [], ["__init__"])
            )
            imported.add(next(module for module in map(".".join, candidates) if module in TREES))
    return imported


def get_external_imports(tree):
    nodes = list(ast.walk(tree))
    names = {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    names |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return {name.partition(".")[0] for name in names}


IMPORTS = {name: get_internal_imports(name, tree) for name, tree in TREES.items()}


def is_allowed(importer, imported):
    source, target = importer.split("."), imported.split(".")
    if source[0] == target[0] == "effects":
        return source[1] == target[1]
    return source[0] == target[0] or LAYERS[target[0]] < LAYERS[source[0]]


@pytest.mark.parametrize(
    ("source", "name", "is_expected"),
    [
        ("from ...effects.hair import records", "core.scene.objects", False),
        ("def f():\n from ..wall.records import x", "effects.hair.records", False),
        ("from ... import registry", "effects.hair.records", False),
        ("from ...core.scene import objects", "effects.hair.records", True),
    ],
)
def test_rule_finds_violations(source, name, is_expected):
    (imported,) = get_internal_imports(name, ast.parse(source))
    assert is_allowed(name, imported) == is_expected


def test_imports_point_down():
    pairs = [(name, imported) for name in IMPORTS for imported in IMPORTS[name]]
    assert max(name.count(".") for name, _ in pairs) >= 3
    assert [pair for pair in pairs if not is_allowed(*pair)] == []


def test_imports_have_no_cycles():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) == len(TREES)


def test_core_names_no_effect_outside_the_stage_table():
    pattern = re.compile(rf"(?<![a-z])({'|'.join(EFFECTS)})(?![a-z])", re.IGNORECASE)
    # Blender's own identifiers, which contain these words.
    blender_names = re.compile("hair_curves|HAIR_INFO|BSDF_RAY_PORTAL")
    violations = []
    for name in (name for name in TREES if name.startswith("core.") and name != "core.materials.stages"):
        nodes = list(ast.walk(TREES[name]))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in (node for node in nodes if node not in docstrings):
            texts = (getattr(node, field, None) for field in ("id", "name", "attr", "arg", "value"))
            texts = (text for text in texts if isinstance(text, str))
            violations += [(name, text) for text in texts if pattern.search(blender_names.sub("", text))]
    assert violations == []


def test_numeric_modules_import_no_blender_module():
    numeric = {name for name in TREES if re.fullmatch(NUMERIC_MODULES, name)}
    assert len(numeric) >= 7
    for name in numeric:
        assert IMPORTS[name] <= numeric, name
        assert not get_external_imports(TREES[name]) & {"bpy", "bpy_extras", "gpu", "mathutils"}, name


def test_shipped_code_does_not_import_nodebpy():
    assert [name for name, tree in TREES.items() if "nodebpy" in get_external_imports(tree)] == []


def test_any_and_cast_appear_only_at_the_boundary():
    def has_dynamic_typing(name):
        names = {getattr(node, field, None) for node in ast.walk(TREES[name]) for field in ("id", "attr")}
        return names & {"Any", "cast"} or re.search("(type|pyright): ignore", PATHS[name].read_text())

    assert [
        name for name in TREES if has_dynamic_typing(name) and not re.fullmatch(BOUNDARY_MODULES, name)
    ] == []

"""Registration of the installed extension, and the metadata of its operators."""

import bpy
from bl_ext.user_default import sightline
from support import scenes

REGISTRATION_SCRIPT = """
import sys, bpy, addon_utils
def find_registered():
    base_classes = bpy.types.Operator, bpy.types.Panel, bpy.types.Menu
    classes = [cls for base in base_classes for cls in [base, *base.__subclasses__()]]
    while subclasses := [sub for cls in classes for sub in cls.__subclasses__() if sub not in classes]:
        classes += subclasses
    groups = [getattr(bpy.app.handlers, name) for name in dir(bpy.app.handlers)]
    handlers = [handler for group in groups if isinstance(group, list) for handler in group]
    menus = [draw for cls in classes for draw in getattr(getattr(cls, "draw", None), "_draw_funcs", ())]
    registered = [*(cls for cls in classes if cls.is_registered), *handlers, *menus]
    return [item for item in registered if "sightline" in item.__module__]
loaded = set(sys.modules)
addon_utils.enable("bl_ext.user_default.sightline")
assert len(find_registered()) > 30
assert not {"numpy", "OpenImageIO", "bl_ext.user_default.sightline.addon.api"} & (set(sys.modules) - loaded)
assert not [name for name in sys.modules if "sightline" in name and name.endswith((".effect", ".chain"))]
bpy.ops.sightline.wall_preview()
addon_utils.disable("bl_ext.user_default.sightline")
assert find_registered() == [], find_registered()
assert dir(bpy.ops.sightline) == []
"""


def test_blender_version_is_supported():
    assert bpy.app.version >= (5, 2)


def test_enable_imports_no_logic_and_disable_unregisters_everything():
    result = scenes.run_blender(
        "-b", "--factory-startup", "--python-exit-code", 1, "--python-expr", REGISTRATION_SCRIPT
    )
    assert result.returncode == 0, result.stderr
    assert "Error" not in result.stdout + result.stderr


def test_every_operator_has_description_and_undo():
    read_only_operators = {
        "asset_library_add",
        "bake_cancel",
        "check",
        "hair_compare",
        "hair_frustum",
        "wall_preview",
        "wall_delete_unused_bakes",
    }
    for name in dir(bpy.ops.sightline):
        operator = getattr(bpy.ops.sightline, name)
        rna_type = operator.get_rna_type()
        assert len(rna_type.description) > len(rna_type.name)
        assert all(prop.description for prop in rna_type.properties[1:])
        assert ("UNDO" in operator.bl_options) == (name not in read_only_operators)
        assert name in {"bake_cancel", "hair_frustum", "wall_preview"} or callable(getattr(sightline, name))

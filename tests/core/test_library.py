"""The committed node library, compared with its sources and with the sockets that saved files use."""

import hashlib
import json
import shutil
from pathlib import Path

import bpy
import nodebpy
import pytest
from bl_ext.user_default.sightline.addon.core.nodes.hashing import compute_group_hash
from bl_ext.user_default.sightline.addon.core.nodes.library import LIBRARY_REVISION
from bl_ext.user_default.sightline.addon.core.scene.rna.values import copy_value
from support import scenes
from support.scenes import CHECKOUT, DATA_DIRECTORY

LIBRARY_PATH = CHECKOUT / "shaders" / "library.blend"


def run_nodebpy(*arguments, cwd):
    script = Path(nodebpy.__file__).with_name("__main__.py")
    result = scenes.run_blender(
        "-b", "--factory-startup", "--python-exit-code", 1, "-P", script, "--", *arguments, cwd=cwd
    )
    assert result.returncode == 0, result.stdout + result.stderr


def load_node_groups():
    with bpy.data.libraries.load(str(LIBRARY_PATH)) as (data_from, data_to):
        data_to.node_groups = data_from.node_groups
    return data_to.node_groups


@pytest.mark.slow
def test_library_matches_its_sources(tmp_path):
    """Builds are not byte-reproducible, so compare the source code that nodebpy dumps from them."""
    shutil.copy(LIBRARY_PATH, tmp_path / "committed.blend")
    run_nodebpy("build", CHECKOUT / "shaders" / "nodes", "built.blend", cwd=tmp_path)
    dumps = []
    for name in ("committed", "built"):
        run_nodebpy("dump", f"{name}.blend", name, cwd=tmp_path)
        dumps.append(
            {path.relative_to(tmp_path / name): path.read_text() for path in (tmp_path / name).rglob("*.py")}
        )
    assert len(dumps[0]) > 15
    assert dumps[0] == dumps[1], "run ./run nodes"


def test_library_does_not_change_without_a_new_revision():
    """A refresh replaces only the groups of a lower revision, so a released entry must never be edited."""
    revisions = json.loads((DATA_DIRECTORY / "library_revisions.json").read_text())
    descriptions = sorted(
        (
            group.name,
            compute_group_hash(group),
            [
                (item.name, str(copy_value(getattr(item, "default_value", None))))
                for item in group.interface.items_tree
            ],
        )
        for group in load_node_groups()
    )
    digest = hashlib.sha256(json.dumps(descriptions).encode()).hexdigest()[:16]
    assert list(revisions) == [str(revision) for revision in range(1, LIBRARY_REVISION + 1)]
    assert revisions[str(LIBRARY_REVISION)] == digest, "increment LIBRARY_REVISION, and append this digest"


def test_sockets_are_append_only():
    """A saved modifier references its inputs by identifier, and identifiers follow creation order."""
    pinned = json.loads((DATA_DIRECTORY / "sockets.json").read_text())
    groups = {group.name: group for group in load_node_groups()}
    for name, sockets in pinned.items():
        current = {item.identifier: item.name for item in groups[name].interface.items_tree}
        assert [current.get(f"Socket_{index}") for index in range(len(sockets))] == sockets


def test_groups_have_descriptions_and_valid_links():
    for group in load_node_groups():
        assert group.description, group.name
        assert all(link.is_valid for link in group.links), group.name
        assert all(len(node.label) < 63 for node in group.nodes), f"a label in {group.name} is truncated"


def test_node_groups_are_assets_with_descriptions():
    bpy.ops.sightline.asset_library_add()
    bpy.ops.sightline.asset_library_add()
    libraries = bpy.context.preferences.filepaths.asset_libraries
    (asset_library,) = [library for library in libraries if library.name == "Sightline"]
    with bpy.data.libraries.load(
        str(Path(asset_library.path, "library.blend")), assets_only=True, link=True
    ) as (
        data_from,
        data_to,
    ):
        data_to.node_groups = data_from.node_groups
    libraries.remove(asset_library)
    assert {"Sightline Hair Cull", "Sightline Portal Discard"} <= {
        group.name for group in data_to.node_groups
    }
    assert all(group.asset_data.description for group in data_to.node_groups)

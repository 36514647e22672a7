"""The contents of the extension's zip file."""

import zipfile
from pathlib import Path

from support import scenes
from support.scenes import CHECKOUT


def test_zip_contains_only_distributed_files(tmp_path):
    result = scenes.run_blender("-c", "extension", "build", "--output-dir", tmp_path, cwd=CHECKOUT)
    assert result.returncode == 0, result.stdout
    names = zipfile.ZipFile(next(tmp_path.glob("*.zip"))).namelist()
    assert {Path(name).parts[0] for name in names} == {
        "__init__.py",
        "py.typed",
        "LICENSE",
        "blender_manifest.toml",
        "addon",
        "shaders",
    }
    assert [name for name in names if name.endswith(".blend")] == ["shaders/library.blend"]
    assert not [name for name in names if "shaders/nodes/" in name or "__pycache__" in name]

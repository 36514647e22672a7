"""The command-line interface, invoked as on a render farm."""

import json
import os
import subprocess

import bpy
import pytest
from bl_ext.user_default import sightline
from bl_ext.user_default.sightline.addon.core.scene.rna.application import suspend_handlers
from support import grooms, scenes, walls


def run_command(*arguments):
    return scenes.run_blender("-c", "sightline", *arguments)


@pytest.mark.slow
@pytest.mark.gpu
def test_check_fails_before_bake_and_passes_after(blend_path):
    walls.create_wall(scenes.create_primitive("cube"))
    bpy.ops.wm.save_mainfile()
    result = run_command("check", blend_path)
    assert (result.returncode, 'Wall "Wall" is not baked' in result.stdout) == (1, True)
    assert run_command("bake", blend_path).returncode == 0
    assert run_command("check", blend_path).returncode == 0


def test_refresh_includes_added_object(blend_path):
    scenes.create_camera((0, -5, 0))
    (hole,) = sightline.dissolve_add([scenes.create_primitive("cube")])
    hole["sightline_occluders_only"] = False  # The plain hole needs no bake.
    scenes.create_primitive("monkey", (0, -2, 0))
    with suspend_handlers(["save_pre"]):  # As without the add-on.
        bpy.ops.wm.save_mainfile()
    assert [sightline.main([name, str(blend_path)]) for name in ("check", "refresh", "check")] == [1, 0, 0]


@pytest.mark.slow
def test_cull_and_compare(scene, blend_path, tmp_path):
    scene.render.resolution_x, scene.render.resolution_y = 240, 160
    full_count = grooms.count_strands(grooms.create_sphere_groom())
    bpy.ops.wm.save_mainfile()
    culled_path, comparison_path = tmp_path / "new folder" / "culled.blend", tmp_path / "difference.png"
    assert run_command("cull", blend_path, "--out", culled_path).returncode == 0
    result = run_command("compare", culled_path, "--out", comparison_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "the same picture" in result.stdout
    assert scenes.read_image(comparison_path).shape == (160, 720, 3)
    bpy.ops.wm.open_mainfile(filepath=str(culled_path))
    assert grooms.count_strands(bpy.data.objects["Fur"]) < 0.8 * full_count


@pytest.mark.slow
def test_compare_detects_changed_image(scene):
    sightline.hair_cull_add([grooms.create_sphere_groom()], "CLASSIC")
    result = sightline.hair_compare()
    assert not result.is_same_picture
    assert result.bald_bad_tiles > result.bad_tiles > 0.0025
    assert result.culled_peak_bytes > 10**8


def test_invalid_input_prints_one_error_line(blend_path, tmp_path, capsys):
    truncated_path = tmp_path / "truncated.blend"
    truncated_path.write_bytes(blend_path.read_bytes()[:300])
    cases = {
        "No such file": ["check", tmp_path / "absent.blend"],
        "truncated.blend": ["bake", truncated_path],
        'no scene "Other"': ["check", blend_path, "--scene", "Other"],
        "no hair": ["cull", blend_path, "--out", tmp_path / "out.blend"],
    }
    for expected_message, arguments in cases.items():
        assert sightline.main(list(map(str, arguments))) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert expected_message in line
    assert sightline.main(["unknown"]) == 2


def test_scripts_in_the_file_do_not_run(blend_path, tmp_path):
    text = bpy.data.texts.new("startup.py")
    text.write(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    text.use_module = True
    bpy.ops.wm.save_mainfile()
    assert run_command("check", blend_path).returncode == 0
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.gpu
def test_json_option_writes_only_json_to_stdout(blend_path):
    walls.create_wall(scenes.create_primitive("cube"), resolution=32)
    bpy.ops.wm.save_mainfile()
    check_report = json.loads(run_command("check", blend_path, "--json").stdout)
    finding = {"scene": "Scene", "message": 'Wall "Wall" is not baked', "fix": "sightline.bake"}
    assert check_report == {"ok": False, "findings": [finding]}
    bake_result = run_command("bake", blend_path, "--json")
    assert json.loads(bake_result.stdout) == {"ok": True, "baked": ['Wall "Wall"'], "packed": False}
    assert "50%" in bake_result.stderr
    assert "no hair" in json.loads(run_command("compare", blend_path, "--json").stdout)["error"]


@pytest.mark.gpu
def test_frames_must_be_within_baked_range(blend_path, capsys):
    walls.create_wall(scenes.create_primitive("cube"), resolution=32)
    bpy.ops.wm.save_mainfile()
    assert sightline.main(["bake", str(blend_path), "--frames", "5-20"]) == 0
    exit_codes = [
        sightline.main(["check", str(blend_path), "--frames", frames])
        for frames in ("7", "5..20", "1-20", "9-3")
    ]
    assert exit_codes == [0, 0, 1, 2]
    assert "covers only the scene's frames, 5 to 20" in capsys.readouterr().out


def test_each_command_has_help_with_an_example(capsys):
    for name in ("demo", "bake", "check", "refresh", "cull", "compare"):
        assert sightline.main([name, "--help"]) == 0
        assert f"example: blender -c sightline {name}" in capsys.readouterr().out


@pytest.mark.gpu
def test_file_saved_in_edit_mode_is_baked(blend_path):
    cube = scenes.create_primitive("cube")
    walls.create_wall(cube, resolution=32, line_width=0.3)
    scenes.select_objects(cube)
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.wm.save_mainfile()
    assert [sightline.main([name, str(blend_path)]) for name in ("bake", "check")] == [0, 0]
    assert walls.read_baked_frame(bpy.data.objects["Wall"], "line", 1).max() > 0.5


@pytest.mark.gpu
def test_read_only_directory_is_reported_and_file_is_unchanged(blend_path, tmp_path):
    walls.create_wall(scenes.create_primitive("cube"), resolution=32)
    bpy.ops.wm.save_mainfile()
    before = blend_path.read_bytes()
    tmp_path.chmod(0o555)
    # Root bypasses file permissions unless it drops CAP_DAC_OVERRIDE.
    setpriv_prefix = (
        ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.getuid() == 0 else []
    )
    arguments = [*setpriv_prefix, bpy.app.binary_path, "-c", "sightline", "bake", blend_path]
    result = subprocess.run(arguments, capture_output=True, text=True, check=False)
    tmp_path.chmod(0o755)
    assert (result.returncode, blend_path.read_bytes()) == (1, before)
    assert "Cannot write the bake" in result.stderr and "Permission denied" in result.stderr


LIMITS_SCRIPT = """
import resource, bpy
from bl_ext.user_default import sightline
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
scene, cube = bpy.context.scene, bpy.data.objects["Cube"]
copies = [cube.copy() for _ in range(500)]
for obj in copies:
    scene.collection.objects.link(obj)
def print_error(operation):
    try:
        operation()
    except sightline.SightlineError as error:
        print(error)
print_error(lambda: sightline.wall_add([cube], resolution=10**6))
print_error(lambda: sightline.dissolve_add(copies))
sightline.wall_add([cube]), sightline.dissolve_add([cube])
scene.frame_end = 1_000_000
print_error(sightline.bake)
print_error(sightline.dissolve_auto_fade)
"""


def test_limits_are_enforced_under_memory_limit(blend_path):
    scenes.create_primitive("cube"), scenes.create_camera((0, -5, 0))
    bpy.ops.wm.save_mainfile()
    result = scenes.run_blender("-b", blend_path, "--python-exit-code", 1, "--python-expr", LIMITS_SCRIPT)
    assert result.returncode == 0, result.stderr
    for limit in ("8192", "at most 16 targets", "1 to 100,000 frames", "a bake holds at most 100,000"):
        assert limit in result.stdout

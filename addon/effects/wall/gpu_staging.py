"""Bounds the memory of Metal's staging buffers.

Each transfer to or from a texture takes a buffer, which only `GPU_render_step` recycles. Blender calls that
as it draws a window and between the samples of a Workbench or EEVEE render, so never during a script.
"""

from dataclasses import dataclass

import bpy
import gpu

from ...core.scene.objects import HelperRecord
from ...core.scene.render_depsgraph import run_private_render
from ...core.scene.rna.writes import restore_attributes
from ...core.storage.records import create_record

_MAX_STAGED_BYTES = 256 << 20
# A step recycles a list only once it has over 120 buffers, so reads are split to reach that within the limit.
MAX_READ_BYTES = _MAX_STAGED_BYTES // 128
_MIN_BUFFER_BYTES = 16 << 10  # A memory page.


@dataclass
class _State:
    staged_bytes: int = 0


_state = _State()


def record_transfer(byte_count: int) -> None:
    _state.staged_bytes += max(byte_count, _MIN_BUFFER_BYTES)


def needs_recycling() -> bool:
    return _state.staged_bytes >= _MAX_STAGED_BYTES and gpu.platform.backend_type_get() == "METAL"


def recycle_buffers() -> None:
    """Render an empty scene with Workbench. Like any render, it frees an open render depsgraph."""
    scene, lens = bpy.data.scenes.new(".Sightline Step"), bpy.data.cameras.new(".Sightline")
    camera = bpy.data.objects.new(".Sightline", lens)
    try:
        create_record(scene, HelperRecord)
        scene.camera = camera
        restore_attributes(scene.render, {"engine": "BLENDER_WORKBENCH"})
        run_private_render(scene)
    finally:
        bpy.data.batch_remove([scene, camera, lens])
    _state.staged_bytes = 0

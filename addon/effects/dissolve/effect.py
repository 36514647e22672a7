"""Dissolve's implementation of the effect interface."""

from collections.abc import Sequence

import bpy
from bpy.types import Scene

from ...core.baking.bakes import AnyBake
from ...core.effect import Effect
from ...core.findings import Finding
from ...core.storage.records import RecordOwner, filter_local_by_role
from . import baked_holes, findings, holes, migrations, refresh, shadow_catchers
from .auto_fade import AutoFadeBake
from .opening_bake import OpeningBake
from .records import HoleRecord, get_targets_by_hole


class DissolveEffect(Effect):
    refreshes_whole_file = True

    def refresh_scene(self, scene: Scene) -> None:
        refresh.refresh_file()

    def get_findings(self, scene: Scene) -> list[Finding]:
        return findings.get_findings(scene)

    def compute_shot_findings(self, scene: Scene) -> list[Finding]:
        return shadow_catchers.compute_shot_findings(scene)

    def get_bakes(self, scene: Scene) -> list[AnyBake]:
        scene_holes, bakes = get_targets_by_hole(scene), list[AnyBake]()
        if faded := baked_holes.filter_auto_faded(scene_holes):
            bakes.append(AutoFadeBake(scene, faded))
        if selective := baked_holes.filter_selective(scene_holes, scene):
            bakes.append(OpeningBake(scene, selective))
        return bakes

    def remove_all(self) -> None:
        holes.remove_holes(filter_local_by_role(bpy.data.objects, HoleRecord))

    def migrate_records(self, owners: Sequence[RecordOwner], version: int) -> None:
        if version == 1:
            migrations.migrate_format_1(owners)


EFFECT = DissolveEffect()

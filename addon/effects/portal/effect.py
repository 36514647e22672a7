"""Portal's part in `refresh`, `check`, `bake` and `remove_all`."""

from collections.abc import Sequence

import bpy
from bpy.types import Scene

from ...core.baking.bakes import AnyBake
from ...core.effect import Effect
from ...core.findings import Finding
from ...core.storage.records import RecordOwner, filter_local_by_role
from . import findings, migrations, portals, refresh
from .records import PortalRecord, get_portals
from .walk_in import WalkInBake


class PortalEffect(Effect):
    refreshes_whole_file = True

    def refresh_scene(self, scene: Scene) -> None:
        if refresh.has_portal_data():
            refresh.refresh_portals()

    def get_findings(self, scene: Scene) -> list[Finding]:
        return findings.get_findings(scene) if scene.is_editable and refresh.has_portal_data() else []

    def get_bakes(self, scene: Scene) -> list[AnyBake]:
        return [WalkInBake(scene)] if get_portals(scene) else []

    def remove_all(self) -> None:
        if found := filter_local_by_role(bpy.data.objects, PortalRecord):
            portals.remove_portals(found)

    def migrate_records(self, owners: Sequence[RecordOwner], version: int) -> None:
        migrations.migrate_records(owners, version)


EFFECT = PortalEffect()

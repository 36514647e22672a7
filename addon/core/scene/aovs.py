"""The AOVs that an effect adds to a scene's view layers."""

from collections.abc import Collection
from functools import partial

from bpy.types import Scene, ViewLayer

from ..storage.codecs import LINES, MapCodec
from ..storage.records import Field, Record, delete_record, ensure_record, find_record
from ..transaction import on_rollback


class AovRecord(Record, role="aovs"):
    """On a view layer. An AOV that the user created or renamed is not listed, and is never removed."""

    names_by_holder = Field("names", MapCodec(LINES))


def set_aovs(scene: Scene, holder: str, names: Collection[str]) -> None:
    """Give every view layer these value AOVs, in place of the earlier ones of `holder`."""
    for layer in scene.view_layers:
        record = find_record(layer, AovRecord)
        created = record.names_by_holder if record else {}
        previous = [name for name in created.pop(holder, []) if name in layer.aovs]
        added = [name for name in dict.fromkeys(names) if name not in layer.aovs]
        for name in added:
            _add_aov(layer, name)
            on_rollback(layer, partial(_remove_aov, layer, name))
        for name in (name for name in previous if name not in names):
            _remove_aov(layer, name)
            on_rollback(layer, partial(_add_aov, layer, name))
        if current := [*(name for name in previous if name in names), *added]:
            created[holder] = current
        if created:
            ensure_record(layer, AovRecord).names_by_holder = created
        else:
            delete_record(layer, AovRecord)


def _add_aov(layer: ViewLayer, name: str) -> None:
    aov = layer.aovs.add()
    aov.name, aov.type = name, "VALUE"


def _remove_aov(layer: ViewLayer, name: str) -> None:
    layer.aovs.remove(layer.aovs[name])

"""The records of a material's chain."""

from bpy.types import Material

from ..storage.codecs import BOOLEAN, STRING, MapCodec
from ..storage.records import WHOLE_RECORD, Field, Record, find_record
from .stages import STAGES, Stage


class ChainRecord(Record, role="chain"):
    """On a material: for the key of each stage in its chain, whether that stage lets light through."""

    opens_shadows = Field(WHOLE_RECORD, MapCodec(BOOLEAN))


class ChainNodeRecord(Record, role="chain"):
    """On each group node and output node of a chain."""

    name = Field("name", STRING)  # A duplicate of the node has another.
    # On an output node: for each linked input, the data path of the user's socket when the chain was built.
    source_paths = Field("source_paths", MapCodec(STRING))


def get_stages(material: Material) -> list[Stage]:
    """Return the stages of the material's chain, in order."""
    record = find_record(material, ChainRecord)
    keys = record.opens_shadows if record else {}
    return [stage for stage in STAGES if stage.key in keys]

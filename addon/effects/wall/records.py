"""Wall Slice's records."""

from math import isclose
from typing import NamedTuple

from bpy.types import NodeTree, Object

from ...core.storage.codecs import (
    BOOLEAN,
    FLOAT_ARRAY,
    INTEGER,
    STRING,
    BlockCodec,
    Codec,
    ListCodec,
    MapCodec,
)
from ...core.storage.records import Field, Record


class BakeLayout(NamedTuple):
    """The inputs of a bake that are the same on every frame. Files store them in this order."""

    first_frame: float = 0.0
    frame_count: float = 0.0
    pre_roll: float = 0.0
    resolution: float = 0.0
    frame_rate: float = 0.0
    has_own_range: float = 0.0
    x: float = 0.0
    y: float = 0.0
    width: float = 0.0
    height: float = 0.0
    time_stretch: float = 1.0
    z: float = 0.0
    angle_x: float = 0.0
    angle_y: float = 0.0
    angle_z: float = 0.0

    def is_close(self, other: "BakeLayout") -> bool:
        """Another processor can round the bounds of a rotated mesh differently."""
        return all(isclose(*pair, rel_tol=1e-6, abs_tol=1e-5) for pair in zip(self, other, strict=True))

    @property
    def frames(self) -> range:
        return range(int(self.first_frame), int(self.first_frame + self.frame_count))

    @property
    def simulated_frames(self) -> range:
        return range(self.frames.start - int(self.pre_roll), self.frames.stop)


class _LayoutCodec(Codec[BakeLayout]):
    def decode_value(self, stored: object) -> BakeLayout:
        return BakeLayout(*FLOAT_ARRAY.decode_value(stored))

    def encode_value(self, value: BakeLayout) -> object:
        return FLOAT_ARRAY.encode_value(list(value))


class WallRecord(Record, role="wall"):
    """On a wall. A duplicate is a wall too, and shares the ink group until the next refresh."""

    objects = Field("objects", ListCodec(BlockCodec(Object)))
    ink_group = Field("ink", BlockCodec(NodeTree))
    is_on_parent = Field("on_parent", BOOLEAN)  # It was made for its parent's surface.
    surface_hash = Field("surface_hash", STRING)  # Of the flat mesh that the wall's own mesh copies.


class BakeRecord(Record, role="bake"):
    """On an ink group that has a bake."""

    layout = Field("layout", _LayoutCodec())
    fingerprint = Field("fingerprint", FLOAT_ARRAY)
    frame_count = Field("count", INTEGER)
    has_strands = Field("strands", BOOLEAN)  # Version 0.1.0 left out hair, points and curves with no surface.


class SceneGroupsRecord(Record, role="scene_bakes"):
    """On the ink group of a wall that has more than its default bake."""

    groups = Field("groups", MapCodec(BlockCodec(NodeTree)))  # By scene token.


class SelectorRecord(Record, role="scene_selector"):
    """On each node that an ink group has for one of its scene groups."""

    token = Field("token", INTEGER)


class BakedImageRecord(Record, role="baked_image"):
    is_temporary = Field("temporary", BOOLEAN)  # The next save copies its files to the wall's directory.

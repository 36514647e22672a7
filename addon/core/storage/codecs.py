"""Conversions between typed values and custom properties. An absent property decodes as the default."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from bpy.types import ID
from idprop.types import IDPropertyArray, IDPropertyGroup

from ..scene.rna.values import read_floats
from ..transaction import is_deleted


class Codec[T](ABC):
    @abstractmethod
    def decode_value(self, stored: object) -> T: ...

    def encode_value(self, value: T) -> object:
        return value


@dataclass(frozen=True)
class ScalarCodec[T: (bool, int, float, str)](Codec[T]):
    default: T

    def decode_value(self, stored: object) -> T:
        return type(self.default)(stored) if isinstance(stored, int | float | str) else self.default


class VariantCodec(Codec[bool | int | float | str | None]):
    """A scalar whose type depends on the record."""

    def decode_value(self, stored: object) -> bool | int | float | str | None:
        return stored if isinstance(stored, int | float | str) else None


class FloatArrayCodec(Codec[list[float]]):
    def decode_value(self, stored: object) -> list[float]:
        return list(read_floats(stored)) if isinstance(stored, IDPropertyArray) else []

    def encode_value(self, value: list[float]) -> object:
        return [float(number) for number in value]


class LinesCodec(Codec[list[str]]):
    """Names, stored as the lines of one string."""

    def decode_value(self, stored: object) -> list[str]:
        return stored.splitlines() if isinstance(stored, str) else []

    def encode_value(self, value: list[str]) -> object:
        return "\n".join(value)


@dataclass(frozen=True)
class BlockCodec[T: ID](Codec[T | None]):
    """A pointer to a data-block. It decodes as None once that is deleted."""

    block_type: type[T]

    def decode_value(self, stored: object) -> T | None:
        return stored if isinstance(stored, self.block_type) and not is_deleted(stored) else None


@dataclass(frozen=True)
class MapCodec[T](Codec[dict[str, T]]):
    """A key holds at most 63 bytes, so it cannot be a user's name or a data path."""

    item: Codec[T]

    def decode_value(self, stored: object) -> dict[str, T]:
        return {key: self.item.decode_value(item) for key, item in iter_group_items(stored)}

    def encode_value(self, value: dict[str, T]) -> object:
        return {key: self.item.encode_value(item) for key, item in value.items()}


@dataclass(frozen=True)
class ListCodec[T](Codec[list[T]]):
    """Stored as a group whose keys are the indices, because a property array cannot hold pointers."""

    item: Codec[T]

    def decode_value(self, stored: object) -> list[T]:
        return [self.item.decode_value(item) for _, item in iter_group_items(stored)]

    def encode_value(self, value: list[T]) -> object:
        return {str(index): self.item.encode_value(item) for index, item in enumerate(value)}


def iter_group_items(stored: object) -> Iterable[tuple[str, object]]:
    return stored.items() if isinstance(stored, IDPropertyGroup) else ()


BOOLEAN, INTEGER, FLOAT, STRING = ScalarCodec(False), ScalarCodec(0), ScalarCodec(0.0), ScalarCodec("")
VARIANT, FLOAT_ARRAY, LINES = VariantCodec(), FloatArrayCodec(), LinesCodec()

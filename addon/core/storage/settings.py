"""Settings stored as plain custom properties: keyable, and readable by a render without the add-on."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf, isfinite
from typing import Generic, TypeVar

from bpy.types import ID

from ..errors import SightlineError
from ..scene.rna.values import copy_value, is_equal, require_type
from ..scene.rna.writes import delete_custom_property, describe_custom_property, set_custom_property

type SettingValue = bool | int | float | str | tuple[float, ...]
# Declared, because the `__replace__` of a dataclass makes an inferred parameter invariant.
T_co = TypeVar("T_co", bound=SettingValue, covariant=True)


@dataclass(frozen=True)
class Setting(Generic[T_co]):  # noqa: UP046
    key: str  # Stored in files and documented, so it never changes with the label.
    label: str
    default: T_co
    description: str
    subtype: str = "NONE"
    min: float | None = None
    max: float | None = None
    items: tuple[str, ...] = ()  # Makes an integer a menu.

    @property
    def path(self) -> str:
        return f'["{self.key}"]'

    def create_property(self, owner: ID, value: SettingValue | None = None) -> None:
        """Add the property to `owner`, with `value` as both its value and its default."""
        value = self.default if value is None else value
        delete_custom_property(owner, self.key)
        set_custom_property(owner, self.key, value)
        limits = {name: limit for name, limit in (("min", self.min), ("max", self.max)) if limit is not None}
        menu = {"items": [(item.upper(), item, "") for item in self.items]} if self.items else {}
        describe_custom_property(
            owner,
            self.key,
            description=self.description,
            subtype=self.subtype,
            default=value,
            **limits,
            **menu,
        )

    def set_value(self, owner: ID, value: SettingValue) -> None:
        if self.key not in owner:
            self.create_property(owner, value)
        elif set_custom_property(owner, self.key, value):
            owner.update_tag()

    def get_value(self, owner: ID) -> T_co:
        """Return the value, or the default if it is absent. An invalid value raises `SightlineError`."""
        if error := self.get_error(owner):
            raise SightlineError(error)
        value_type = type(self.default)
        return require_type(value_type(copy_value(owner.get(self.key, self.default))), value_type)

    def get_error(self, owner: ID) -> str | None:
        """Return a message if the stored value is invalid. A script can store any value."""
        value = copy_value(owner.get(self.key, self.default))
        requirement = self._get_unmet_requirement(value)
        return requirement and f'{self.key} of "{owner.name}" must be {requirement}, got {value!r}'

    def _get_unmet_requirement(self, value: object) -> str | None:
        if isinstance(self.default, str):
            return None if isinstance(value, str) else "a string"
        low, high = (0, len(self.items) - 1) if self.items else (self.min, self.max)
        low, high = -inf if low is None else low, inf if high is None else high
        is_integer = type(self.default) is int
        numbers = value if isinstance(value, list) and isinstance(self.default, tuple) else [value]
        count = len(self.default) if isinstance(self.default, tuple) else 1
        if len(numbers) == count and all(
            isinstance(each, int | float)
            and isfinite(each)
            and (low <= each <= high or is_equal(low + 0.0, each) or is_equal(high + 0.0, each))
            and not (is_integer and each % 1)
            for each in numbers
        ):
            return None
        if isinstance(self.default, bool):
            return "True or False"
        kind = f"{count} finite numbers" if count > 1 else "an integer" if is_integer else "a finite number"
        return kind + (
            f" from {low} to {high}" if high < inf else f" of at least {low}" if low > -inf else ""
        )


type AnySetting = Setting[SettingValue]


def ensure_settings(owner: ID, settings: Iterable[AnySetting]) -> None:
    """Recreate the settings that were deleted from `owner`, with their defaults."""
    for setting in settings:
        if setting.key not in owner:
            setting.create_property(owner)


def remove_settings(owner: ID, settings: Iterable[AnySetting]) -> None:
    for setting in settings:
        delete_custom_property(owner, setting.key)


def get_setting_errors(owner: ID, settings: Iterable[AnySetting]) -> list[str]:
    return [error for setting in settings if (error := setting.get_error(owner))]

"""The error that Sightline raises on purpose, and the argument checks that raise it."""

from collections.abc import Collection, Sequence

_MAX_FLOAT32 = 3.4e38  # Blender stores a larger number as infinity.


class SightlineError(Exception):
    """A refusal for the user to read: it names the cause and, where there is one, the next step."""


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise SightlineError(f'{name} must be one of {", ".join(choices)}, got "{value}"')


def require_range(name: str, value: float, minimum: float, maximum: float) -> None:
    if not minimum <= value <= maximum:
        raise SightlineError(f"{name} must be from {minimum} to {maximum}, got {value}")


def require_vector(
    name: str, values: Sequence[float] | None, length: int = 3, *, is_positive: bool = False
) -> None:
    """Require `length` finite numbers. None is accepted, for optional arguments."""
    if values is None:
        return
    if len(values) != length or not all(
        abs(value) < _MAX_FLOAT32 and (value > 0 or not is_positive) for value in values
    ):
        kind = "finite numbers above 0" if is_positive else "finite numbers"
        raise SightlineError(f"{name} must be {length} {kind}, got {tuple(values)}")

"""Shares one render depsgraph among many grooms, because opening one costs in proportion to the scene."""

from collections.abc import Callable, Sequence

from bpy.types import Object

from ...core.baking.tasks import Task, run_task


class GroomBatch[T]:
    """Computes a value for each groom at most once.

    A request also computes the values of the following grooms, and their number doubles each time. A single
    request therefore evaluates one groom, and a request for each opens a logarithmic number of depsgraphs.
    """

    def __init__(
        self, grooms: Sequence[Object], iter_steps: Callable[[list[Object]], Task[dict[Object, T]]]
    ) -> None:
        self._grooms, self._iter_steps = grooms, iter_steps
        self._values: dict[Object, T] = {}

    def iter_value_steps(self, groom: Object) -> Task[T]:
        if groom not in self._values:
            pending = [each for each in self._grooms[self._grooms.index(groom) :] if each not in self._values]
            self._values |= yield from self._iter_steps(pending[: len(self._values) + 1])
        return self._values[groom]

    def set_value(self, groom: Object, value: T) -> None:
        self._values[groom] = value

    def get_value(self, groom: Object) -> T:
        return run_task(self.iter_value_steps(groom))


def create_batch[T](
    grooms: Sequence[Object], compute_values: Callable[[list[Object]], dict[Object, T]]
) -> GroomBatch[T]:
    """Return a batch for a function that reports no progress."""

    def iter_steps(selected: list[Object]) -> Task[dict[Object, T]]:
        yield 0.0
        return compute_values(selected)

    return GroomBatch(grooms, iter_steps)

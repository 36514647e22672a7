"""Long work as a generator, so that a caller can show progress and cancel it."""

from collections.abc import Callable, Generator
from contextlib import closing

# Yields the fraction that is done. Closing it cancels the work and keeps the earlier state.
type Task[T] = Generator[float, None, T]


def run_task[T](task: Task[T], report_progress: Callable[[float], None] = lambda _: None) -> T:
    with closing(task):
        while True:
            try:
                report_progress(next(task))
            except StopIteration as stop:
                return stop.value

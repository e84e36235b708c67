"""Progress bars. They go to standard error, show only on a terminal, and leave no line behind."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress, ProgressColumn


def bars(*columns: "ProgressColumn | str") -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)


@contextmanager
def progress_bar(doing: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Call what it gives with how much more has been done."""
    with bars() as bar:
        yield partial(bar.advance, bar.add_task(doing, total=total))


@contextmanager
def stage_bar(first: str) -> Iterator[Callable[[str, int, int], None]]:
    """Call what it gives with the stage, how much of that is done, and of how much: 0 if that is not known."""
    with bars() as bar:
        task = bar.add_task(first, total=None)

        def progress(stage: str, done: int, total: int) -> None:
            if stage != bar.tasks[0].description:
                bar.reset(task, description=stage)
            bar.update(task, completed=done, total=total or None)

        yield progress

"""Options and output that several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

DEFAULT_MODELS = "models"
DEFAULT_STATE = Path("state")

ModelsOption = Annotated[str, typer.Option(metavar="DIR", help="The model store: a folder, or an fsspec URL.")]
StateOption = Annotated[Path, typer.Option(metavar="DIR", help="The folder of the state and its log.")]
LedgerOption = Annotated[str, typer.Option(metavar="DIR", help="The model store, which has the ledger of erasures.")]
TokenOption = Annotated[
    str | None, typer.Option(metavar="TEXT", help="For --url. Better given as MTLKT_TOKEN.", show_default=False)
]
PortOption = Annotated[int, typer.Option(min=0, max=65_535, metavar="N", help="With 0, any that is free.")]


@contextmanager
def progress_bar(doing: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Call what it gives with how much more has been done."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal) as bar:
        yield partial(bar.advance, bar.add_task(doing, total=total))

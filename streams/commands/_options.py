"""Options that several commands share."""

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

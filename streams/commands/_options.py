"""Options that several commands share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mtlkt.errors import MtlktError

if TYPE_CHECKING:
    from trainer.store import ModelStore

DEFAULT_MODELS = "models"
DEFAULT_STATE = Path("state")
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}

ModelsOption = Annotated[str, typer.Option(metavar="DIR", help="The model store: a folder, or an fsspec URL.")]
StateOption = Annotated[Path, typer.Option(metavar="DIR", help="The folder of the state and its log.")]
ExistingModelsOption = Annotated[
    str | None,
    typer.Option(
        metavar="DIR",
        help="The model store. If it is given, it must exist.",
        show_default=DEFAULT_MODELS,
    ),
]
TokenOption = Annotated[
    str | None, typer.Option(metavar="TEXT", help="For --url. Better given as MTLKT_TOKEN.", show_default=False)
]
PortOption = Annotated[int, typer.Option(min=0, max=65_535, metavar="N", help="With 0, any that is free.")]


def parse_interval(text: str) -> float:
    """Seconds from "90s", "30m", "1h" or "7d"; 0 from "off"."""
    if text in ("off", "0"):
        return 0.0
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([smhd])", text)
    if not match or not 1 <= (seconds := float(match[1]) * _UNITS[match[2]]) <= 365 * _UNITS["d"]:
        raise typer.BadParameter(f"write a time from 1s to 365d, such as 30m or 1h, or off; not {text!r}")
    return seconds


def existing_store(location: str | None) -> "ModelStore":
    """One that is named must exist: a mistyped name would give no model and no erasures. None is the default."""
    from trainer.store import ModelStore

    store = ModelStore(DEFAULT_MODELS if location is None else location)
    if location is not None and not store.exists():
        raise MtlktError(f"there is no model store at {store}: check --models")
    return store


def note_erasures(store: "ModelStore", left_out: int) -> None:
    """After a copy from a backup. A mistyped store lists no erasures, so the backup would bring those students back."""
    if left_out:
        typer.echo(f"students left out, as they were erased after the backup: {left_out:,}", err=True)
    elif not store.current():
        doubt = f"{store} has no model in use. If it is not the service's --models, erased students may be back"
        typer.echo(doubt, err=True)

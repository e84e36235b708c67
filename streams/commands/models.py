from typing import Annotated

import typer

from streams.commands._options import DEFAULT_MODELS, existing_store

models = typer.Typer(help="List, inspect, promote and roll back the trained versions.", no_args_is_help=True)

Store = Annotated[
    str, typer.Option("--models", envvar="MTLKT_MODELS", metavar="DIR", help="A folder, or an fsspec URL.")
]


@models.command("list")
def list_versions(location: Store = DEFAULT_MODELS) -> None:
    """Print one line for each version, oldest first."""
    from rich.console import Console
    from rich.table import Table

    from mtlkt.errors import BadModel

    store = existing_store(location)
    pointer = store.pointer()
    table = Table("version", "in use", "events", "gate", box=None, pad_edge=False)
    in_use = {pointer.version: "current, held" if pointer.held else "current"}
    in_use |= dict.fromkeys(pointer.earlier[:1], "previous")
    table.add_row("prior", in_use.get("prior"), None, "built in")
    for name in store.names():
        try:
            card = store.card(name)
        except BadModel:
            table.add_row(name, in_use.get(name), None, "unfinished or damaged")
            continue
        gate = "none: trained from files"
        if card.verdict:
            gate = f"{'passed' if card.verdict.passed else 'refused'}: {card.verdict.reason}"
        table.add_row(name, in_use.get(name), f"{card.data.get('events', 0):,}", gate)
    console = Console(markup=False, highlight=False)
    if not console.is_terminal:
        console.width = 10_000  # One line a version, for grep.
    console.print(table)


@models.command()
def show(
    version: Annotated[str | None, typer.Argument(show_default="the current one")] = None,
    location: Store = DEFAULT_MODELS,
) -> None:
    """Print a version's card as JSON: its data, settings, figures and the gate's verdict."""
    import msgspec

    from mtlkt.errors import MtlktError

    store = existing_store(location)
    version = version or store.pointer().version
    if version == "prior":
        raise MtlktError("`prior` is built in and has no card; `mtlkt models list` shows the trained versions")
    typer.echo(msgspec.json.format(msgspec.json.encode(store.card(version))))


@models.command()
def promote(
    version: Annotated[str, typer.Argument(help="From `mtlkt models list`.")], location: Store = DEFAULT_MODELS
) -> None:
    """Put a version in use, whatever the gate said of it. This ends the hold of a rollback."""
    store = existing_store(location)
    store.load(version)  # One that workers would refuse must not become current.
    store.promote(version)
    typer.echo(f"{version} is current.", err=True)


@models.command()
def rollback(location: Store = DEFAULT_MODELS) -> None:
    """Return to the version before the current one. No trainer replaces it until `release` or `promote`."""
    version = existing_store(location).rollback()
    typer.echo(f"{version} is current, and held until `mtlkt models release` or `mtlkt models promote`.", err=True)


@models.command()
def release(location: Store = DEFAULT_MODELS) -> None:
    """End the hold of a rollback, so that trainers may promote again."""
    store = existing_store(location)
    was_held = store.pointer().held
    store.release()
    typer.echo("The hold has ended." if was_held else "There was no hold.", err=True)

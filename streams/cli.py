"""The `mtlkt` command. Each public module of `streams.commands` holds the command of its name."""

import gc
import importlib
import os
import pkgutil
import signal
import sys
from typing import Annotated

import typer

from mtlkt.errors import MtlktError
from streams import commands


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("mtlkt"))
        raise typer.Exit


def _root(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")] = (
        False
    ),
) -> None:
    """Track what students know: the chance of a right answer, mastery, wheel-spinning and stop-out."""


def build() -> typer.Typer:
    app = typer.Typer(callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    for module in pkgutil.iter_modules(commands.__path__):
        if not module.name.startswith("_"):
            command = getattr(importlib.import_module(f"{commands.__name__}.{module.name}"), module.name)
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=module.name)
            else:
                # Without this prefix, `--models` would be MTLKT_SERVE_MODELS here and MTLKT_TRAIN_MODELS there.
                app.command(module.name, context_settings={"auto_envvar_prefix": "MTLKT"})(command)
    return app


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's matrices are small here, and its idle threads spin.
    gc.set_threshold(50_000)  # Imports and batches make many objects and few cycles.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Unwind, so that no temporary file stays.
    try:
        build()(prog_name="mtlkt")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit fails again.
        sys.exit(141)
    except MtlktError as error:
        sys.exit(f"mtlkt: {error}")
    except OSError as error:
        sys.exit(f"mtlkt: {error.filename}: {error.strerror}" if error.filename else f"mtlkt: {error}")

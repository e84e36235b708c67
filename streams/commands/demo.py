import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from streams.commands._options import PortOption


def demo(
    port: PortOption = 8000,
    no_open: Annotated[bool, typer.Option("--no-open", help="Do not open the teacher's page in a browser.")] = False,
) -> None:
    """Simulate a school, train on its past, and serve its lessons live. It needs no data and leaves no file."""
    from streams.http.server import listen

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), listen("127.0.0.1", port) as listener:
        from streams.embedded.demo import run

        run(listener, open_page=sys.stderr.isatty() and not no_open)

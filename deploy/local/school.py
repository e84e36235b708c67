"""A simulated school that sends its events as a platform would: as they happen, and again until they are taken."""

import argparse
import itertools
import os
import random
import secrets
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import httpx

from mtlkt.events import Event, encode_json
from trainer.simulator import School, simulate_chunks

SHARE_CORRECT = 0.65


def lessons(size: int, spoil: bool) -> Iterator[list[Event]]:
    """For ever, with the present time. Each year has ids of its own, or it would be taken for repeats."""
    while True:
        year = secrets.token_hex(4)
        events = itertools.chain.from_iterable(chunk.events for chunk in simulate_chunks(School(days=365)))
        while batch := list(itertools.islice(events, size)):
            for event in batch:
                event.event_id, event.timestamp = f"{year}-{event.event_id}", datetime.now(UTC)
                if spoil and event.action == "answer":
                    event.correct = random.random() < SHARE_CORRECT
            yield batch


def post(client: httpx.Client, urls: Iterator[str], events: list[Event]) -> None:
    for url in urls:
        try:
            reply = client.post(f"{url}/v1/events", content=encode_json(events))
        except httpx.TransportError as error:
            print(f"{url} does not answer: {error!r}", file=sys.stderr)
        else:
            if reply.is_success:
                return
            if reply.status_code not in (429, 503):
                sys.exit(f"{url} refused the events: {reply.text}")
        time.sleep(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="The token, if one is needed, is MTLKT_TOKEN.")
    parser.add_argument("urls", nargs="+", metavar="URL", help="workers, which take turns")
    parser.add_argument("--rate", type=int, default=50, help="events a second")
    parser.add_argument("--spoil", action="store_true", help="mark answers right or wrong at random")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    headers = {"Authorization": f"Bearer {token}"} if (token := os.environ.get("MTLKT_TOKEN")) else {}
    urls = itertools.cycle(options.urls)
    with httpx.Client(headers=headers, timeout=30, trust_env=False) as client, suppress(KeyboardInterrupt):
        for events in lessons(max(1, options.rate), options.spoil):
            due = time.monotonic() + 1
            post(client, urls, events)
            time.sleep(max(0.0, due - time.monotonic()))


if __name__ == "__main__":
    main()

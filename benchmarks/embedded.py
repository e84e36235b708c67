"""`python -m benchmarks.embedded`: the embedded service over HTTP, then backup, restore and rebuild of its state."""

import time
from http.client import HTTPConnection

import numpy as np

from benchmarks.bench import Bench, mtlkt
from benchmarks.load import school
from mtlkt.events import encode_json
from tests.support.serving import serving
from trainer.simulator import simulate

STUDENTS, BATCH, SINGLES = 2_000, 1_000, 2_000


def post_all(port, bodies):
    """The seconds that each took, one after another on one connection."""
    connection, seconds = HTTPConnection("127.0.0.1", port), []
    for body in bodies:
        began = time.perf_counter()
        connection.request("POST", "/v1/events", body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        content = reply.read()
        seconds.append(time.perf_counter() - began)
        assert reply.status == 200, content
    return seconds


def main():
    with Bench() as bench:
        events = simulate(school(STUDENTS, bench.seed)).events
        bulk, singles = events[:-SINGLES], events[-SINGLES:]
        print(f"{len(events):,} events of {STUDENTS:,} students, seed {bench.seed}, trained models")
        with serving(bench.folder, "--models", bench.models, "--train-every", "off") as service:
            port = service.client.base_url.port
            seconds = post_all(port, (encode_json(bulk[at : at + BATCH]) for at in range(0, len(bulk), BATCH)))
            print(f"POST, batches of {BATCH:,}: {len(bulk) / sum(seconds):,.0f} events a second")
            p50, p99 = 1000 * np.percentile(post_all(port, map(encode_json, singles)), (50, 99))
            print(f"POST, one event: p50 {p50:.2f} ms, p99 {p99:.2f} ms")
            service.stop()
        state, file = bench.folder / "state", bench.folder / "backup.zip"
        for command, *arguments in (
            ("backup", file, "--state", state),
            ("restore", file, "--state", bench.folder / "restored"),
            ("rebuild", "--from-state", state, "--to-state", bench.folder / "rebuilt"),
        ):
            print(f"{command}, start included: {len(events) / mtlkt(command, *arguments)[1]:,.0f} events a second")
        print(f"The backup has {file.stat().st_size / len(events):.0f} bytes an event")


if __name__ == "__main__":
    main()

import random
import resource
import signal
import threading
from collections import Counter
from contextlib import suppress

import httpx

from mtlkt import Tracker, keys
from mtlkt.fold.layout import STUDENT
from mtlkt.state.packing import head_of
from streams.embedded.state import State
from tests.embedded.crashing import doomed
from tests.embedded.shared import LATER, NOW, as_json, in_parts, logged, school, uninterrupted
from tests.support.serving import post, serving, wait_for

REQUEST = 40
AT_RANDOM = None
COMMIT_STEPS = [
    ("while waiting for the commit", 3),
    ("after the fold", 2),
    ("within the write", 2),
    ("after the write", 3),
    ("while a repeat is answered", 1),
    ("before the reply", 3),
    (AT_RANDOM, 0),
    (AT_RANDOM, 0),
]
CLOSING_STEPS = [("after the fold", 1), ("within the write", 1), ("after the write", 1), ("after closing", 1)]


def assert_died(process, step):
    process.join(120)
    assert process.exitcode == -(signal.SIGXFSZ if step == "within the write" else signal.SIGKILL), step


def assert_state_matches_log(folder):
    counts = Counter(record.event.student_id for record in logged(folder))
    with State.snapshot(folder) as state:
        rows = {key: row for key, row in state.table.scan(*keys.span(keys.STUDENTS)) if len(key) == 17}
    found = {key: head_of(row, STUDENT)["sequence"] for key, row in rows.items()}
    assert found == {keys.STUDENTS + keys.student_digest(student): count for student, count in counts.items()}


def test_over_twenty_kills_at_every_step_nothing_is_lost_or_repeated(tmp_path):
    events, state, chance = school(students=60, days=40), tmp_path / "state", random.Random(1)
    requests, replies = in_parts(events, REQUEST), []

    def send(client, limit):
        for request in requests[len(replies) :][:limit]:
            replies.append(post(client, request).raise_for_status().json())

    for step in ("before the state is begun", "while the state is begun"):
        with doomed(tmp_path, NOW, step) as (process, _):
            assert_died(process, step)
    for step, call in COMMIT_STEPS * 2:
        with doomed(tmp_path, NOW, step, call) as (process, client):
            if step is AT_RANDOM:
                send(client, 1)
                threading.Timer(chance.uniform(0, 0.03), process.kill).start()
            with suppress(httpx.TransportError):
                send(client, 20)
            assert_died(process, step)
        in_doubt = len(logged(state)) - REQUEST * len(replies)
        committed = step in ("after the write", "while a repeat is answered", "before the reply")
        assert in_doubt in ((0, REQUEST) if step is AT_RANDOM else (REQUEST * committed,)), step
        assert_state_matches_log(state)
    with doomed(tmp_path, NOW) as (_, client):
        send(client, len(requests))
    reference = Tracker()
    assert [one for reply in replies for one in reply["predictions"]] == as_json(reference.track_many(events))
    alerts = [(one["student_id"], one["sequence"], one["outcome"]) for reply in replies for one in reply["alerts"]]
    assert alerts == [(alert.student_id, alert.sequence, alert.outcome) for alert in reference.alerts]

    for step, call in CLOSING_STEPS:
        with doomed(tmp_path, LATER, step, call) as (process, _):
            assert_died(process, step)
        assert_state_matches_log(state)
    closes = []
    while (batch := reference.close_absent(reference.table, LATER)) is not None:
        reference.table.write(batch.rows)
        closes += batch.events
    assert closes
    with doomed(tmp_path, LATER):
        wait_for(lambda: len(logged(state)) >= len(events) + len(closes))
    found = [record.event for record in logged(state)]
    assert found[: len(events)] == events
    assert sorted(found[len(events) :], key=repr) == sorted(closes, key=repr)


def test_a_full_disk_stops_it_with_nothing_half_applied(tmp_path):
    events = school()
    requests, predictions = in_parts(events, 200), []
    with serving(tmp_path) as service:
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (600_000, 600_000))  # Needs no root.
        while (reply := post(service.client, requests[0])).status_code == 200:
            predictions += reply.json()["predictions"]
            del requests[0]
        assert (reply.status_code, service.process.wait(60)) == (503, 1)
    assert "Traceback" not in service.output.read_text()
    assert service.output.read_text().splitlines()[-1].startswith("mtlkt: cannot write to state/embedded")
    assert len(logged(tmp_path / "state")) == len(predictions) > 0
    assert_state_matches_log(tmp_path / "state")
    with serving(tmp_path) as service:
        predictions += post(service.client, events[len(predictions) :]).json()["predictions"]
    assert predictions == as_json(uninterrupted(events))

"""The verifier accepts what is right, and nothing that is a little wrong."""

import json
from itertools import islice

import pytest

from mtlkt import BadEvent, Tracker
from mtlkt.events import decode_event, encode_json
from tests.support.verifier import Mismatch, verify, workload


@pytest.fixture(scope="module")
def run():
    inputs, events, rejected = dict(enumerate(islice(workload(seed=7, students=20), 4000))), [], []
    for origin, record in inputs.items():
        try:
            events.append(decode_event(record))
        except BadEvent:
            rejected.append(origin)
    tracker = Tracker()
    batch = tracker.process(events, tracker.table, now=0.0)
    return inputs, *json.loads(encode_json([batch.predictions, batch.alerts, rejected]))


def test_the_trackers_own_output_passes_with_every_kind_of_input_and_outcome(run):
    counts = verify(*run)
    assert counts.total() == 4000
    assert min(counts[kind] for kind in ("predicted", "rejected", "repeated")) > 0
    assert {alert["outcome"] for alert in run[2]} == {"mastered", "wheelspin", "stopout"}


@pytest.mark.parametrize("output", [1, 2, 3], ids=["predictions", "alerts", "rejected"])
@pytest.mark.parametrize("spoil", [lambda each: each[:-1], lambda each: each + each[-1:]], ids=["lost", "repeated"])
def test_one_record_lost_or_repeated_fails(run, output, spoil):
    with pytest.raises(Mismatch):
        verify(*run[:output], spoil(run[output]), *run[output + 1 :])


@pytest.mark.parametrize(("output", "field"), [(1, "sequence"), (2, "sequence"), (2, "problems"), (2, "right")])
def test_one_number_off_by_one_fails(run, output, field):
    *rest, last = run[output]
    with pytest.raises(Mismatch):
        verify(*run[:output], [*rest, {**last, field: last[field] + 1}], *run[output + 1 :])

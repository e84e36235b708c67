"""A log sorted by student ends its episodes as the same log sorted by time does."""

from collections import Counter

from mtlkt import keys
from streams.embedded.state import State
from tests.embedded.crashing import doomed
from tests.embedded.shared import LATER, NOW, as_json, in_parts, logged, read_lines, school, write_log
from tests.support.serving import post, run_mtlkt, wait_for

BY_TIME = school(days=40)
BY_STUDENT = sorted(BY_TIME, key=lambda event: event.student_id)


def outcomes(alerts):
    fields = ("student_id", "assignment_id", "began", "outcome", "facts", "timestamp")
    return Counter(tuple(alert[field] for field in fields) for alert in alerts if alert["kind"] == "outcome")


def from_file(folder, events):
    folder.mkdir()
    write_log(folder / "log.jsonl", events)
    arguments = ("--keep-order", "--out", "out.jsonl", "--alerts", "alerts.jsonl")
    assert run_mtlkt(folder, "replay", "log.jsonl", *arguments).returncode == 0
    return outcomes(read_lines(folder / "alerts.jsonl"))


def from_service(folder, events):
    """The timer runs all the while, and every event is over 7 days old when it arrives."""

    def has_no_timer():
        with State.snapshot(folder / "state") as state:
            return not any(state.table.scan(*keys.span(keys.TIMERS)))

    with doomed(folder, NOW) as (_, client):
        for request in in_parts(events, 50):
            post(client, request).raise_for_status()
    with doomed(folder, LATER):
        wait_for(has_no_timer)
    return outcomes(as_json([alert for record in logged(folder / "state") for alert in record.alerts]))


def test_from_a_file_and_from_a_running_service(tmp_path):
    filed = from_file(tmp_path / "a", BY_TIME)
    assert {outcome for _, _, _, outcome, _, _ in filed} == {"mastered", "wheelspin", "stopout"}
    assert from_file(tmp_path / "b", BY_STUDENT) == filed

    live = from_service(tmp_path / "c", BY_TIME)
    assert from_service(tmp_path / "d", BY_STUDENT) == live
    # The service's clock is past the log's end, so it has also closed the episodes of the last week.
    assert filed < live
    end = as_json(BY_TIME[-1].timestamp)
    assert all(outcome == "stopout" and when > end for _, _, _, outcome, _, when in live - filed)

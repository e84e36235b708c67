"""A peer: count each student's events in Quix Streams, beside 2.5 KB of state, as its documentation would."""

import secrets
import sys

from quixstreams import Application, State

STATE_BYTES = 2_500


def count(event: dict, state: State) -> dict:
    student = state.get("student") or {"count": 0, "recent": secrets.token_hex(STATE_BYTES // 2)}
    student["count"] += 1
    student["recent"] = (student["recent"] + event["event_id"])[-STATE_BYTES:]
    state.set("student", student)
    return {"student_id": event["student_id"], "event_id": event["event_id"], "count": student["count"]}


if __name__ == "__main__":
    servers, prefix, folder = sys.argv[1:]
    app = Application(
        broker_address=servers,
        consumer_group=prefix,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=0.1,
        state_dir=f"{folder}/{prefix}-counter",
        loglevel="WARNING",
    )
    actions = app.topic(f"{prefix}.actions", value_deserializer="json")
    output = app.topic(f"{prefix}.predictions", value_serializer="json")
    app.dataframe(actions).apply(count, stateful=True).to_topic(output)
    app.run()

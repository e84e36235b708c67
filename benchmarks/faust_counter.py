"""A peer: count each student's events in a Faust table and publish the count, as Faust's documentation would."""

import sys

import faust

servers, prefix, folder = sys.argv[1:]
app = faust.App(
    f"{prefix}-counter",
    broker=f"kafka://{servers}",
    store="rocksdb://",
    datadir=f"{folder}/{prefix}-counter",
    topic_partitions=4,
    web_enabled=False,
)
actions = app.topic(f"{prefix}.actions")
output = app.topic(f"{prefix}.predictions")
counts = app.Table("counts", default=int)


@app.agent(actions)
async def count(events):
    async for event in events:
        student = event["student_id"]
        counts[student] += 1
        await output.send(key=student, value={"student_id": student, "count": counts[student]})


if __name__ == "__main__":
    faust.Worker(app, loglevel="warning").execute_from_commandline()

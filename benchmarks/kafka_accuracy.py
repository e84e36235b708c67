"""Does Kafka change the numbers? `python -m benchmarks.kafka_accuracy FOLDER`, with train.csv.gz and test.csv.gz in it.

The test log goes through `replay`; through one partition, whose worker is killed on the way; and through eight
partitions on two workers.
"""

import argparse
import json
from pathlib import Path

from sklearn.metrics import roc_auc_score

from benchmarks.bench import Bench, mtlkt, step
from tests.support import topics


def through_kafka(bench, log, models, partitions, count):
    kafka = bench.new_topics(partitions)
    workers = [bench.new_worker(kafka, models).start() for _ in range(count)]
    topics.wait_until(lambda: all(len(each.partitions) == partitions // count for each in workers), "the workers", 600)
    if count == 1:
        workers[0].stop()
    mtlkt("send", log, "--kafka", kafka.servers, "--prefix", kafka.prefix)
    if count == 1:
        with topics.Tail(kafka, "actions") as actions, topics.Tail(kafka, "predictions") as predictions:
            workers[0].start()
            topics.wait_until(lambda: predictions.ends()[0] > actions.ends()[0] // 3, "a third of the log", 600)
            workers[0].kill()
            assert predictions.ends()[0] < actions.ends()[0], "the log is too short to be interrupted"
        workers[0].start()
    topics.wait_until_drained(bench.cluster, kafka, 1800)
    for worker in workers:
        worker.kill()
    return topics.read_json(kafka, "predictions")


def report(name, found, replayed):
    expected = {each["event_id"]: each for each in replayed}
    assert sorted(each["event_id"] for each in found) == sorted(expected), "there is not one prediction an event"
    assert all(each["sequence"] == expected[each["event_id"]]["sequence"] for each in found)
    furthest = max(
        abs(one - other)
        for each in found
        for one, other in zip(_numbers(each), _numbers(expected[each["event_id"]]), strict=True)
    )
    answers = [each for each in found if each["p_correct"] is not None]
    auc = roc_auc_score([each["correct"] for each in answers], [each["p_correct"] for each in answers])
    print(f"{name}: {len(found):,} predictions, AUC {auc:.5f}, no number further than {furthest:.1e} from replay's")


def _numbers(prediction):
    chances = (prediction[name] for name in ("p_correct", "wheelspin", "stopout"))
    return [*(-1 if each is None else each for each in chances), *prediction["mastery"].values()]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kafka_accuracy", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", type=Path, help="use this store instead of training; an empty one gives `prior`")
    options = parser.parse_args()
    log = options.folder / "test.csv.gz"
    with Bench() as bench:
        models, out = options.models or bench.folder / "models", bench.folder / "replayed.jsonl"
        if not options.models:
            with step("Training"):
                mtlkt("train", options.folder / "train.csv.gz", "--models", models)
        mtlkt("replay", log, "--models", models, "--out", out)
        replayed = [json.loads(line) for line in out.read_text().splitlines()]
        report("replay", replayed, replayed)
        report("1 partition, with kill -9", through_kafka(bench, log, models, 1, 1), replayed)
        report("8 partitions, 2 workers", through_kafka(bench, log, models, 8, 2), replayed)


if __name__ == "__main__":
    main()

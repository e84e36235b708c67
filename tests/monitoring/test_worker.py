import time

import httpx

from tests.monitoring.scrapes import Scrape
from tests.support.topics import answer, fence, send, wait_until


def test_a_restore_is_healthy_a_stuck_commit_is_not_and_an_aborted_batch_counts_once(kafka, new_worker, tmp_path):
    gate = tmp_path / "gate"
    gate.touch()
    worker = new_worker().start(fault=f"stall={gate}")
    worker.wait_to_say("listening")

    def get(path):
        return httpx.get(worker.url + path, timeout=60, trust_env=False)

    def read(name):
        return Scrape(get("/metrics").text)(name)

    wait_until(lambda: get("/readyz").text.startswith("restoring"), "the restore")
    time.sleep(2.2)
    assert (get("/healthz").status_code, get("/readyz").status_code) == (200, 503)
    assert (read("restored_ratio"), read("served_partitions"), read("ready")) == (0, 0, 0)
    gate.unlink()
    wait_until(lambda: get("/readyz").is_success and read("served_partitions") == 2, "readiness")
    assert read("restored_ratio") == 1
    assert read("rebalances_total") >= 1

    gate.touch()
    send(kafka, [answer("ada", f"e{number}") for number in range(5)])
    wait_until(lambda: get("/healthz").status_code == 503 and read("lag_seconds") > 2, "the loop to be found stuck")
    assert (read("lag_records"), read("events_total"), get("/readyz").status_code) == (5, 0, 503)

    for partition in 0, 1:
        fence(kafka, partition)
    gate.unlink()
    wait_until(lambda: read("events_total") and get("/readyz").is_success and not read("lag_records"), "the commit")
    assert read("aborted_commits_total") >= 1
    assert (read("events_total"), read("graded_answers_total"), read("lag_seconds")) == (5, 5, 0)

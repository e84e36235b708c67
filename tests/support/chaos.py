"""Workers under a steady load, with a supervisor that restarts them, and things to do to them."""

import random
import shutil
import signal
import threading
import time
from collections import Counter
from concurrent.futures import Future
from contextlib import suppress
from itertools import islice

from kafka.errors import KafkaError

from streams.kafka.topics import open_topics
from tests.support import topics, verifier
from tests.support.topics import wait_until

PATIENCE_SECONDS = 400


class Chaos:
    """The load runs while it is entered. `done` counts the faults, and `exits` holds those that nobody caused."""

    def __init__(self, cluster, kafka, workers, seed, events_a_second):
        self.cluster, self.kafka, self.workers = cluster, kafka, workers
        self.rng, self.sent, self.done, self.exits = random.Random(seed), [], Counter(), []
        self._records, self._rate = verifier.workload(seed, students=500), events_a_second
        self._stop, self._load = threading.Event(), Future()

    def __enter__(self):
        open_topics(self.kafka)
        for worker in self.workers:
            worker.start()
        threading.Thread(target=self._send, daemon=True).start()  # After a failure, it may wait for Kafka for ever.
        return self

    def __exit__(self, error, *_):
        self._stop.set()
        if error is None:
            self._load.result(PATIENCE_SECONDS)

    def supervise(self):
        for worker in self.workers:
            if worker.process.poll() not in (None, -signal.SIGKILL):
                self.exits.append(f"status {worker.process.returncode}: {worker.log.splitlines()[-1:]}")
                worker.start(fault=worker.fault)

    def wait_until_serving(self, *workers, count=1):
        def are_serving():
            self.supervise()
            return all(len(worker.partitions) >= count for worker in workers)

        wait_until(are_serving, "workers to serve", PATIENCE_SECONDS)

    def kill(self, worker, wipe=False, fail_over=False, then=None):
        """kill -9 at a random moment, and a restart, with the fault `then`.

        With `fail_over`, it stays away until another worker has taken its partitions.
        """
        self.wait_until_serving(worker)
        time.sleep(self.rng.uniform(0.1, 0.8))
        worker.kill()
        self.done["kill -9"] += 1
        if wipe:
            shutil.rmtree(worker.state)
            self.done["wiped folder"] += 1
        if fail_over:
            self._wait_for_failover(worker)
        worker.start(fault=then)

    def await_crash(self, worker):
        """Of one that was started with the fault `crash`."""
        wait_until(lambda: self.supervise() or not worker.is_running, "a crash", PATIENCE_SECONDS)
        assert worker.process.returncode == -signal.SIGKILL, worker.log
        self.done.update(["kill -9", worker.fault])
        worker.start()

    def await_freeze(self, worker):
        """One that was started with the fault `freeze` loses its partitions, wakes up and tries to commit."""
        wait_until(lambda: self.supervise() or worker.is_frozen, "a worker to freeze", PATIENCE_SECONDS)
        frozen = worker.process
        self._wait_for_failover(worker)
        assert frozen.poll() is None, f"the frozen worker ended with {frozen.returncode}"
        frozen.send_signal(signal.SIGCONT)
        worker.wait_to_say("starting again from the last commit", PATIENCE_SECONDS)
        self.done["freeze"] += 1

    def await_progress(self):
        """Until every partition has written more predictions."""

        def ends():
            self.supervise()
            time.sleep(0.3)
            # A client that is told of a broker that has just died raises.
            with suppress(KafkaError), topics.Tail(self.kafka, "predictions") as predictions:
                return predictions.ends()
            return {}

        before = wait_until(ends, "Kafka to answer", PATIENCE_SECONDS)

        def have_grown():
            now = ends()
            return all(now.get(number, 0) > end + 20 for number, end in before.items())

        wait_until(have_grown, "new predictions", PATIENCE_SECONDS)

    def kill_broker(self, node=0):
        self.cluster.kill(node)
        self.done["kill -9 of a broker"] += 1

    def abort_input(self):
        """A second application writes events and aborts. Counted, each would shift a student's sequence."""
        seed = f"aborted-{self.done['aborted input']}"
        topics.send_in_transaction(self.kafka, list(islice(verifier.workload(seed, 500), 200)), commit=False)
        self.done["aborted input"] += 1

    def verify(self):
        """Call once the load has ended."""
        topics.wait_until_drained(self.cluster, self.kafka, PATIENCE_SECONDS, meanwhile=self.supervise)
        return topics.verify_topics(self.kafka, self.sent)

    def _wait_for_failover(self, worker):
        other = next(each for each in self.workers if each is not worker)
        self.wait_until_serving(other, count=self.kafka.partitions)
        self.done["failover"] += 1

    def _send(self):
        try:
            self._load.set_result(topics.send_steadily(self.kafka, self._chunks()))
        except Exception as error:
            self._load.set_exception(error)

    def _chunks(self):
        while not self._stop.is_set():
            chunk = list(islice(self._records, self._rate // 20))
            self.sent += chunk
            yield chunk

"""Workers under a steady load, with a supervisor that restarts them, and things to do to them."""

import random
import shutil
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from streams.kafka.topics import open_topics
from tests.support import topics, verifier
from tests.support.topics import wait_until


class Chaos:
    """The load runs while it is entered. `done` counts the faults, and `exits` holds those that nobody caused."""

    def __init__(self, cluster, kafka, workers, seed, events_a_second):
        self.cluster, self.kafka, self.workers = cluster, kafka, workers
        self.rng, self.sent, self.done, self.exits = random.Random(seed), [], Counter(), []
        self._records, self._rate = verifier.workload(seed, students=500), events_a_second
        self._stop = threading.Event()

    def __enter__(self):
        open_topics(self.kafka)
        for worker in self.workers:
            worker.start()
        self._load = ThreadPoolExecutor(1).submit(topics.send_steadily, self.kafka, self._chunks())
        return self

    def __exit__(self, error, *_):
        self._stop.set()
        if error is None:
            self._load.result(300)

    def supervise(self, *except_for):
        for worker in self.workers:
            if worker not in except_for and not worker.is_running:
                self.exits.append(worker.log.splitlines()[-1])
                worker.start()

    def wait_until_serving(self, *workers, away=(), count=1):
        def are_serving():
            self.supervise(*away)
            return all(len(worker.partitions) >= count for worker in workers)

        wait_until(are_serving, "workers to serve", 240)

    def kill(self, worker, wipe=False, fail_over=False):
        """kill -9 at a random moment. With `fail_over`, it stays away until another has taken its partitions."""
        self.wait_until_serving(worker)
        time.sleep(self.rng.uniform(0.1, 0.8))
        worker.kill()
        self.done["kill -9"] += 1
        if wipe:
            shutil.rmtree(worker.state)
            self.done["wiped folder"] += 1
        if fail_over:
            self._wait_for_failover(worker)
        worker.start()

    def crash_at(self, worker, step):
        """The worker is killed, and its next life ends with kill -9 at this step of a commit."""
        worker.kill()
        worker.start(fault=f"crash={step}")
        wait_until(lambda: self.supervise(worker) or not worker.is_running, f"a crash {step}", 240)
        if worker.process.returncode == -signal.SIGKILL:
            self.done.update(["kill -9", f"crash {step}"])
        else:
            self.exits.append(worker.log.splitlines()[-1])
        worker.start()

    def freeze(self, worker):
        """It stops with a transaction open, loses its partitions, wakes up and tries to commit."""
        worker.kill()
        worker.start(fault="freeze=before-commit")
        wait_until(lambda: self.supervise() or worker.is_frozen, "a worker to freeze", 240)
        self._wait_for_failover(worker)
        worker.process.send_signal(signal.SIGCONT)
        worker.wait_to_say("starting again from the last commit")
        self.done["freeze"] += 1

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
        topics.wait_until_drained(self.cluster, self.kafka, 300, meanwhile=self.supervise)
        return topics.verify_topics(self.kafka, self.sent)

    def _wait_for_failover(self, worker):
        other = next(each for each in self.workers if each is not worker)
        self.wait_until_serving(other, away=[worker], count=self.kafka.partitions)
        self.done["failover"] += 1

    def _chunks(self):
        while not self._stop.is_set():
            chunk = list(islice(self._records, self._rate // 20))
            self.sent += chunk
            yield chunk

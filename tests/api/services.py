"""Either engine as its users run it: real processes, with a file of tokens."""

import json
from contextlib import ExitStack, contextmanager
from urllib.parse import quote

import httpx
import msgspec

from tests.support.serving import serving, wait_for
from tests.support.topics import Tail
from tests.support.workers import Worker

CLASS, OTHER_CLASS = "class-0001", "class-0002"
TOKENS = {
    "admin": {"scopes": ["admin"]},
    "write": {"scopes": ["write"]},
    "read": {"scopes": ["read"]},
    "metrics": {"scopes": ["metrics"]},
    "teacher": {"scopes": ["read"], "classes": [CLASS]},
    "other": {"scopes": ["read"], "classes": [OTHER_CLASS]},
}


def secret(name):
    return f"secret-of-{name}-0123456789"


def bearer(name):
    return {"Authorization": f"Bearer {secret(name)}"}


def write_tokens(file, tokens=TOKENS):
    tables = ({"secret": secret(name), **fields} for name, fields in tokens.items())
    lines = (
        f"[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        for name, table in zip(tokens, tables, strict=True)
    )
    file.write_text("\n".join(lines))
    return file


def path(kind, text):
    return f"/v1/{kind}/{quote(text, safe='').replace('.', '%2E')}"


def answer(student_id, correct=True, **more):
    return {"student_id": student_id, "question_id": "q", "skill_ids": ["k"], "correct": correct, **more}


class Service:
    """`clients` has one for each process, with the admin's token. `predictions` is a `Tail`, on Kafka."""

    def __init__(self, clients, outputs, predictions=None):
        self.clients, self.client, self._outputs, self._predictions = clients, clients[0], outputs, predictions

    @property
    def output(self):
        return "".join(read() for read in self._outputs)

    def send(self, events):
        """Their predictions, each student's in order, once they can be read."""
        seen = len(self._predictions.catch_up()) if self._predictions else 0
        reply = self.client.post("/v1/events", content=msgspec.json.encode(events))
        assert reply.json()["rejected"] == []
        if self._predictions is None:
            return reply.json()["predictions"]

        def arrived():
            found = [json.loads(record.value) for record in self._predictions.catch_up()[seen:]]
            return len(found := [each for each in found if each["action"] != "close"]) == len(events) and found

        return wait_for(arrived, 60)

    def wait_until_quiet(self):
        """Until every worker's statistics have all the events: they hear of each other's within seconds."""
        newcomer = {"questions": [{"skill_ids": ["k"]}]}

        def agree():
            replies = (self.client.post(f"/v1/students/nobody-{i}/predict", json=newcomer) for i in range(8))
            return len({reply.content for reply in replies}) == 1

        wait_for(agree, 60)

    def get(self, url, **parameters):
        """The reply, which every process must give alike."""
        replies = [client.get(url, params=parameters) for client in self.clients]
        assert [reply.status_code for reply in replies] == [200] * len(replies), [reply.text for reply in replies]
        assert all(reply.content == replies[0].content for reply in replies), [reply.text for reply in replies]
        return replies[0].json()


def client_of(url):
    return httpx.Client(base_url=url, headers=bearer("admin"), timeout=60, trust_env=False)


@contextmanager
def embedded(folder, models):
    tokens = write_tokens(folder / "tokens.toml")
    with serving(folder, "--models", models, "--tokens", tokens, "--train-every", "off") as served:
        served.client.headers.update(bearer("admin"))
        service = Service([served.client], [served.output.read_text])
        service.folder = folder
        yield service


def wait_until_shared(workers):
    def is_shared():
        assert all(worker.is_running for worker in workers), [worker.log for worker in workers]
        held = [worker.partitions for worker in workers]
        return all(held) and len({number for its in held for number in its}) == sum(map(len, held))

    wait_for(is_shared)


@contextmanager
def two_workers(folder, models, kafka):
    tokens = write_tokens(folder / "tokens.toml")
    workers = [Worker(kafka, folder / name, "--tokens", tokens, models=models) for name in "ab"]
    with ExitStack() as stack:
        for worker in workers:
            stack.callback(worker.kill)
            worker.start()
        wait_until_shared(workers)
        clients = [stack.enter_context(client_of(worker.url)) for worker in workers]
        outputs = [lambda worker=worker: worker.log for worker in workers]
        service = Service(clients, outputs, stack.enter_context(Tail(kafka, "predictions")))
        service.workers, service.kafka = workers, kafka
        yield service

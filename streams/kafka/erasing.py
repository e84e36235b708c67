"""Erasure on Kafka. It travels on the actions topic, so it comes after all of the student's events that wait there.

The record is signed: being allowed to send events is not being allowed to erase.
"""

import asyncio
import hmac
import logging
import re
import shutil
import time
from collections.abc import Container
from pathlib import Path
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from mtlkt import keys
from mtlkt.errors import MtlktError
from mtlkt.state.erasure import born_by
from streams.engine import Unavailable
from streams.erasure import ERASED, Ledger, Receipt, milliseconds, read_receipt, with_receipt
from streams.kafka.clients import dispose, disposed, new_producer, reading, send_records
from streams.kafka.homes import homes
from streams.kafka.identity import read_state
from streams.kafka.partition import Partition
from streams.kafka.settings import KafkaSettings
from streams.kafka.topics import Topics, open_topics

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 10
_MARK = b'{"erase":'
_LEDGER_SECONDS = 5
_NOBODY = bytes(len(keys.log_key("", 0)))
_LONGEST_QUIET_SECONDS = 43_200
_UNUSED_FOLDER_SECONDS = 86_400


def _record(lineage: str, student_id: bytes) -> bytes:
    return _MARK + b'"%s"}' % hmac.digest(lineage.encode(), student_id, "sha256").hex().encode()


class Eraser:
    """A worker's side."""

    def __init__(self, ledger: Ledger, lineage: str) -> None:
        self._ledger, self._lineage = ledger, lineage
        self._stirred: dict[int, float] = {}  # When, for each partition.

    def places(self, records: list[Any]) -> list[int]:
        """Of the erasures among these records. One with a wrong signature is left to be rejected as a bad event."""
        marked = [place for place, record in enumerate(records) if (record.value or b"").startswith(_MARK)]
        return [
            i for i in marked if hmac.compare_digest(records[i].value, _record(self._lineage, records[i].key or b""))
        ]

    async def apply(self, partition: Partition, record: Any) -> None:
        digest, when = keys.student_digest(record.key.decode()), milliseconds(time.time())
        adding = asyncio.ensure_future(asyncio.to_thread(self._ledger.add, digest, when))
        await asyncio.wait([adding], timeout=_LEDGER_SECONDS)
        await _commit(partition, digest, when, adding.done() and adding.result(), record.offset + 1)

    async def settle(self, partition: Partition) -> None:
        """Before a table is used: give it the erasures that only the ledger has, and the ledger those it lacks."""
        for digest in born_by(partition.table, self._ledger.seconds()):
            log.warning("partition %d had a student who was erased after its backup: erasing", partition.number)
            await _commit(partition, digest, self._ledger.times[digest], True, partition.next_input)
        if lacking := self._ledger.lacks(partition.table):  # A store that is away must not hold up a failover.
            asyncio.get_running_loop().run_in_executor(None, self._ledger.add_all, lacking)

    async def purge(self, partition: Partition) -> None:
        """A chore. Kafka compacts only closed segments, and closes an old one only when a record arrives for it.

        So a partition that has had an erasure is never quiet: it gets a record ever more rarely, then twice a day.
        """
        partition.purger.tick()
        if latest := partition.table.get([ERASED])[0]:
            now = time.time()
            pause = min((now - read_receipt(latest).time / 1000) / 4, _LONGEST_QUIET_SECONDS)
            if now - self._stirred.get(partition.number, 0) > pause:
                self._stirred[partition.number] = now
                await partition.commit({"log": [(_NOBODY, None)]}, {}, {}, partition.next_input)


async def _commit(partition: Partition, digest: bytes, when: int, in_ledger: bool, next_input: int) -> None:
    erased, _ = with_receipt(partition.table, digest, when, in_ledger)
    await partition.commit({"log": [(key, None) for key in erased.log_keys]}, {}, erased.rows, next_input)


def drop_unused_folders(folder: Path, in_use: Container[int]) -> None:
    """The copy of a partition that has moved away hears of no erasure, so it is kept for a day and no longer."""
    for path in folder.iterdir():
        name = re.fullmatch(r"([0-9]+)(\.old)?", path.name)
        is_unused = name and (name[2] or int(name[1]) not in in_use)
        if is_unused and path.exists() and time.time() - path.stat().st_mtime > _UNUSED_FOLDER_SECONDS:
            discarded = path.with_suffix(".old")  # Or a crash could leave half a database under its name.
            shutil.rmtree(discarded, ignore_errors=True)
            if not name[2]:  # type: ignore[index]
                shutil.rmtree(path.rename(discarded))


async def request_erasure(topics: Topics, lineage: str, student_id: str, patience: float) -> Receipt | None:
    """Publish an erasure, and watch the changelog for its receipt. None if its worker has not come to it in time."""
    settings, key, is_published = topics.settings, student_id.encode(), False
    home, receipt_key = int(homes([key], topics.partitions)[0]), ERASED + keys.student_digest(student_id)
    changelog, producer = TopicPartition(settings.topic("changelog"), home), new_producer(settings)
    options = {"isolation_level": "read_committed", "fetch_max_wait_ms": 100}
    try:
        async with asyncio.timeout(PATIENCE_SECONDS) as deadline, reading(settings, **options) as reader:
            reader.assign([changelog])
            reader.seek(changelog, (await reader.end_offsets([changelog]))[changelog])
            await producer.start()
            await send_records(producer, settings.topic("actions"), home, [(key, _record(lineage, key))])
            is_published = True
            deadline.reschedule(asyncio.get_running_loop().time() + patience)
            while True:
                for record in (await reader.getmany(timeout_ms=100)).get(changelog, ()):
                    if record.key == receipt_key:
                        return read_receipt(record.value)
    except (KafkaError, TimeoutError) as error:
        if not is_published:
            raise Unavailable(f"Kafka did not confirm the erasure ({str(error) or 'no answer'}): ask again") from None
        return None
    finally:
        dispose(producer)


def erase_in_topics(student_ids: list[str], settings: KafkaSettings) -> list[Receipt | None]:
    topics, state = open_topics(settings, create=False), read_state(settings)
    if state is None:
        raise MtlktError(f"no worker has yet served the topics {settings.prefix}.*: start one first")

    async def erase_each() -> list[Receipt | None]:
        receipts: list[Receipt | None] = []
        try:
            for student_id in student_ids:  # Once a worker is found to be away, the rest are not waited for.
                patience = 0 if None in receipts else PATIENCE_SECONDS
                receipts.append(await request_erasure(topics, state.identity.lineage, student_id, patience))
        finally:
            await disposed()
        return receipts

    return asyncio.run(erase_each())

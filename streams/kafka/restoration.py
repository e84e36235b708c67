"""Partitions that are being restored, in the background of those that are served."""

import asyncio
from collections.abc import Set
from pathlib import Path

from streams.kafka.clients import finish_all
from streams.kafka.partition import Partition
from streams.kafka.topics import Topics

_AT_ONCE = 8


class Restoration:
    """It starts when it is made. Once `task` has succeeded, take the `partitions` out. In any case, close it."""

    def __init__(self, topics: Topics, folder: Path, numbers: Set[int]) -> None:
        self.numbers, self._topics, self._folder = numbers, topics, folder
        self.partitions: dict[int, Partition] = {}  # Those whose turn has come.
        self._turn = asyncio.Semaphore(_AT_ONCE)
        self.task = asyncio.ensure_future(finish_all(map(self._open, sorted(numbers))))

    @property
    def share_done(self) -> float:
        return sum(partition.restored for partition in self.partitions.values()) / len(self.numbers)

    async def stop(self) -> None:
        """After this, its folders can be opened again."""
        while not self.task.done():  # A client can swallow a cancellation.
            self.task.cancel()
            await asyncio.wait([self.task], timeout=0.05)
        self.close()

    def close(self) -> None:
        if not self.task.cancel() and not self.task.cancelled():
            self.task.exception()  # Or asyncio would report it.
        while self.partitions:
            self.partitions.popitem()[1].close()

    async def _open(self, number: int) -> None:
        async with self._turn:
            partition = self.partitions[number] = Partition(self._topics, number, self._folder / str(number))
            await partition.open()

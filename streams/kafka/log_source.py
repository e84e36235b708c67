"""The log topic, as the periodic trainer reads it."""

from collections.abc import Iterator

import msgspec

from mtlkt.errors import MtlktError
from streams.identity import Identity
from streams.kafka.identity import State, read_state
from streams.kafka.reader import TopicReader
from streams.kafka.settings import KafkaSettings


class KafkaLog:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings

    def origin(self) -> str:
        return self._state().name

    def identity(self) -> Identity:
        return self._state().identity

    def read(self, position: bytes | None) -> Iterator[tuple[list[tuple[bytes, bytes | None]], bytes]]:
        """What has been committed since `position`, in chunks, each with the position after it."""
        offsets = msgspec.json.decode(position or b"{}", type=dict[int, int])
        with TopicReader(self._settings, "log") as reader:
            for chunk in reader.read(dict(offsets)):
                offsets[chunk.partition] = chunk.next_offset
                yield chunk.rows, msgspec.json.encode(offsets)

    def _state(self) -> State:
        if (state := read_state(self._settings)) is None:
            raise MtlktError(f"no worker has yet served the topics {self._settings.prefix}.*: start one first")
        return state

"""Getting past a record with a header whose name is not UTF-8. Brokers accept one, and aiokafka's parser raises."""

from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.record import memory_records
from aiokafka.record.default_records import _DefaultRecordBatchPy, _DefaultRecordPy
from aiokafka.record.util import decode_varint


class _BatchWithoutHeaders(_DefaultRecordBatchPy):
    _pos: int

    def _read_msg(self) -> Any:
        length, start = decode_varint(self._buffer, self._pos)
        _, at = decode_varint(self._buffer, start + 1)  # After the attributes, the time, which we do not use.
        offset, at = decode_varint(self._buffer, at)
        key_and_value = []
        for _ in range(2):
            size, at = decode_varint(self._buffer, at)
            key_and_value.append(None if size < 0 else bytes(self._buffer[at : at + size]))
            at += max(size, 0)
        self._pos = start + length
        return _DefaultRecordPy(self.base_offset + offset, self.max_timestamp, self.timestamp_type, *key_and_value, [])


def stop_reading_headers() -> bool:
    """Use a slower parser for the rest of this process's life. False if it is in use already."""
    is_new = memory_records.DefaultRecordBatch is not _BatchWithoutHeaders
    memory_records.DefaultRecordBatch = _BatchWithoutHeaders
    fetcher.MemoryRecords = memory_records._MemoryRecordsPy
    return is_new

"""Between records and frames. JSON is the bridge: both ends of it are compiled, and events are checked on the way."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import msgspec
import polars as pl
from msgspec import inspect

from trainer.logs.times import UTC_TIME

encode_lines = msgspec.json.Encoder().encode_lines
_SCALARS: dict[type, Any] = {inspect.BoolType: pl.Boolean, inspect.IntType: pl.Int64, inspect.FloatType: pl.Float64}


def field_types(kind: type[msgspec.Struct]) -> dict[str, inspect.Type]:
    """Each field's type, apart from None."""
    info = inspect.type_info(kind)
    assert isinstance(info, inspect.StructType)
    return {f.name: f.type.types[0] if isinstance(f.type, inspect.UnionType) else f.type for f in info.fields}


class Framer:
    """Makes frames of one kind of record. A mapping becomes JSON text, as its keys differ from row to row."""

    def __init__(self, kind: type[msgspec.Struct]) -> None:
        types = field_types(kind)
        self._times = [name for name, type_ in types.items() if isinstance(type_, inspect.DateTimeType)]
        self._mappings = [name for name, type_ in types.items() if isinstance(type_, inspect.DictType)]
        self._schema = {
            name: pl.List(pl.String)
            if isinstance(type_, inspect.CollectionType)
            else _SCALARS.get(type(type_), pl.String)
            for name, type_ in types.items()
        }
        self._defaults = {f.name: f.default for f in msgspec.structs.fields(kind) if isinstance(f.default, str)}

    def __call__(self, records: Sequence[Any]) -> pl.DataFrame:
        schema = {name: type_ for name, type_ in self._schema.items() if name not in self._mappings}
        frame = (
            pl.read_ndjson(BytesIO(encode_lines(records)), schema=schema) if records else pl.DataFrame(schema=schema)
        )
        return frame.with_columns(
            *(pl.col(name).str.to_datetime("%+", time_unit="us", cache=False).cast(UTC_TIME) for name in self._times),
            *(pl.col(name).fill_null(default) for name, default in self._defaults.items()),
            *(_json_texts(name, [getattr(record, name) for record in records]) for name in self._mappings),
        ).select(list(self._schema))


def _json_texts(name: str, values: list[Any]) -> pl.Series:
    return pl.Series(name, encode_lines(values).decode().split("\n")[:-1], pl.String)

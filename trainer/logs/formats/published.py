"""What the readers of exports with fixed column names share."""

from collections.abc import Mapping

import polars as pl
from xxhash import xxh3_64_hexdigest

from trainer.logs import cells
from trainer.logs.columns import chosen_columns, listed
from trainer.logs.source import Source
from trainer.logs.tables import Table, plain

_LONGEST_ID = 500
_LONGEST_ANSWER = 1000


def find_columns(source: Source, table: Table, names: Mapping[str, str], needed: tuple[str, ...]) -> dict[str, int]:
    """`names` gives each field its published names, best first and joined by `|`. `--column` overrides them."""
    first = {plain(name): at for at, name in reversed(list(enumerate(table.header)))}
    places = {
        field: found[0]
        for field, choices in names.items()
        if (found := [first[name] for name in map(plain, choices.split("|")) if name in first])
    }
    for field, found in chosen_columns(source, table.header).items():
        if len(found) > 1 or field == "response_seconds":
            raise source.error(f"--column {field}: {source.summary.format} cannot be read so; add --format table")
        places.pop(field, None)
        places |= dict.fromkeys([field], found[0]) if found else {}
    if lacking := [names[field].split("|")[0] for field in needed if field not in places]:
        raise source.error(f"{source.summary.format} needs the column {lacking[0]!r}. {listed(table.header)}")
    source.summary.mapping = {field: table.header[at].strip() for field, at in places.items() if field[0] != "_"}
    return places


def milliseconds(source: Source, frame: pl.DataFrame) -> pl.DataFrame:
    """The published files have some negative times. The answer is good, and its time unknown."""
    if "response_ms" not in frame or not (frame["response_ms"] < 0).any():
        return frame
    source.note("negative response times were read as unknown")
    return frame.with_columns(pl.when(pl.col("response_ms") >= 0).then("response_ms"))


def answers() -> cells.Parser:
    """An essay is cut short: it must not cost the row."""
    return cells.Parser(lambda texts: texts.str.head(_LONGEST_ANSWER), str)


def shortened(ids: pl.Series) -> pl.Series:
    """Ids made of titles can pass an event's limit. A hash keeps the ones that begin alike apart."""
    long = ids.filter(ids.str.len_chars() > _LONGEST_ID).unique()
    if long.is_empty():
        return ids
    return ids.replace({text: f"{text[: _LONGEST_ID - 17]}#{xxh3_64_hexdigest(text.encode())}" for text in long})


def event_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """Without the reader's own working columns."""
    return frame.select(name for name in frame.columns if name == "_line" or not name.startswith("_"))

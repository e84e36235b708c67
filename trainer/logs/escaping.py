"""Text in a CSV file stays text: an apostrophe goes before what a spreadsheet would run, or our reader would tidy."""

import polars as pl

_RISKY = r"'*(?:[=+\-@\s]|\d+[.,]0+$|\d[.,]\d+E\+\d\d$|(?s:.*)\s'*$)"


def escape(cells: pl.Expr) -> pl.Expr:
    guarded = (pl.lit("'") + cells).str.replace(r"(\s'*)$", "${1}'")
    return pl.when(cells.str.contains(f"^{_RISKY}")).then(guarded).otherwise(cells).name.keep()


def unescape(cells: pl.Series) -> pl.Series:
    escaped = cells.str.contains(f"^'{_RISKY}").fill_null(False)
    if not escaped.any():
        return cells
    return cells.str.slice(1).str.replace(r"(\s'*)'$", "${1}").zip_with(escaped, cells)

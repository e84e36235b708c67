"""What a line of the table measures, the bar that it must reach, and the table itself."""

import sys
from typing import NamedTuple

from rich import box
from rich.table import Column, Table

SIZES = ("small", "large")


class Work(NamedTuple):
    """With `rate`, a figure must be at least its bar. Without, it must be under it."""

    label: str
    unit: str
    must: float | None = None
    aim: float | None = None
    rate: bool = False

    def show(self, value):
        if value is None:
            return ""
        return f"{value:,.0f}{self.unit}" if value >= 100 else f"{value:.3g}{self.unit}"

    def meets(self, value, bar):
        return bar is None or (value >= bar if self.rate else value < bar)


class Figure(NamedTuple):
    work: Work
    size: str
    given: str  # The input, in a few words.
    value: float

    def __str__(self):
        work = self.work
        mark = "" if work.meets(self.value, work.aim) else " *"
        return work.show(self.value) + (mark if work.meets(self.value, work.must) else " SHORT")


class Results:
    def __init__(self):
        self._rows, self.failures = {}, {}

    def add(self, figure):
        """Lines that share a measurement may each give it."""
        row = self._rows.setdefault(figure.work, {})
        if figure.size not in row:
            row[figure.size] = figure
            print(f"= {figure.work.label}; {figure.given}: {figure}", file=sys.stderr, flush=True)

    def table(self, title):
        small, large, must, aim = (Column(name, justify="right") for name in ("Small", "Large", "Must reach", "Aim"))
        caption = "SHORT: misses what it must reach. *: misses only its aim."
        table = Table("Work", "Inputs", small, large, must, aim, title=title, caption=caption, box=box.MARKDOWN)
        for work, row in self._rows.items():
            inputs = "; ".join(figure.given for figure in row.values())
            bars = (
                "" if bar is None else f"{'≥' if work.rate else '<'} {work.show(bar)}" for bar in (work.must, work.aim)
            )
            table.add_row(work.label, inputs, *(str(row.get(size, "")) for size in SIZES), *bars)
        for line, cause in self.failures.items():
            table.add_row(f"The line `{line}`", cause, "FAILED", "FAILED")
        return table

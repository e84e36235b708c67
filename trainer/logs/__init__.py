"""Logs in, events out: `open_log` for any size, `read_log` for a notebook, and `write_records` for results."""

from trainer.logs.log import Log, open_log, read_log
from trainer.logs.options import ReadOptions
from trainer.logs.summary import Refusal, Summary
from trainer.logs.writing import write_records

__all__ = ["Log", "ReadOptions", "Refusal", "Summary", "open_log", "read_log", "write_records"]

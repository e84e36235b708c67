"""Logs on standard error: plain on a terminal, and otherwise one JSON object a line."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime
from typing import Any


class _Plain(logging.Formatter):
    def formatException(self, error: Any) -> str:
        """Where it happened and of what kind it was. Its text may quote any value, such as a student's id."""
        kind, _, frames = error
        return f"Traceback (most recent call last):\n{''.join(traceback.format_tb(frames))}{kind.__name__}"


class _Json(_Plain):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info and record.exc_info[0]:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


def start_logging() -> None:
    handler = logging.StreamHandler()
    plain = _Plain("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(plain if sys.stderr.isatty() else _Json())
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    sys.excepthook = lambda *error: logging.getLogger("streams").critical("ended by an error", exc_info=error)
    for package in ("streams", "trainer"):
        logging.getLogger(package).setLevel(logging.INFO)

"""Rounds on a schedule, for as long as the process lives."""

import logging
import time
from collections.abc import Callable
from typing import NoReturn

from mtlkt.errors import MtlktError
from trainer.periodic.rounds import PeriodicTrainer, Round

log = logging.getLogger(__name__)


def train_every(
    trainer: PeriodicTrainer, seconds: float, look_seconds: float, report: Callable[[Round], None]
) -> NoReturn:
    """Start a round now and every `seconds`. In between, bring the cache up to date every `look_seconds`.

    While there is no trained version, or the log or the store is out of reach, each look tries a round.
    """
    due = time.monotonic()
    while True:
        began = time.monotonic()
        try:
            if began < due:
                trainer.catch_up()
            else:
                result = trainer.round()
                report(result)
                if result.outcome != "skipped" or trainer.store.current():
                    due = began + seconds
        except (MtlktError, OSError) as error:
            log.error("the round failed: %s", error)
        except Exception:
            log.exception("the round failed")
            due = began + seconds
        wake = min(due if due > began else began + seconds, time.monotonic() + look_seconds)
        time.sleep(max(0.0, wake - time.monotonic()))

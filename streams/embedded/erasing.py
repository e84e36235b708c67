"""Erasure from a state folder."""

import logging
import time
from pathlib import Path

from mtlkt import keys
from mtlkt.state.erasure import born_by
from streams.embedded.retraining import cache_folder
from streams.embedded.state import State
from streams.erasure import Ledger, Receipt, milliseconds, with_receipt
from streams.purging import Purger
from trainer.periodic.cache import LogCache
from trainer.store import ModelStore

log = logging.getLogger(__name__)


def commit_erasure(state: State, digest: bytes, when: int, in_ledger: bool) -> Receipt:
    erased, receipt = with_receipt(state.table, digest, when, in_ledger)
    state.erase(erased.log_keys, erased.rows)
    return receipt


def settle(state: State, ledger: Ledger) -> None:
    """Before a state is used: give it the erasures that only the ledger has, and the ledger those that only it has."""
    overdue = born_by(state.table, ledger.seconds())
    for digest in overdue:
        commit_erasure(state, digest, ledger.times[digest], in_ledger=True)
    if overdue:
        log.warning("%s had students who were erased after its backup: erased %d again", state.folder, len(overdue))
    ledger.add_all(ledger.lacks(state.table))


def erase_from_folder(folder: Path, store: ModelStore, student_ids: list[str]) -> list[Receipt]:
    """From a state that no engine is serving. When this returns, the students' bytes are gone from its files."""
    with State.snapshot(folder) as snapshot:
        identity = snapshot.identity()
    identity.require_current_format(folder)
    ledger, receipts = Ledger(store, identity.lineage), []
    with State.open(folder) as state:
        for student_id in student_ids:
            digest, when = keys.student_digest(student_id), milliseconds(time.time())
            receipts.append(commit_erasure(state, digest, when, ledger.add(digest, when)))
            LogCache(cache_folder(folder)).forget(student_id)
        Purger(state.table).purge_now()
    return receipts

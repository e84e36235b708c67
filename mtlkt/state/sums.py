"""A table's own share of the difficulty sums, and the names of their ids."""

from operator import not_

import numpy as np

from mtlkt import keys
from mtlkt.fold.layout import SUMS
from mtlkt.shares import Share, keep_sums, recall_sums
from mtlkt.state.packing import as_bytes, hash_keys
from mtlkt.state.workspace import Workspace
from mtlkt.statistics import WIDTH
from mtlkt.table import Rows

_NEW = bytes(SUMS.itemsize)


def grown(space: Workspace, share: Share) -> tuple[Rows, Rows]:
    """The rows of sums that the fold has added to, and the names of the ids that are new to the table."""
    totals, touched = space.statistics, space.touched_sums
    hashes, is_new = totals.index.hashes[touched], np.zeros(len(touched), bool)
    before, places = np.empty((len(touched), WIDTH)), np.empty(len(touched), np.int64)
    if len(unknown := places[: recall_sums(share.sums, touched, before, places)]):
        stored = space.table.get(hash_keys(keys.SUMS, hashes[unknown]))
        before[unknown] = np.frombuffer(b"".join([row or _NEW for row in stored])).reshape(-1, WIDTH)
        is_new[unknown] = list(map(not_, stored))
    own = totals.sums.take(touched, axis=0)
    own -= space.sums_before
    own += before
    keep_sums(share.sums, touched, own)

    changed = (own != before).any(axis=1) | is_new
    rows: Rows = dict(zip(hash_keys(keys.SUMS, hashes[changed]), as_bytes(own[changed]), strict=True))
    named = ((hashed, space.columns.names.get(hashed)) for hashed in hashes[is_new].tolist())
    return rows, {keys.name_key(hashed): bytes([name[0]]) + name[1].encode() for hashed, name in named if name}

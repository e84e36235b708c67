"""Who is in which class. A student joins a class with their first action that names it."""

from collections.abc import Iterable, Sequence

from mtlkt import keys
from mtlkt.columns import CLOSE
from mtlkt.events import Event
from mtlkt.index import combine, number
from mtlkt.state.workspace import Workspace
from mtlkt.table import Rows, Table

_SIZE_BYTES = 4


def unpack_class(row: bytes) -> tuple[str, int]:
    """Its id, and how many of this table's students it has."""
    return row[_SIZE_BYTES:].decode(), int.from_bytes(row[:_SIZE_BYTES], "little")


def classes_of(table: Table, student_key: bytes) -> list[str]:
    return sorted(row.decode() for _, row in table.scan(*keys.span(student_key + keys.MEMBERSHIP)))


def joined(space: Workspace, events: Sequence[Event]) -> Rows:
    """The table is asked only about a student whose class is not that of their last batch."""
    rows, owners = space.columns.rows, space.desk.slots["student"]
    named = rows["classroom"]
    places = ((named != space.old_classes[owners]) & (named != 0) & (rows["action"] != CLOSE)).nonzero()[0]
    if not len(places):
        return {}
    places = places[number(combine(rows["student"][places], named[places]))[1]]
    pairs = [
        (space.student_keys[owner], keys.packed(hashed))
        for owner, hashed in zip(owners[places].tolist(), named[places].tolist(), strict=True)
    ]
    membership_keys = [student + keys.MEMBERSHIP + classroom for student, classroom in pairs]
    changes: Rows = {}
    newcomers = []
    for place, (student, classroom), key, known in zip(
        places.tolist(), pairs, membership_keys, space.table.get(membership_keys), strict=True
    ):
        if known is None:
            class_id = (events[place].class_id or "").encode()
            changes[key] = class_id
            changes[_member_key(classroom, student)] = events[place].student_id.encode()
            newcomers.append((classroom, class_id))
    return changes | _resized(space.table, newcomers, 1)


def left(table: Table, student_key: bytes) -> Rows:
    """Take the student out of every class."""
    memberships = [(key[-8:], row) for key, row in table.scan(*keys.span(student_key + keys.MEMBERSHIP))]
    changes: Rows = {_member_key(classroom, student_key): None for classroom, _ in memberships}
    return changes | _resized(table, memberships, -1)


def _member_key(classroom: bytes, student_key: bytes) -> bytes:
    return keys.MEMBERS + classroom + student_key[len(keys.STUDENTS) :]


def _resized(table: Table, classes: Iterable[tuple[bytes, bytes]], step: int) -> Rows:
    """`classes` has a hash and an id for each student who joins or leaves."""
    steps: dict[tuple[bytes, bytes], int] = {}
    for each in classes:
        steps[each] = steps.get(each, 0) + step
    class_keys = [keys.CLASSES + classroom for classroom, _ in steps]
    changes: Rows = {}
    for key, row, ((_, class_id), change) in zip(class_keys, table.get(class_keys), steps.items(), strict=True):
        size = change + (unpack_class(row)[1] if row else 0)
        changes[key] = size.to_bytes(_SIZE_BYTES, "little") + class_id if size else None
    return changes

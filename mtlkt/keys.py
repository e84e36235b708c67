"""The keys of the tracker's rows. No key holds an id as text.

s <student>                    counters, the last few answers of the attention memory, the latest event ids
s <student> o                  the memory's older answers
s <student> k <skill>          the student's rating and counters on a skill
s <student> e <unit>           an episode; its unit is an assignment, a skill or a question
s <student> p <page>           older event ids
s <student> c <class>          the id of one of the student's classes
t <due> <student>              when to look for the student's absence; the row is the student's id
d <hash>                       this table's own difficulty sums
n <hash>                       the id behind a hash: its kind, then its text
c <class>                      how many students it has here, then its id
m <class> <student>            the id of one of its students
r <class> <hour> <student> <unit>   an episode that needs help; the row is the student's id
q <question>                   its skills, and counts of its wrong answers
q <question> <answer>          the text of a common wrong answer
l <skill> <question>           the question is about the skill

Other first bytes are free for the engines.
"""

from enum import IntEnum

from xxhash import xxh3_64_intdigest, xxh3_128_digest

STATE_FORMAT = 1
DIGEST_BYTES = 16

STUDENTS, TIMERS, SUMS, NAMES = b"s", b"t", b"d", b"n"
CLASSES, MEMBERS, AT_RISK, QUESTIONS, LINKS = b"c", b"m", b"r", b"q", b"l"
SKILL, EPISODE, OLDER, PAGE, MEMBERSHIP = b"k", b"e", b"o", b"p", b"c"


class Kind(IntEnum):
    """The seed of an id's hash, so that question 7 is not skill 7."""

    QUESTION = 1
    SKILL = 2
    ASSIGNMENT = 3
    TEMPLATE = 4
    CLASS = 5


def hash_id(kind: Kind, text: str) -> int:
    return xxh3_64_intdigest(text.encode(), kind)


def student_digest(student_id: str) -> bytes:
    """Sixteen bytes: with eight, two of ten million students might share a state."""
    return xxh3_128_digest(student_id.encode())


def log_key(student_id: str, sequence: int) -> bytes:
    """A student's log records sort together, in order."""
    return student_digest(student_id) + sequence.to_bytes(8, "big")


def student_key(student_id: str) -> bytes:
    return STUDENTS + student_digest(student_id)


def packed(hashed: int) -> bytes:
    """A hash, as it stands in a key."""
    return hashed.to_bytes(8, "little")


def last_hash(key: bytes) -> int:
    return int.from_bytes(key[-8:], "little")


def name_key(hashed: int) -> bytes:
    return NAMES + packed(hashed)


def span(prefix: bytes) -> tuple[bytes, bytes]:
    """The bounds of a scan for every key that starts with `prefix`."""
    stem = prefix.rstrip(b"\xff")
    return prefix, stem[:-1] + bytes([stem[-1] + 1])

"""The records that are stored. A change here is a new `keys.STATE_FORMAT`. All zeros is a valid new record."""

from typing import NamedTuple

import numpy as np

from mtlkt.jit import part

WINDOW = 100  # Answers in the attention memory.
EPISODE_ROWS = 200  # Actions that an episode keeps. After that its risks hold.


def fields(kind: str, names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names.split()]


class Tape(NamedTuple):
    """One run of items for each owner, with room after it. The fold only appends, so a slice of it never changes."""

    items: np.ndarray
    begin: np.ndarray
    end: np.ndarray


@part
def append(tape: Tape, owner: int) -> int:
    """Return the place of the owner's new item."""
    tape.end[owner] += 1
    return tape.end[owner] - 1


# The units that a student worked on last, latest first. Each is 24 bits of its hash, then the averaged residual on it
# as a byte in which 128 is 0. It tells the risk model which course the student follows, and what went badly in it.
TRAIL = ("trail", "<u4", (16,))

STUDENT = np.dtype(
    [
        ("time", "<f8"),  # The latest timestamp.
        *fields("<f8", "born arrived"),  # When the first event arrived, and the latest action.
        ("timer", "<f8"),  # No open episode can be 7 days old before this.
        ("id_time", "<f8"),  # The latest timestamp of an event with an id.
        ("sealed_time", "<f8"),  # No event with a sealed id is later than this.
        *fields("<u8", "last_unit problem classroom"),
        *fields("<u4", "sequence sealed answers problems right session_answers episodes mastered wheelspun"),
        ("clock", "<u4"),  # The whole half hours of each gap, added up. Finer than that, a gap is a response time.
        *fields("<f4", "ability certainty residual session_residual"),
        ("trends", "<f4", (3,)),  # The residual, averaged at three rates.
        *fields("<f4", "form retry_trend retry_fast_trend haste_trend pace_trend help_trend easiness_trend"),
        *fields("<f4", "wheelspin_trend leaving_trend"),
        TRAIL,
        # The problem in hand. `history` is its last four actions, as digits in base 5, where 0 is none.
        *fields("<u4", "attempts hints history"),
        *fields("u1", "in_problem told nearly_told last_wrong last_status"),
    ],
    align=True,
)

SKILL = np.dtype(
    [
        ("classroom", "<u8"),  # The class in which it was last practised.
        *fields("<u4", "right wrong last_answer last_clock"),
        ("streak", "<i4"),  # Negative for wrong answers.
        *fields("<f4", "mastery offset certainty residual"),
        ("trends", "<f4", (2,)),
        *fields("<f4", "retry_trend pace_trend"),
    ]
)

NO_EPISODE, OPEN, MASTERED, WHEELSPIN, STOPOUT = range(5)
EPISODE = np.dtype(
    [
        ("time", "<f8"),  # Its latest timestamp.
        ("seen", "<f8"),  # The same or, for actions without one, their arrival.
        *fields("<u4", "began problems right streak hints answer_hints returns"),
        ("classroom", "<u8"),
        *fields("u1", "status alerted"),
        ("had_streak", "<u2"),  # Even if too late for mastery.
        TRAIL,  # The student's, at its first action.
    ]
)

# One answer in the attention memory. Its skills are on a tape of their own, once for each run of equal ones.
CORRECT, RETRY, HELPED, TIMED, NEW_SKILLS, DATED, LATE = 1, 2, 4, 8, 16, 32, 64
STEP = 24.0  # Steps to a unit, in the signed bytes.
ITEM = np.dtype(
    [
        ("question", "<u8"),
        ("clock", "<u4"),
        ("second", "<u2"),  # The low bits of the student's time. With the clocks, they give an answer's timestamp.
        *fields("u1", "flags skill_count hints attempts"),
        ("expected", "u1"),  # The ratings' chance of a right answer, out of 255.
        ("duration", "u1"),  # 0 if unknown, else 1 + 4 log(1 + seconds).
        *fields("i1", "easiness pace effort"),
    ]
)
HASH = np.dtype("<u8")
MASTERY, MASTERY_STEPS = np.dtype("u1"), 250.0  # After an answer, for each of its skills.
EVENT_ID = np.dtype([("id", "<u8"), ("sequence", "<u4")])

# One action of an open episode: the features of Wheel-spinning and Stop-out, then those of the student's past.
ACTION_FEATURES = """is_answer is_hint is_answerhint is_scaffold is_right is_wrong is_ungraded
    probability_action probability_action_action_count normalized_time
    used_penultimate_hint used_bottom_out_hint attempt_count hint_count problem_count"""
PAST_FEATURES = """right streak slack returns gap surprise mastery skill_problems skill_offset skill_trend
    ability problems share slow_trend trend fast_trend form pace_trend help_trend session
    episodes mastered_share wheelspun_share unfinished_share wheelspin_trend leaving_trend
    easiness unit_ended unit_wheelspin unit_crowd"""
ACTION_STEP = 512.0
ACTION_NUMBERS = np.dtype(fields("<f4", f"{ACTION_FEATURES} {PAST_FEATURES}"))
ACTION = np.dtype(
    [
        ("source", "<u8"),  # The question, template or skill whose statistics describe the action.
        ("answer", "<u8"),
        ("history", "<u2"),
        ("numbers", "<i2", (ACTION_NUMBERS.itemsize // 4,)),
    ]
)

NOTHING, EVERYTHING = 0, 1  # Two slots of sums: one that stays empty, for an absent id, and one for all events.
SECOND_TRY, THIRD_TRY, LATER_TRY, TOLD_TRY = range(4)
SUMS = np.dtype(
    [
        *fields("<f8", "students problems right"),
        *fields("<f8", "weight pull"),  # pull / weight is the Rasch easiness, by least squares.
        *fields("<f8", "residual after_wrong after_wrong_residual"),
        *fields("<f8", "crowd slope slope_weight"),  # Who gets the question, and how well it tells them apart.
        *fields("<f8", "timed log_time log_time_squares hints attempts mastered wheelspun"),
        ("tries", "<f8", (4,)),
        ("tries_right", "<f8", (4,)),
        ("first_actions", "<f8", (4,)),
        ("later_actions", "<f8", (4,)),
    ]
)

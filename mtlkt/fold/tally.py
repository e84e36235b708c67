"""Adding an action to the live sums of its question, template, skills and assignment."""

from mtlkt.columns import ANSWER, HINT
from mtlkt.fold.conduct import Conduct
from mtlkt.fold.desk import Desk, Moment
from mtlkt.fold.layout import EVERYTHING, MASTERED, NOTHING, WHEELSPIN
from mtlkt.fold.ratings import Belief
from mtlkt.jit import Record, part


@part
def tally(
    desk: Desk, slots: Record, event: Record, moment: Moment, belief: Belief, conduct: Conduct, outcome: int
) -> None:
    for slot in (EVERYTHING, slots.question + 0, slots.template + 0, slots.assignment + 0):
        if slot != NOTHING:
            _add(desk.sums[slot], event, moment, belief, conduct)
    for i in range(slots.first_skill, slots.end_skill):
        _add(desk.sums[desk.skill_slots[i].sums], event, moment, belief, conduct)
    if moment.first:
        desk.sums[slots.question].students += slots.question != NOTHING and moment.last_seen < 0
        desk.sums[slots.template].students += slots.template != NOTHING and moment.last_seen < 0
    desk.sums[slots.unit].mastered += outcome == MASTERED
    desk.sums[slots.unit].wheelspun += outcome == WHEELSPIN


@part
def _add(sums: Record, event: Record, moment: Moment, belief: Belief, conduct: Conduct) -> None:
    residual = event.correct - belief.expected
    if moment.first:
        information = belief.expected * (1.0 - belief.expected)
        trust = 1.0 / (1.0 + information * belief.level_variance)  # An unknown student says less about a question.
        sums.problems += 1.0
        sums.right += event.correct
        sums.weight += trust * information
        sums.pull += trust * (information * belief.easiness + residual)
        sums.residual += residual
        sums.after_wrong += moment.after_wrong
        sums.after_wrong_residual += moment.after_wrong * residual
        sums.crowd += belief.level
        sums.slope += residual * belief.level
        sums.slope_weight += information * belief.level**2
        sums.first_actions[event.action] += 1.0
    else:
        sums.later_actions[event.action] += 1.0
        if event.action == ANSWER:
            sums.tries[moment.kind_of_try] += 1.0
            sums.tries_right[moment.kind_of_try] += event.correct
    if event.action == ANSWER:  # Totals stand for the actions that followed.
        sums.later_actions[ANSWER] += conduct.attempts - 1
        sums.later_actions[HINT] += conduct.hints
    sums.hints += min(conduct.hints, 10)
    sums.attempts += min(conduct.attempts, 10)
    sums.timed += conduct.timed
    sums.log_time += conduct.log_time
    sums.log_time_squares += conduct.log_time**2

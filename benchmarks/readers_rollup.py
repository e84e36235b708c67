"""Do the fold's action features, from a DataShop transaction export, agree with DataShop's own roll-up into steps?

python -m benchmarks.readers_rollup TRANSACTIONS STEPS
"""

import sys
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from mtlkt import EpisodeRules, Event
from mtlkt.columns import Columns
from mtlkt.fold.layout import ACTION_NUMBERS, ACTION_STEP
from mtlkt.fold.step import fold
from mtlkt.state.workspace import Workspace
from mtlkt.statistics import Statistics
from mtlkt.table import MemoryTable
from trainer.logs import read_log


@dataclass
class Problem:
    student: str
    question: str | None
    began: datetime | None
    right_at_first: bool
    hints: int = 0
    attempts: int = 0


def folded_problems(events: list[Event]) -> list[Problem]:
    """Each problem, with the features of its last action."""
    for event in events:  # Only an open episode keeps features, and only so many: make them short and endless.
        event.assignment_id = event.question_id
    space = Workspace(Columns.of(events), MemoryTable(), Statistics(None))
    results = fold(space.columns, space.desk, EpisodeRules(1000, 1000, 3650)).out.results
    rows = space.desk.actions.items["numbers"][results["actions_end"] - 1] / ACTION_STEP
    problems, in_hand = [], {}
    for event, first, row in zip(events, results["first"], rows, strict=True):
        features = dict(zip(ACTION_NUMBERS.names, row, strict=True))
        if first:
            problems.append(Problem(event.student_id, event.question_id, event.timestamp, features["is_right"] == 1))
            in_hand[event.student_id] = problems[-1]
        problem = in_hand[event.student_id]
        problem.hints, problem.attempts = round(features["hint_count"]), round(features["attempt_count"])
    return problems


def main(transactions: str, roll_up: str) -> None:
    # The two exports can have different student ids, so a step is known by its question and its first second.
    steps = {(step.question_id, step.timestamp): step for step in read_log(roll_up)}
    problems = folded_problems(read_log(transactions))
    begun: dict[tuple, Problem] = {}
    latest: dict[tuple, Problem] = {}
    returns: Counter[str] = Counter()
    for problem in problems:
        key = (problem.question, problem.began)
        if key in steps and key not in begun:
            begun[key] = latest[problem.student, problem.question] = problem
        elif step := latest.get((problem.student, problem.question)):
            # To the fold, coming back to a question begins a problem. DataShop adds it to the step.
            step.hints, step.attempts = step.hints + problem.hints, step.attempts + problem.attempts
            returns["that go back to a step"] += 1
        else:
            returns["that belong to no step"] += 1
    print(f"{len(steps):,} steps and {len(problems):,} problems; {dict(returns)}")
    checks = {
        "begin a problem": lambda problem, step: True,
        "agree on the first attempt": lambda problem, step: problem.right_at_first == step.correct,
        "agree on hint_count": lambda problem, step: problem.hints == step.hints,
        "agree on attempt_count": lambda problem, step: problem.attempts == step.attempts,
    }
    for name, check in checks.items():
        print(f"{sum(check(problem, steps[key]) for key, problem in begun.items()):,} steps {name}")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""How well `mastery` follows the true level of simulated students, beside BKT.

python -m benchmarks.evaluation_mastery [--students N] [--seed N]
"""

import argparse

import numpy as np
from rich.console import Console
from rich.table import Table

from mtlkt import EpisodeRules
from mtlkt.columns import Columns
from mtlkt.statistics import Statistics
from trainer.evaluation.baselines.attempts import Attempts
from trainer.evaluation.baselines.bkt import Bkt
from trainer.fitting.log import fold_all
from trainer.simulator import School, simulate


def estimates(school):
    """The true levels and each estimate of them, after every problem's first action, for one student in five."""
    simulation, rules, statistics = simulate(school), EpisodeRules(), Statistics()
    columns, levels = Columns.of(simulation.events), simulation.truth.levels
    held_out = columns.rows["student"] % np.uint64(5) == 0
    taught = fold_all(columns.take(~held_out), rules, statistics)
    folded = fold_all(columns.take(held_out), rules, statistics)
    problems = Attempts.problems(folded)
    found = {"mastery": folded.out.mastery[problems.places]}
    for name, forgets in ("BKT", False), ("BKT with forgetting", True):
        model = Bkt.fit(taught, np.arange(len(taught.columns)), forgets)
        known = model.known(problems)[1]
        found |= {f"{name}: known": known, f"{name}: chance of a right answer": model.chance_right(problems, known)}
    levels = levels[held_out][problems.events]
    return levels[~np.isnan(levels)], found


def pearson(x, y):
    return float(np.corrcoef(x, y)[0, 1])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--students", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    levels, found = estimates(School(students=options.students, seed=options.seed))
    table = Table("Estimate", "Pearson", "Spearman", title=f"Simulated: {len(levels):,} true levels")
    for name, values in found.items():
        ranks = (each.argsort().argsort() for each in (levels, values))
        table.add_row(name, f"{pearson(levels, values):.3f}", f"{pearson(*ranks):.3f}")
    Console().print(table)


if __name__ == "__main__":
    main()

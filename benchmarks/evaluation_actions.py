"""What the features of single actions add to the risks, on a simulated school with one student in four held out.

python -m benchmarks.evaluation_actions [--students N] [--seed N] [--out DIR]
"""

import argparse

from rich.console import Console
from rich.table import Table

from mtlkt.records import RISKS
from trainer.evaluation import evaluate
from trainer.fitting import FitSettings
from trainer.simulator import School, simulate


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--students", type=int, default=1200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", help="a folder for the whole report")
    options = parser.parse_args()
    taught, held_out = [], []
    for event in simulate(School(students=options.students, seed=options.seed)).events:
        (taught if int(event.student_id.rpartition("-")[2]) % 4 else held_out).append(event)
    report = evaluate(taught, held_out, FitSettings(seed=options.seed))
    if options.out:
        report.write(options.out)

    risks = report.figures["risks"]
    if "reason" in risks:
        parser.exit(1, f"{risks['reason']}\n")
    reduced = {name: model["against"] for name, model in risks["models"].items() if model["role"] == "problems"}
    title = f"Simulated: AUC on {risks['episodes']:,} held-out episodes"
    table = Table("Network", "Risk", "Rows", "Single actions", "One row a problem", "Added (95%)", title=title)
    for name, whole in reduced.items():
        for risk in RISKS:
            for rows, part in risks[risk]["slices"].items():
                if scores := part["models"]:
                    loss = scores[name]["auc_difference"]
                    added = f"{-loss['value']:+.3f} ({-loss['high']:+.3f} to {-loss['low']:+.3f})"
                    table.add_row(
                        whole, risk, rows, *(f"{scores[n]['auc']['value']:.3f}" for n in (whole, name)), added
                    )
    Console(width=120).print(table)


if __name__ == "__main__":
    main()

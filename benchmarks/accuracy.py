"""Accuracy as a user gets it: `mtlkt train` on each folder's train.csv.gz, then `mtlkt replay` of its test.csv.gz.

The episodes are worked out here again, from the test file alone, for logs with one answer a problem and no times.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.bench import mtlkt
from trainer.store import ModelStore

RISKS = ("wheelspin", "stopout")


def open_rows(log):
    """Each row after which its episode is open: its place, the episode, the problems so far, and the outcome."""
    episodes = defaultdict(list)
    for place, (student, assignment, correct) in enumerate(log.select("student_id", "assignment_id", "correct").rows()):
        episodes[student, assignment].append((place, str(correct)))
    rows = []
    for number, answers in enumerate(episodes.values()):
        marks = "".join(mark for _, mark in answers[:10])
        outcome = "mastered" if "111" in marks else "wheelspin" if len(marks) == 10 else "stopout"
        still_open = marks.index("111") + 2 if outcome == "mastered" else min(len(marks), 9)
        rows += [(place, number, done, outcome) for done, (place, _) in enumerate(answers[:still_open], 1)]
    return pl.DataFrame(rows, ["place", "episode", "problems", "outcome"], orient="row")


def judge_risks(log, predictions, alerts, promised):
    rows = open_rows(log)
    rows = rows.hstack(predictions.select("student_id", "sequence", *RISKS)[rows["place"]])
    rows = rows.with_columns(lead=pl.len().over("episode") + (pl.col("outcome") == "wheelspin") - pl.col("problems"))
    for risk in RISKS:
        aucs = [roc_auc_score(part["outcome"] == risk, part[risk]) for part in (rows, rows.filter(problems=1))]
        raised = rows.join(alerts.filter(kind=risk).select("student_id", "sequence"), on=["student_id", "sequence"])
        hits = raised.filter(outcome=risk)
        recall = len(hits) / rows.filter(outcome=risk)["episode"].n_unique()
        print(
            f"  {risk}: AUC {aucs[0]:.4f} over {len(rows):,} open rows, {aucs[1]:.4f} after 1 problem; "
            f"{len(raised):,} alerts, precision {len(hits) / len(raised):.3f} "
            f"(promised {promised[risk]['precision']:.3f}), recall {recall:.3f}, lead {hits['lead'].mean():.1f}"
        )


def shuffled(source, target):
    log = pl.read_csv(source, infer_schema=False)
    log.with_columns(pl.col("correct").shuffle(seed=0)).write_csv(target)
    return target


def measure(folder, scratch, options):
    train, test = folder / "train.csv.gz", folder / "test.csv.gz"
    if options.shuffle:
        train, test = shuffled(train, scratch / "train.csv"), shuffled(test, scratch / "test.csv")
    models, out, alerts = scratch / "models", scratch / "predictions.parquet", scratch / "alerts.parquet"
    trained = mtlkt("train", train, "--models", models, "--preset", options.preset)
    replayed = mtlkt("replay", test, "--models", models, "--out", out, "--alerts", alerts)

    log, predictions = pl.read_csv(test, infer_schema=False), pl.read_parquet(out)
    labels, chances = (log["correct"] == "1").to_numpy(), predictions["p_correct"].to_numpy()
    bins = np.array_split(np.argsort(chances), 10)
    error = sum(abs(chances[part].sum() - labels[part].sum()) for part in bins) / len(log)
    print(
        f"{folder.name}: AUC {roc_auc_score(labels, chances):.4f} over {len(log):,} rows, "
        f"calibration error {error:.4f}; "
        f"train {trained[1]:.0f} s ({trained[0]:.0f} of CPU), "
        f"replay {len(log) / replayed[0]:,.0f} events a CPU second"
    )
    store = ModelStore(models)
    figures = store.card(store.current()).figures
    knowledge = figures["knowledge"]
    print(f"  {len(knowledge['curve']) - 1} epochs; correlations {json.dumps(knowledge['correlations'])}")
    if "assignment_id" in log.columns and not options.shuffle:
        judge_risks(log, predictions, pl.read_parquet(alerts), figures["risks"]["alerts"])


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--shuffle", action="store_true", help="shuffle the labels of both files first")
    options = parser.parse_args()
    for folder in options.folders:
        with tempfile.TemporaryDirectory() as scratch:
            measure(folder, Path(scratch), options)


if __name__ == "__main__":
    main()

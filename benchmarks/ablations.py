"""What each part of a knowledge network is worth: test AUC with it and without it, on a folder's two files."""

import argparse
from pathlib import Path

from sklearn.metrics import roc_auc_score

from mtlkt.columns import Columns
from mtlkt.networks.config import ABLATIONS
from mtlkt.statistics import Statistics
from trainer import FitSettings, fit, read_log
from trainer.fitting.log import fold_all


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ablations", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--preset", default="default", choices=ABLATIONS)
    parser.add_argument("--epochs", type=int)
    options = parser.parse_args()
    train, test = (Columns.of(read_log(options.folder / f"{part}.csv.gz")) for part in ("train", "test"))
    for ablation in (None, *ABLATIONS[options.preset]):
        fitted = fit(train, FitSettings(options.preset, ablation=ablation, epochs=options.epochs, risks=False))
        folded = fold_all(test, fitted.model.rules, Statistics(fitted.seed))
        auc = roc_auc_score(test.rows["correct"][folded.answers], fitted.model.predict(folded)[0][folded.answers])
        epochs = len(fitted.figures["knowledge"]["curve"]) - 1
        print(f"{options.folder.name}, {options.preset}, {ablation or 'whole'}: AUC {auc:.4f} after {epochs} epochs")


if __name__ == "__main__":
    main()

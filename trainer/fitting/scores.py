"""Judging probabilities."""

import numpy as np


def log_loss(labels: np.ndarray, chances: np.ndarray) -> float:
    return float(-np.log(np.where(labels, chances, 1 - chances).clip(1e-7)).mean(dtype=np.float64))


def auc(labels: np.ndarray, chances: np.ndarray) -> float | None:
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(labels, chances)) if 0 < labels.sum() < len(labels) else None


def calibration_error(labels: np.ndarray, chances: np.ndarray) -> float:
    """The mean gap between chance and outcome, over ten bins of equal count."""
    gaps = (chances - labels)[np.argsort(chances, kind="stable")]
    return float(sum(abs(part.sum(dtype=np.float64)) for part in np.array_split(gaps, 10)) / len(labels))


def summary(labels: np.ndarray, chances: np.ndarray | None) -> dict[str, float | None] | None:
    if chances is None or not len(labels):
        return None
    figures = {
        "auc": auc(labels, chances),
        "log_loss": log_loss(labels, chances),
        "calibration_error": calibration_error(labels, chances),
    }
    return {"rows": len(labels)} | {name: None if value is None else round(value, 5) for name, value in figures.items()}

"""Choosing when to alert: the lowest threshold at which alerts are right as often as was asked."""

from dataclasses import dataclass

import numpy as np

NEVER = 2.0
MIN_ALERTS = 20  # Fewer say too little about the precision.


@dataclass
class Warnings:
    """The open rows of some episodes, for one risk. Each episode's rows are in order."""

    episodes: np.ndarray
    labels: np.ndarray
    risks: np.ndarray  # 0 where an alert would come too late.
    leads: np.ndarray  # The problems that the student went on to begin after this row.

    def at(self, threshold: float) -> dict[str, float | None]:
        """What alerting at this threshold gives. The lead is the mean over the alerts that came true."""
        over = (self.risks >= threshold).nonzero()[0]
        alerts = over[np.unique(self.episodes[over], return_index=True)[1]]
        hits = alerts[self.labels[alerts]]
        return {
            "threshold": float(threshold),
            "alerts": len(alerts),
            "precision": len(hits) / len(alerts) if len(alerts) else None,
            "recall": len(hits) / max(len(np.unique(self.episodes[self.labels])), 1),
            "lead_problems": float(self.leads[hits].mean()) if len(hits) else None,
        }

    def threshold_for(self, precision: float) -> float:
        _, firsts, episodes = np.unique(self.episodes, return_index=True, return_inverse=True)
        peaks = np.zeros(len(firsts))
        np.maximum.at(peaks, episodes, self.risks)
        order = np.argsort(-peaks, kind="stable")
        peaks, alerts = peaks[order], np.arange(1, len(order) + 1)
        ends_a_tie = np.append(peaks[:-1] > peaks[1:], True)
        good = (self.labels[firsts][order].cumsum() >= precision * alerts) & (alerts >= MIN_ALERTS) & (peaks > 0)
        enough = (good & ends_a_tie).nonzero()[0]
        return float(peaks[enough[-1]]) if len(enough) else NEVER

"""Choosing when to alert: the lowest threshold at which alerts are right as often as was asked."""

from dataclasses import dataclass

import numpy as np

NEVER = 2.0
MIN_ALERTS = 20  # Fewer say too little about the precision.
CANDIDATES = 300


@dataclass
class Warnings:
    """The open rows of some episodes, for one risk. Each episode's rows are in order."""

    episodes: np.ndarray
    labels: np.ndarray
    risks: np.ndarray  # 0 where an alert would come too late.
    leads: np.ndarray  # The problems that the student went on to begin after this row.

    def at(self, threshold: float) -> dict[str, float | None]:
        """What alerting at this threshold gives. The lead is the mean over the alerts that came true."""
        alerts = self._alerts(threshold)
        hits = alerts[self.labels[alerts]]
        return {
            "threshold": float(threshold),
            "alerts": len(alerts),
            "precision": len(hits) / len(alerts) if len(alerts) else None,
            "recall": len(hits) / max(len(np.unique(self.episodes[self.labels])), 1),
            "lead_problems": float(self.leads[hits].mean()) if len(hits) else None,
        }

    def promise(self, precision: float) -> dict[str, float | None] | None:
        """The lowest threshold that reaches the precision, with what it gives; or None.

        The lowest to reach it on a few hundred alerts has usually been lucky. So the precision that is promised lies
        halfway between the share that came true and the mean of the alerts' own calibrated risks, which is steadier.
        """
        peaks = np.zeros(self.episodes.max(initial=0) + 1)
        np.maximum.at(peaks, self.episodes, self.risks)
        peaks = -np.sort(-peaks[peaks > 0])
        if len(peaks) < MIN_ALERTS:
            return None
        for threshold in np.unique(peaks[np.geomspace(MIN_ALERTS, len(peaks), CANDIDATES).round().astype(int) - 1]):
            alerts = self._alerts(threshold)
            came_true = float(self.labels[alerts].mean())
            if (promised := (came_true + float(self.risks[alerts].mean())) / 2) >= precision:
                return self.at(threshold) | {"precision": promised, "came_true": came_true}
        return None

    def _alerts(self, threshold: float) -> np.ndarray:
        """Each episode's first row at or over it."""
        over = (self.risks >= threshold).nonzero()[0]
        return over[np.unique(self.episodes[over], return_index=True)[1]]

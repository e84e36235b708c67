"""The report in a few sentences. A model is called better or worse only where the interval says so."""

from mtlkt.records import RISKS
from trainer.evaluation.pool import Figures

RISK_TITLES = dict(zip(RISKS, ("Wheel-spinning", "Stop-out"), strict=True))


def findings(figures: Figures) -> list[tuple[str, str]]:
    """Each one's subject and text."""
    knowledge, mastery, risks = figures["knowledge"], figures["skills"]["mastery"], figures["risks"]
    found = [("Next answer", _compare(knowledge["models"], knowledge["slices"]["all"]))]
    if mastery:
        gap, error = mastery["mean_gap"]["value"], mastery["calibration_error"]["value"]
        bias = f"on average it is {abs(gap):.3f} too {'high' if gap > 0 else 'low'}"
        found.append(("Mastery", f"Against the next first attempt, its calibration error is {error:.3f}; {bias}."))
    if "reason" in risks:
        return [*found, ("Risks", f"Not judged: {risks['reason']}.")]
    for name, title in RISK_TITLES.items():
        compared = _compare(risks["models"], risks[name]["slices"]["after_1"])
        found.append((f"{title}, after one problem", compared))
        found.append((f"{title} alerts", _alerts(risks[name]["alerts"])))
    return found


def verdict(difference: dict[str, float] | None) -> str:
    """What an interval says of a difference."""
    if difference and difference["low"] > 0:
        return "higher"
    return "lower" if difference and difference["high"] < 0 else "unclear"


def _span(estimate: dict[str, float], digits: int = 3) -> str:
    return "{value:.{0}f} ({low:.{0}f} to {high:.{0}f})".format(digits, **estimate)


def _compare(models: Figures, part: Figures) -> str:
    if not (scores := part["models"]):
        return "There are too few cases to judge."
    best = max((name for name in models if models[name]["role"] == "baseline"), key=lambda n: scores[n]["auc"]["value"])
    judged = {
        "lower": "mtlkt is ahead, by more than the choice of students explains",
        "higher": "it is ahead of mtlkt, by more than the choice of students explains",
        "unclear": "this log cannot tell the two apart",
    }[verdict(scores[best]["auc_difference"])]
    own, other = scores[next(iter(models))]["auc"], scores[best]["auc"]["value"]
    return f"AUC {_span(own)}. The best baseline has {other:.3f} ({models[best]['title']}): {judged}."


def _alerts(alerts: Figures) -> str:
    if not alerts["precision"]:
        if any("precision" in fold["promised"] for fold in alerts["folds"]):
            return "No held-out student reached the threshold."
        return "None. On the validation students, no threshold reached the precision that was asked for."
    short = ": the promise was not kept" if alerts["precision"]["high"] < alerts["promised_precision"] else ""
    text = (
        f"{alerts['alerts']:,} raised, with a precision of {_span(alerts['precision'], 2)} where "
        f"{alerts['promised_precision']:.2f} was promised{short}."
    )
    if alerts["lead_problems"] is None:
        return text
    return f"{text} They caught {alerts['recall']['value']:.0%} of cases, {alerts['lead_problems']:.1f} problems ahead."

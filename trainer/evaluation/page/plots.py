"""The plots. Each takes a part of the report's figures, and returns an image."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from trainer.evaluation.page.canvas import COLOURS, FAINT, INK, as_image, diagonal, label_of, line, panels
from trainer.evaluation.pool import Figures

RIGHT, WRONG = COLOURS[0], COLOURS[5]


def _compared(models: Figures) -> Iterator[tuple[int, str, str]]:
    """The place, name and title of our model and of each baseline."""
    shown = {name: model["title"] for name, model in models.items() if model["role"] in ("ours", "baseline")}
    return ((place, *pair) for place, pair in enumerate(shown.items()))


def roc_and_calibration(section: Figures, models: Figures) -> str:
    figure, (left, right) = panels(2, 4.4)
    for place, name, title in _compared(models):
        roc, bins = section["roc"][name], section["calibration"][name]
        left.plot(roc["false_positive_rate"], roc["true_positive_rate"], **line(place, title))
        right.plot(bins["predicted"], bins["observed"], **line(place, title, marked=True))
    left.set(title="ROC", xlabel="False positive rate", ylabel="True positive rate", xlim=(0, 1), ylim=(0, 1))
    right.set(title="Calibration", xlabel="Predicted", ylabel="Observed")
    ends, ours = right.get_xlim() + right.get_ylim(), right.lines[0].get_xydata()
    limits = max(min(ends), 0), min(max(ends), 1.5 * np.max(ours), 1)
    right.set(xlim=limits, ylim=limits)
    diagonal(left)
    diagonal(right)
    return as_image(figure, [right])


def by_history(bins: list[Figures], models: Figures) -> str:
    figure, both = panels(2)
    spans = ["\N{EN DASH}".join(map(str, sorted({each["least"], each["most"]}))) for each in bins]
    ticks = [f"{span}\n({each['rows']:,})" for span, each in zip(spans, bins, strict=True)]
    for axes, metric, heading in zip(both, ("auc", "accuracy"), ("AUC", "Accuracy"), strict=True):
        for place, name, title in _compared(models):
            value, low, high = (
                [each["models"][name][metric][key] for each in bins] for key in ("value", "low", "high")
            )
            axes.plot(value, **line(place, title, marked=True))
            if not place:
                axes.fill_between(range(len(bins)), low, high, color=COLOURS[0], alpha=0.12, linewidth=0)
        axes.set_xticks(range(len(bins)), ticks, fontsize=8)
        axes.set(title=heading, xlabel="The student's earlier answers (and the answers judged)")
    return as_image(figure, both)


def training_curves(curves: Figures, models: Figures) -> str:
    shown = [(name, title) for _, name, title in _compared(models) if name in curves]
    figure, row = panels(len(shown), 3.0)
    for axes, (name, title) in zip(row, shown, strict=True):
        for curve in curves[name]:
            for kind, colour, dashes in ("training", COLOURS[4], "--"), ("validation", COLOURS[0], "-"):
                points = [(each["epoch"], each[kind]) for each in curve if each["epoch"] and each[kind] is not None]
                label = f"{kind.capitalize()} students"
                axes.plot(*np.reshape(points, (-1, 2)).T, color=colour, linestyle=dashes, marker="o", label=label)
        axes.set(title=title, xlabel="Epoch", ylabel="Log loss")
        _whole_numbers(axes)
    return as_image(figure, row)


def mastery_calibration(mastery: Figures) -> str:
    figure, (left, right) = panels(2, 3.4)
    predicted, observed = (np.array(mastery["calibration"][key]) for key in ("predicted", "observed"))
    left.plot(predicted, observed, **line(0, "", marked=True))
    left.set(title="Calibration", xlabel="Mastery", ylabel="Next first attempt right", xlim=(0, 1), ylim=(0, 1))
    diagonal(left)
    right.bar(range(len(predicted)), observed - predicted, color=COLOURS[0])
    right.set_xticks(range(len(predicted)), [f"{each:.2f}" for each in predicted])
    reach = max(0.1, 1.1 * abs(observed - predicted).max())
    right.set(title="The gap in each tenth", xlabel="Mastery", ylabel="Observed minus mastery", ylim=(-reach, reach))
    right.axhline(0, color=INK, linewidth=0.8)
    return as_image(figure)


def learning_curves(curves: list[Figures]) -> str:
    columns = min(len(curves), 3)
    rows = -(-len(curves) // columns)
    figure, grid = panels(columns, 0.5 + 2.3 * rows, rows, sharey=True)
    for axes, curve in zip(grid, curves, strict=False):
        observed = np.array(curve["observed"])
        margins = 1.96 * np.sqrt(observed * (1 - observed) / curve["answers"])  # A point has one answer a student.
        axes.errorbar(curve["problem"], observed, margins, fmt="o", color=INK, ecolor=FAINT, label="Observed")
        axes.plot(curve["problem"], curve["predicted"], **line(0, "Predicted by mtlkt"))
        axes.set(title="All skills" if curve["skill"] is None else label_of(curve["skill"]))
        _whole_numbers(axes)
    for axes in grid[::columns]:
        axes.set_ylabel("First attempts right")
    for axes in grid[-columns:]:
        axes.set_xlabel("The student's problem on the skill")
    for axes in grid[len(curves) :]:
        axes.set_visible(False)
    return as_image(figure, grid)


def student_mastery(student: Figures) -> str:
    skills = student["skills"]
    figure, column = panels(1, 0.9 + 0.95 * len(skills), len(skills), sharex=True)
    last = max(skill["problem"][-1] for skill in skills)
    for axes, skill in zip(column, skills, strict=True):
        problems, mastery, correct = (np.array(skill[key]) for key in ("problem", "mastery", "correct"))
        axes.step([*problems, last], [*mastery, mastery[-1]], where="post", color=INK, linewidth=1, label="Mastery")
        axes.plot(problems[correct], mastery[correct], "o", color=RIGHT, markersize=5, label="Right")
        axes.plot(problems[~correct], mastery[~correct], "X", color=WRONG, markersize=6, label="Wrong, or help first")
        axes.set(ylim=(-0.05, 1.08), yticks=(0, 0.5, 1))
        axes.set_ylabel(label_of(skill["skill"]), rotation=0, ha="right", va="center", labelpad=14, weight="bold")
    column[-1].set_xlabel("The student's problems, in order")
    _whole_numbers(column[-1])
    return as_image(figure, column)


def trade_offs(risk: Figures, models: Figures) -> str:
    figure, (left, right) = panels(2)
    for place, name, title in _compared(models):
        points = [point for point in risk["trade_off"][name] if point["lead_problems"] is not None]
        for axes, key in (left, "recall"), (right, "lead_problems"):
            axes.plot([each[key] for each in points], [each["precision"] for each in points], **line(place, title))
    if (alerts := risk["alerts"])["lead_problems"] is not None:
        for axes, x in (left, alerts["recall"]["value"]), (right, alerts["lead_problems"]):
            star: Figures = {"color": INK, "markeredgecolor": "white", "markersize": 15, "zorder": 5, "clip_on": False}
            axes.plot(x, alerts["precision"]["value"], "*", label="mtlkt's alerts", **star)
    left.set(title="Precision against recall", xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    right.set(title="Precision against lead", xlabel="Mean lead, in problems", ylabel="Precision", ylim=(0, 1.02))
    right.set_xlim(left=0)
    return as_image(figure, [left])


def _whole_numbers(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))

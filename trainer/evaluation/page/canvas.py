"""The look of every plot, and its way into the page."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, FAINT = "#1d2733", "#9aa4b0"
# Okabe and Ito's colours, which the colour-blind can tell apart. The dashes differ too, for print.
COLOURS = ("#0b4f9e", "#56b4e9", "#8c8c8c", "#009e73", "#e69f00", "#d55e00", "#cc79a7")
_DASHES = ("-", (0, (5, 1.5)), ":", "-.", (0, (3, 1.5)), "-", (0, (6, 1.5, 1, 1.5, 1, 1.5)))
_MARKERS = "osxD^vP"
_LONGEST_LABEL = 28
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # The browser draws the text, so it can show every script.
    "svg.hashsalt": "mtlkt",  # Equal figures give equal files.
    "text.parse_math": False,  # A skill may be called "$5 and $10".
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "text.color": INK,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e9edf1",
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "lines.markersize": 3.5,
}


@contextmanager
def styled() -> Iterator[None]:
    """Whatever the user's own settings of matplotlib are."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def panels(columns: int, height: float = 3.9, rows: int = 1, **sharing: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(11, height), layout="constrained")
    figure.get_layout_engine().set(wspace=0.06, hspace=0.06)  # type: ignore[union-attr, call-arg]
    return figure, list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)


def line(place: int, label: str, marked: bool = False) -> dict[str, Any]:
    """The style of the model at this place in a list. The first is ours."""
    return {
        "label": label,
        "color": COLOURS[place % len(COLOURS)],
        "linestyle": _DASHES[place % len(_DASHES)],
        "marker": _MARKERS[place % len(_MARKERS)] if marked else "",
        "linewidth": 1.2 if place else 2.2,
        "zorder": 2 if place else 3,
    }


def diagonal(axes: Axes) -> None:
    axes.axline((0, 0), slope=1, color=FAINT, linewidth=0.8, zorder=1)


def label_of(name: str) -> str:
    """A user's id as a short line. SVG cannot hold control characters."""
    text = "".join(each if each.isprintable() else "\N{REPLACEMENT CHARACTER}" for each in name)
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}\N{HORIZONTAL ELLIPSIS}{text[1 - half :]}"


def as_image(figure: Figure, keyed: Sequence[Axes] = ()) -> str:
    """A data URL, with one legend for the lines of `keyed`. As an image, an SVG can run and load nothing."""
    lines = {label: handle for axes in keyed for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    if lines:
        figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=7)
    data = io.BytesIO()
    figure.savefig(data, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(data.getvalue()).decode()

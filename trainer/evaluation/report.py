"""The result of an evaluation, and its two files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from trainer.evaluation.findings import findings

REPORT_FORMAT = 1
JSON, HTML = "report.json", "report.html"
DIGITS = 5


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return round(value, DIGITS) if isinstance(value, float) else value


@dataclass(frozen=True)
class Report:
    figures: dict[str, Any]  # Plain data. The page is drawn from this alone.

    def summary(self) -> str:
        simulated = ["These figures are of simulated students."] * self.figures["simulated"]
        found = (f"{subject}: {text}" for subject, text in findings(self.figures))
        return "\n".join([*simulated, *self.figures["cautions"], *found])

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(_rounded(self.figures)), indent=1) + b"\n"

    def to_html(self) -> str:
        from trainer.evaluation.page.render import render

        return render(self.figures)

    def write(self, folder: Path | str) -> Path:
        """Write report.json and report.html, and return the path of the page."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / JSON).write_bytes(self.to_json())
        (folder / HTML).write_text(self.to_html(), encoding="utf-8")
        return folder / HTML

"""Filling the page's templates. They escape everything, so a user's id is only ever text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from trainer.evaluation.findings import RISK_TITLES, findings, verdict
from trainer.evaluation.page import plots
from trainer.evaluation.page.canvas import label_of, styled
from trainer.evaluation.pool import LEAST_OF_AN_OUTCOME, LEAST_STUDENTS, Figures


def _number(value: float | None, digits: int = 3, signed: bool = False) -> str:
    if value is None:
        return "\N{EN DASH}"
    return f"{value:{'+' * signed}z,.{digits}f}".replace("-", "\N{MINUS SIGN}")


def _of_role(models: Figures, *roles: str) -> Figures:
    return {name: model for name, model in models.items() if model["role"] in roles}


def render(figures: Figures) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _number, "count": "{:,}".format, "verdict": verdict, "short": label_of}
    environment.globals |= {"of_role": _of_role, "plots": plots}
    with styled():
        return environment.get_template("report.html").render(
            figures,
            findings=findings(figures),
            risk_titles=RISK_TITLES,
            least={"students": LEAST_STUDENTS, "outcomes": LEAST_OF_AN_OUTCOME},
        )

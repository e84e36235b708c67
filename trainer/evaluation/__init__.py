"""Judging our models beside the baselines, on held-out students. `evaluate` brings in torch when it is first named."""

from typing import TYPE_CHECKING, Any

from mtlkt.lazy import lazy_names

if TYPE_CHECKING:
    from trainer.evaluation.logs import JudgedLog
    from trainer.evaluation.report import Report
    from trainer.evaluation.run import evaluate

__all__ = ["JudgedLog", "Report", "evaluate"]
__getattr__: Any = lazy_names(__name__, __all__, ("logs", "report", "run"))

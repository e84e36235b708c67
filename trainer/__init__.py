"""Logs in, models out. These names are the public interface; each is imported when it is first used."""

from typing import TYPE_CHECKING, Any

from mtlkt.lazy import lazy_names

if TYPE_CHECKING:
    from trainer.evaluation import evaluate
    from trainer.fitting import FitSettings, fit
    from trainer.logs import read_log
    from trainer.store import ModelStore

__all__ = ["FitSettings", "ModelStore", "evaluate", "fit", "read_log"]
__getattr__: Any = lazy_names(__name__, __all__, ("logs", "store", "fitting", "evaluation"))

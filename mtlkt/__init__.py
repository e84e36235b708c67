"""Track what students know. These names are the public interface; each is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mtlkt.errors import BadEvent, BadModel, MtlktError
    from mtlkt.events import Event
    from mtlkt.model import PRIOR, Model
    from mtlkt.records import Alert, Prediction
    from mtlkt.rules import EpisodeRules
    from mtlkt.statistics import Seed
    from mtlkt.tracker import Tracker

__all__ = [
    "PRIOR",
    "Alert",
    "BadEvent",
    "BadModel",
    "EpisodeRules",
    "Event",
    "Model",
    "MtlktError",
    "Prediction",
    "Seed",
    "Tracker",
]
_MODULES = ("errors", "events", "records", "rules", "statistics", "model", "tracker")  # The lightest first.


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'mtlkt' has no attribute {name!r}")
    modules = (import_module(f"mtlkt.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))

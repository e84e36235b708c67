"""Track what students know. These names are the public interface; each is imported when it is first used."""

from typing import TYPE_CHECKING, Any

from mtlkt.lazy import lazy_names

if TYPE_CHECKING:
    from mtlkt.errors import BadEvent, BadModel, BadRead, MtlktError, NotFound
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
    "BadRead",
    "EpisodeRules",
    "Event",
    "Model",
    "MtlktError",
    "NotFound",
    "Prediction",
    "Seed",
    "Tracker",
]
__getattr__: Any = lazy_names(
    __name__, __all__, ("errors", "events", "records", "rules", "statistics", "model", "tracker")
)

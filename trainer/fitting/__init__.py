"""Fitting every model of a version to a log. `fit` brings in torch when it is first named."""

from typing import TYPE_CHECKING, Any

from mtlkt.lazy import lazy_names

if TYPE_CHECKING:
    from trainer.fitting.log import is_validation
    from trainer.fitting.settings import FitSettings, TooLittleData
    from trainer.fitting.version import Fitted, fit

__all__ = ["FitSettings", "Fitted", "TooLittleData", "fit", "is_validation"]
__getattr__: Any = lazy_names(__name__, __all__, ("settings", "log", "version"))

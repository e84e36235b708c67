"""Packages whose names are imported on first use, so that a command pays only for what it needs."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any


def lazy_names(package: str, names: Sequence[str], modules: Sequence[str]) -> Callable[[str], Any]:
    """A module-level `__getattr__` that looks through the package's modules. List the lightest first."""

    def find(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        imported = (import_module(f"{package}.{module}") for module in modules)
        return next(getattr(module, name) for module in imported if hasattr(module, name))

    return find

"""Errors that a user can act on. The command line prints them as one line, with no traceback."""


class MtlktError(Exception):
    """The message names the cause, the place and, where there is one, the remedy."""


class BadEvent(MtlktError, ValueError):
    """One record was refused. `field` is None when the fault is not in a single field."""

    def __init__(self, field: str | None, reason: str) -> None:
        super().__init__(f"{field}: {reason}" if field else reason)
        self.field, self.reason = field, reason


class BadModel(MtlktError):
    """A model's files are damaged, or were made for other features."""

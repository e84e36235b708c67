"""Errors that a user can act on. The command line prints them as one line, with no traceback."""


class MtlktError(Exception):
    """The message names the cause, the place and, where there is one, the remedy."""


class BadInput(MtlktError, ValueError):
    """`field` is None when the fault is not in a single field."""

    def __init__(self, field: str | None, reason: str) -> None:
        super().__init__(f"{field}: {reason}" if field else reason)
        self.field, self.reason = field, reason


class BadEvent(BadInput):
    """One record was refused."""


class BadRead(BadInput):
    """The arguments of a read were refused."""


class NotFound(MtlktError, LookupError):
    """No event has named this student, class, question or skill."""


class NotInClass(MtlktError):
    """The student is in none of the classes to which a read is confined."""


class BadModel(MtlktError):
    """A model's files are damaged, or were made for other features."""

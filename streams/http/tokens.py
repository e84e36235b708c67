"""The file of tokens, and what each lets its bearer do."""

import logging
import time
import tomllib
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from mtlkt.errors import MtlktError
from mtlkt.events import Id

log = logging.getLogger(__name__)

Scope = Literal["write", "read", "metrics", "admin"]

_LOOK_SECONDS = 1.0


class Grant(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    scopes: Annotated[frozenset[Scope], msgspec.Meta(min_length=1)]
    classes: Annotated[list[Id], msgspec.Meta(min_length=1)] | None = None  # The only ones that it may read.

    def __post_init__(self) -> None:
        if self.classes is not None and self.scopes != {"read"}:
            raise ValueError('`classes` goes with scopes = ["read"] alone')

    def allows(self, scope: Scope) -> bool:
        return scope in self.scopes or "admin" in self.scopes


class _Entry(Grant, frozen=True, kw_only=True):
    secret: Annotated[str, msgspec.Meta(min_length=16, max_length=512, pattern=r"^[\x21-\x7e]+\Z")]


ANYONE = Grant(frozenset(["admin"]))  # Where there are no tokens, which is only on the loopback address.


class Tokens:
    """A change to the file takes effect within a second or two. While it cannot be read, the last good one holds."""

    def __init__(self, file: Path) -> None:
        self._file, self._text = file, file.read_bytes()
        self._grants, self._looked = self._parse(self._text), time.monotonic()

    def grant(self, secret: bytes) -> Grant | None:
        if time.monotonic() - self._looked > _LOOK_SECONDS:
            self._look()
        return self._grants.get(sha256(secret).digest())  # By its hash, so the time taken says nothing of a secret.

    def _look(self) -> None:
        self._looked, before = time.monotonic(), self._text
        try:
            self._text = b"\0"  # So that a fault is reported once.
            self._text = self._file.read_bytes()
            if self._text != before:
                self._grants = self._parse(self._text)
                log.info("%s has changed: it holds %d tokens", self._file, len(self._grants))
        except (OSError, MtlktError) as error:
            if self._text != before:
                log.error("keeping the tokens as they were: %s", error)

    def _parse(self, text: bytes) -> dict[bytes, Grant]:
        try:
            tables = tomllib.loads(text.decode())
        except (tomllib.TOMLDecodeError, UnicodeError) as error:
            raise MtlktError(f"{self._file} is not TOML: {error}") from None
        grants: dict[bytes, Grant] = {}
        for number, table in enumerate(tables.values(), 1):  # By number: a name may be a misplaced secret.
            try:
                entry = msgspec.convert(table, _Entry)
            except msgspec.ValidationError as error:
                reason = str(error).replace(r"matching regex '^[\\x21-\\x7e]+\\Z'", "of ASCII, with no spaces")
                raise MtlktError(f"{self._file}, token {number}: {reason}") from None
            if (digest := sha256(entry.secret.encode()).digest()) in grants:
                raise MtlktError(f"{self._file}, token {number}: another token has the same secret")
            grants[digest] = Grant(entry.scopes, entry.classes)
        if not grants:
            raise MtlktError(f"{self._file} holds no token")
        return grants

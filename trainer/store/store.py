"""Immutable, checksummed versions, and the pointer to the one in use.

versions/<name>/   the model's files, its seed if it has one, and card.json
current/<n>.json   the pointer; the highest number counts
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec.structs import replace

from mtlkt.errors import BadModel, MtlktError
from trainer.store.cards import PRIOR_NAME, STORE_FORMAT, Card, Pointer, Verdict
from trainer.store.shelf import Shelf

if TYPE_CHECKING:
    from mtlkt import Model, Seed

KEEP = 10  # The newest versions, which pruning leaves.
_KEEP_POINTERS = 100
_ABANDONED_AFTER = timedelta(days=1)  # Until then a version without a card may be another trainer's, in progress.
_CARD, _SEED = "card.json", "seed.bin"
_VERSION, _POINTER = re.compile(r"\d{8}-\d{6}-\d{6}"), re.compile(r"\d{10}\.json")
_TIME = "%Y%m%d-%H%M%S-%f"

Stored = TypeVar("Stored", Card, Pointer)


class Superseded(MtlktError):
    """A trainer's promotion did not happen: a rollback holds, or the version it was to replace has been replaced."""


class ModelStore:
    """Safe for any number of readers and writers, in any number of processes. Reading creates nothing."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = os.fspath(location)
        self._shelf = Shelf(self.location)

    def __str__(self) -> str:
        return self._shelf.name

    def exists(self) -> bool:
        return self._shelf.exists()

    def pointer(self) -> Pointer:
        files = self._pointer_files()
        return self._read(f"current/{files[-1]}", Pointer) if files else Pointer()

    def current(self) -> str | None:
        """The version in use, or None while that is the built-in prior."""
        version = self.pointer().version
        return None if version == PRIOR_NAME else version

    def names(self) -> list[str]:
        """Oldest first; with those that are damaged or still being written."""
        folders = filter(_VERSION.fullmatch, self._shelf.names("versions"))
        return [name for name in folders if self._shelf.names(f"versions/{name}")]  # Some servers list emptied ones.

    def card(self, name: str) -> Card:
        if _VERSION.fullmatch(name):
            with suppress(FileNotFoundError):
                return self._read(f"versions/{name}/{_CARD}", Card)
        raise BadModel(f"{self} has no complete version {name!r}; `mtlkt models list` shows what it has")

    def load(self, name: str | None = None) -> "Model":
        """The current version by default. Raises `BadModel` if it is damaged or was made for other features."""
        from mtlkt import PRIOR, Model

        name = name or self.pointer().version
        if name == PRIOR_NAME:
            return PRIOR
        card = self.card(name)
        return Model.from_files(name, {file: self._file(card, file) for file in card.sha256 if file != _SEED})

    def seed(self, name: str | None) -> "Seed | None":
        """The seed that goes with a version. It lives in the version `card(name).seed`, which is never pruned."""
        from mtlkt import Seed

        owner = None if name is None or name == PRIOR_NAME else self.card(name).seed
        return Seed.from_bytes(self._file(self.card(owner), _SEED)) if owner else None

    def add(
        self,
        model: "Model",
        seed: "Seed | str | None" = None,
        *,
        parent: str | None = None,
        data: dict[str, Any] | None = None,
        settings: dict[str, Any] | None = None,
        figures: dict[str, Any] | None = None,
        verdict: Verdict | None = None,
    ) -> str:
        """Store a version, without promoting it, and return its name. `seed` may name the version that holds it."""
        created = datetime.now(UTC)
        name = f"{created:{_TIME}}"
        files = dict(model.to_files())
        if not isinstance(seed, str | None):
            files[_SEED], seed = seed.to_bytes(), name
        sums = {file: sha256(content).hexdigest() for file, content in files.items()}
        card = Card(STORE_FORMAT, name, created, seed, parent, data or {}, settings or {}, figures or {}, verdict, sums)
        for file, content in (*files.items(), (_CARD, _encode(card))):
            self._shelf.create(f"versions/{name}/{file}", content)
        return name

    def promote(self, name: str, replacing: str | None = None) -> None:
        """Put a version in use. A person's promotion ends a hold; a trainer's names the version it is `replacing`."""

        def change(now: Pointer) -> Pointer:
            if replacing and now.held:
                raise Superseded(f"a rollback holds {now.version}; `mtlkt models release` ends the hold")
            if replacing and now.version != replacing:
                raise Superseded(f"{now.version} was promoted in the meantime")
            self._check(name, now)
            earlier = tuple(version for version in (now.version, *now.earlier) if version != name)
            return replace(now, version=name, earlier=earlier[:KEEP], held=False)

        self._move(change)

    def rollback(self) -> str:
        """Return to the version in use before this one, and hold it against the trainers."""

        def change(now: Pointer) -> Pointer:
            if not now.earlier:
                raise MtlktError(f"{self} has no version from before {now.version} to return to")
            self._check(now.earlier[0], now)
            return replace(now, version=now.earlier[0], earlier=now.earlier[1:], held=True)

        return self._move(change).version

    def release(self) -> None:
        self._move(lambda now: replace(now, held=False))

    def prune(self, keep: int = KEEP) -> None:
        """Delete all but the newest `keep` versions, the current one, the one before it and those with a seed."""

        def change(now: Pointer) -> Pointer:
            names = self.names()
            spared = {now.version, *now.earlier[:1], *names[max(0, len(names) - keep) :]}
            retired = tuple(
                name for name in names if name in now.retired or (name not in spared and self._disposable(name))
            )
            return replace(now, retired=retired, earlier=tuple(name for name in now.earlier if name not in retired))

        # Retiring goes through the pointer, so that it cannot cross with the promotion of the same version.
        for name in self._move(change).retired:
            self._shelf.remove(f"versions/{name}/{_CARD}")
            self._shelf.remove(f"versions/{name}")
        for file in self._pointer_files()[:-_KEEP_POINTERS]:
            self._shelf.remove(f"current/{file}")

    def _disposable(self, name: str) -> bool:
        """Whether nothing can need this version: it has no seed, or its writer never finished it."""
        files = self._shelf.names(f"versions/{name}")
        if _CARD in files:
            return _SEED not in files
        return name < f"{datetime.now(UTC) - _ABANDONED_AFTER:{_TIME}}"

    def _move(self, change: Callable[[Pointer], Pointer]) -> Pointer:
        while True:
            now = self.pointer()
            if (moved := change(now)) == now:
                return now
            moved = replace(moved, number=now.number + 1)
            with suppress(FileExistsError):  # Another writer moved first: decide again.
                self._shelf.create(f"current/{moved.number:010}.json", _encode(moved))
                return moved

    def _check(self, name: str, now: Pointer) -> None:
        if name in now.retired:
            raise BadModel(f"version {name} has been pruned from {self}")
        if name != PRIOR_NAME:
            card = self.card(name)
            for file in card.sha256:
                self._file(card, file)

    def _file(self, card: Card, file: str) -> bytes:
        place = f"version {card.name} in {self} is damaged: {file}"
        try:
            content = self._shelf.read(f"versions/{card.name}/{file}")
        except FileNotFoundError:
            raise BadModel(f"{place} is missing") from None
        if sha256(content).hexdigest() != card.sha256.get(file):
            raise BadModel(f"{place} does not match its checksum")
        return content

    def _pointer_files(self) -> list[str]:
        return list(filter(_POINTER.fullmatch, self._shelf.names("current")))

    def _read(self, path: str, kind: type[Stored]) -> Stored:
        content = self._shelf.read(path)
        try:
            found = msgspec.json.decode(content, type=_Versioned).format
            if found == STORE_FORMAT:
                return msgspec.json.decode(content, type=kind)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise BadModel(f"{self}/{path} is damaged: {error}") from None
        raise BadModel(f"{self}/{path} has format {found}, and this release reads format {STORE_FORMAT}")


class _Versioned(msgspec.Struct):
    format: int


def _encode(record: Card | Pointer) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record)) + b"\n"

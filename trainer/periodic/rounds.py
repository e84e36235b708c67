"""One round: catch up with the log, fit a candidate, judge it, store it, and perhaps promote it."""

import fcntl
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from mtlkt.errors import BadModel, MtlktError
from mtlkt.model import PRIOR, Model
from mtlkt.statistics import Seed
from trainer.fitting.settings import FitSettings, TooLittleData
from trainer.periodic.cache import DamagedCache, LogCache, Sample
from trainer.periodic.gate import Scored, judge
from trainer.periodic.source import LogSource
from trainer.store import Card, ModelStore, Pointer, Superseded

if TYPE_CHECKING:
    from trainer.fitting.loop import Progress

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Limits:
    least_new_events: int = 2_000
    most_events: int = 1_000_000  # Memory and time follow this, and not the log's size.

    def __post_init__(self) -> None:
        if not 1 <= self.least_new_events <= self.most_events:
            raise MtlktError("a round needs 1 <= least new events <= most events")


@dataclass(frozen=True)
class Round:
    outcome: Literal["promoted", "refused", "superseded", "skipped"]
    reason: str
    version: str | None = None  # The candidate, which is stored whatever the gate said.

    def __str__(self) -> str:
        return f"{self.outcome} {self.version or 'the round'}: {self.reason}"


class _Skip(Exception):
    pass


@dataclass(frozen=True)
class PeriodicTrainer:
    """It keeps nothing in memory between rounds, so it may be killed at any moment.

    `settings` are fields of `FitSettings`. The others are those of the current version, and the rules are the log's.
    """

    source: LogSource
    store: ModelStore
    cache: LogCache
    limits: Limits
    settings: Mapping[str, Any]

    def catch_up(self) -> None:
        """Between rounds, so that erasures reach the cache soon."""
        with suppress(_Skip), self._alone():
            self.cache.catch_up(self.source)

    def round(self, progress: "Progress | None" = None) -> Round:
        try:
            with self._alone():
                return self._round(progress)
        except (_Skip, TooLittleData) as reason:
            return Round("skipped", str(reason))

    def _round(self, progress: "Progress | None") -> Round:
        # 1. Decide whether there is anything to do.
        pointer = self.store.pointer()
        if pointer.held:
            self.cache.catch_up(self.source)
            raise _Skip(f"a rollback holds {pointer.version}; `mtlkt models release` ends the hold")
        sample = self._sample()
        new = int((sample.arrived > self._tried_until(pointer)).sum())
        if new < self.limits.least_new_events:
            raise _Skip(f"{new:,} new events, and a round needs {self.limits.least_new_events:,}")

        # 2. Fit and judge. A crash here leaves nothing.
        from trainer.fitting import fit

        current, card = self._incumbent(pointer)
        identity, fresh = self.source.identity(), sample.arrived > _until(card)
        inherited = {**(card.settings if card else {}), "device": "auto"}
        settings = msgspec.convert({**inherited, **self.settings, "rules": identity.rules}, FitSettings)
        seed = Seed.from_bytes(identity.seed) if identity.seed else None
        fitted = fit(sample.columns, settings, start=current, fresh=fresh, seed=seed, progress=progress)
        ours, theirs = (
            {name: Scored(*scores) for name, scores in fitted.score(model).items()} for model in (fitted.model, current)
        )
        verdict = judge(ours, theirs, current.name, sample.columns.rows["student"], sample.arrived, fresh)

        # 3. Store it. A crash here leaves a folder with no card, which nobody loads and a later round prunes.
        figures = dict(fitted.figures)
        name = self.store.add(
            fitted.model,
            card.seed if card else None,
            parent=card.name if card else None,
            data=figures.pop("data") | _describe(sample, int(fresh.sum())),
            settings=msgspec.to_builtins(settings),
            figures=figures,
            verdict=verdict,
        )

        # 4. Promote it, in one write. After a crash before that, the next round trains on the same events again.
        result = Round("promoted" if verdict.passed else "refused", verdict.reason, name)
        if verdict.passed:
            try:
                self.store.promote(name, replacing=pointer.version)
            except Superseded as reason:
                result = Round("superseded", str(reason), name)
        self.store.prune()
        return result

    def _tried_until(self, pointer: Pointer) -> float:
        """The latest arrival that the current version, or a candidate that lost to it, was trained on."""
        until = 0.0
        for name in self.store.names():
            with suppress(BadModel):
                card = self.store.card(name)
                lost = card.verdict and not card.verdict.passed and card.verdict.against == pointer.version
                if lost or name == pointer.version:
                    until = max(until, _until(card))
        return until

    def _incumbent(self, pointer: Pointer) -> tuple[Model, Card | None]:
        """The version to beat. If the current one cannot be loaded, workers are still on one before it."""
        for name in pointer.version, *pointer.earlier:
            try:
                return self.store.load(name), None if name == PRIOR.name else self.store.card(name)
            except BadModel as error:
                log.warning("%s; the candidate meets the version before it", error)
        return PRIOR, None

    def _sample(self) -> Sample:
        try:
            self.cache.catch_up(self.source)
            return self.cache.sample(self.limits.most_events)
        except DamagedCache as error:
            log.warning("%s; reading the log again", error)
        self.cache.catch_up(self.source)
        return self.cache.sample(self.limits.most_events)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if not self.cache.folder.exists():
            self.source.origin()  # A mistyped place gets its error, and no cache folder.
            self.cache.folder.mkdir(parents=True, exist_ok=True)
        with (self.cache.folder / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise _Skip(f"another trainer is using {self.cache.folder}") from None
            yield


def _until(card: Card | None) -> float:
    return card.data.get("until", 0.0) if card else 0.0


def _describe(sample: Sample, new_events: int) -> dict[str, Any]:
    # An arrival stamped by a clock that ran ahead must not make all that follows look old.
    until = min(float(sample.arrived.max()), time.time())
    return {"log_events": sample.log_events, "new_events": new_events, "until": until}

"""Loads the store's current version in the background, so that an engine can swap to it between batches."""

import logging
import sys
import threading
from collections import deque
from datetime import datetime
from typing import TYPE_CHECKING, Self

from mtlkt.errors import BadModel, MtlktError
from trainer.store import ModelStore
from trainer.store.cards import PRIOR_NAME

if TYPE_CHECKING:
    from mtlkt import Model, Tracker

log = logging.getLogger(__name__)


class ModelWatch:
    """`model` is the current version on opening, and afterwards the one last swapped in. Use it as a context manager.

    A version that cannot be loaded is refused and counted in `failed_loads`, and the one in use goes on serving.
    """

    def __init__(self, store: ModelStore, every: float = 2.0) -> None:
        self._store, self._every = store, every
        self._wanted = store.pointer().version
        self._ready: deque[tuple[Model, datetime | None]] = deque(maxlen=1)
        self._complaint = ""
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="model-watch", daemon=True)
        self.failed_loads = 0
        self._adopt(*self._load(self._wanted))

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(timeout=10)  # A store that does not answer must not hold up the exit.

    def swap(self, tracker: "Tracker") -> bool:
        """Call between batches. It never waits, and says whether the tracker has a new model."""
        if not self._ready:
            return False
        model, created = self._ready.pop()
        try:
            tracker.use(model)
        except BadModel as error:
            self._refuse(error)
            return False
        self._adopt(model, created)
        log.info("now predicting with %s", model.name)
        return True

    def poll(self) -> None:
        """Look at the store once, as the thread does."""
        try:
            pointer = self._store.pointer()
            name = pointer.version
            if name != self._wanted:
                if not pointer.number:  # Nobody chose the prior: a volume may have been unmounted.
                    raise BadModel(f"the model store {self._store} has become empty")
                self._ready.append(self._load(name))
                self._wanted = name
            self._complaint = ""
        except (MtlktError, OSError) as error:
            self._refuse(error)  # Tried again at the next look: a copy in progress may finish.

    def _watch(self) -> None:
        while not self._stop.wait(self._every):
            try:
                self.poll()
            except Exception:
                self.failed_loads += 1
                log.exception("could not load a model; %s goes on serving", self.model.name)

    def _load(self, name: str) -> "tuple[Model, datetime | None]":
        model = self._store.load(name)
        return model, None if name == PRIOR_NAME else self._store.card(name).created

    def _adopt(self, model: "Model", created: datetime | None) -> None:
        self.model, self.created = model, created
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)  # A batch is too small to share out, and idle threads spin.

    def _refuse(self, error: Exception) -> None:
        if str(error) != self._complaint:
            self._complaint = str(error)
            self.failed_loads += 1
            log.error("%s; %s goes on serving", error, self.model.name)

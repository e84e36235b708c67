"""Loads the store's current version in the background, so that an engine can swap to it between batches."""

import ctypes
import gc
import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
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
                with _giving_way():
                    self._ready.append(self._load(name))
                self._wanted = name
            self._complaint = ""
        except (MtlktError, OSError) as error:
            self._refuse(error)  # Tried again at the next look: a copy in progress may finish.

    def _watch(self) -> None:
        # A refused version is fetched again at each look, so look less often.
        while not self._stop.wait(self._every * (10 if self._complaint else 1)):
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


@contextmanager
def _giving_way() -> Iterator[None]:
    """Let batches run on time while this thread loads. After the prior, that includes a second of importing torch."""
    interval, is_first = sys.getswitchinterval(), "torch" not in sys.modules
    sys.setswitchinterval(0.0002)  # A batch lets go of the GIL dozens of times, and waits this long to get it back.
    try:
        if is_first and (torch := find_spec("torch")) and torch.origin:
            # An import holds the GIL while it links, here for 200 ms; a call through ctypes does not. What this
            # fails to open is left to the import.
            for library, scope in ("libtorch_global_deps.so", os.RTLD_GLOBAL), ("libtorch.so", os.RTLD_LOCAL):
                ctypes.CDLL(None).dlopen(bytes(Path(torch.origin).with_name("lib") / library), os.RTLD_LAZY | scope)
        yield
    finally:
        sys.setswitchinterval(interval)
    if is_first:
        gc.freeze()  # Or each full collection walks all that torch made on import.

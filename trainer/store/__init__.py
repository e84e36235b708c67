"""Where trained versions are kept, and which one is in use: a folder, or any fsspec URL."""

from trainer.store.cards import Card, Pointer, Verdict
from trainer.store.store import ModelStore, Superseded

__all__ = ["Card", "ModelStore", "Pointer", "Superseded", "Verdict"]

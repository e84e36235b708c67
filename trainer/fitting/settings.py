"""What a user can choose about training. Importing this needs no torch."""

import msgspec

from mtlkt.errors import MtlktError
from mtlkt.networks.config import ABLATIONS, KNOWLEDGE, KnowledgeConfig, Preset
from mtlkt.rules import EpisodeRules


class TooLittleData(MtlktError):
    """The log cannot teach a model anything yet."""


class FitSettings(msgspec.Struct, frozen=True):
    preset: Preset = "default"
    seed: int = 0
    device: str = "auto"  # A GPU if there is one; else "cpu", "cuda", "cuda:1", "mps".
    rules: EpisodeRules = EpisodeRules()
    alert_precision: float = 0.5
    ablation: str | None = None  # One of the preset's ABLATIONS.
    epochs: int | None = None  # Of the knowledge network, at most. By default it follows from the log's size.
    risks: bool = True

    def __post_init__(self) -> None:
        if self.preset not in KNOWLEDGE:
            raise MtlktError(f"there is no preset {self.preset!r}; choose {' or '.join(KNOWLEDGE)}")
        if self.ablation and self.ablation not in ABLATIONS[self.preset]:
            raise MtlktError(f"the {self.preset} preset has these ablations: {', '.join(ABLATIONS[self.preset])}")
        if not 0 < self.alert_precision <= 1:
            raise MtlktError("the alert precision must be above 0 and at most 1")
        if self.epochs is not None and self.epochs < 1:
            raise MtlktError("epochs must be 1 or more")
        if not 0 <= self.seed < 2**63:
            raise MtlktError("the seed must be a whole number from 0 to 2^63 - 1")

    @property
    def knowledge(self) -> KnowledgeConfig:
        changes = ABLATIONS[self.preset][self.ablation] if self.ablation else {}
        return msgspec.structs.replace(KNOWLEDGE[self.preset], **changes)

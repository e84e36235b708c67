"""The shape of each network. It is stored with the weights, and needs no torch."""

from typing import Literal

import msgspec

Preset = Literal["default", "paper"]


class KnowledgeConfig(msgspec.Struct, frozen=True):
    preset: Preset = "default"
    width: int = 32
    heads: int = 4
    hidden: tuple[int, ...] = (192, 64)
    dropout: float = 0.1
    question_dropout: float = 0.15
    feed_forward: int = 0  # Of the paper's transformer.
    # The parts that an ablation changes.
    state: bool = True  # K
    memory: Literal["attention", "mean", "none"] = "attention"  # L
    bias: Literal["time", "attempts", "none"] = "time"
    difficulty: Literal["shared", "separate", "none"] = "shared"


class RiskConfig(msgspec.Struct, frozen=True):
    preset: Preset = "default"
    layers: tuple[int, ...] = (32,)
    dropout: float = 0.1


KNOWLEDGE = {
    "default": KnowledgeConfig(),
    "paper": KnowledgeConfig("paper", width=128, heads=8, hidden=(128,), question_dropout=0.02, feed_forward=200),
}
RISK = {"default": RiskConfig(), "paper": RiskConfig("paper", layers=(64, 32, 16, 4), dropout=0.5)}

# For each preset, what each ablation changes.
ABLATIONS: dict[str, dict[str, dict[str, object]]] = {
    "default": {
        "no-state": {"state": False},
        "no-memory": {"memory": "none"},
        "counters-only": {"state": False, "memory": "none"},
        "no-bias": {"bias": "none"},
        "no-multitask": {"difficulty": "none"},
    },
    "paper": {
        "separate-transformers": {"difficulty": "separate"},
        "no-attention": {"memory": "mean"},
        "no-bias": {"bias": "none"},
        "attempts-bias": {"bias": "attempts"},
    },
}

"""A model as two files: its settings in JSON, and its arrays in safetensors. Nothing is pickled."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
import torch
from safetensors import SafetensorError
from torch import nn

from mtlkt.errors import BadModel, MtlktError
from mtlkt.fold.counters import COUNTERS
from mtlkt.model import Model
from mtlkt.networks.config import KnowledgeConfig, RiskConfig
from mtlkt.networks.default import DefaultNetwork
from mtlkt.networks.inference import make_ready
from mtlkt.networks.knowledge import KnowledgeNetwork
from mtlkt.networks.paper import PaperNetwork
from mtlkt.networks.risk import RiskNetwork
from mtlkt.networks.stepping import Stepper
from mtlkt.networks.steps import FEATURES
from mtlkt.networks.typed_answers import TypedAnswers
from mtlkt.networks.vocabulary import Phi, Vocabulary
from mtlkt.rules import EpisodeRules
from mtlkt.tracker import Tracker

MODEL_FORMAT = 1
SETTINGS, WEIGHTS = "model.json", "weights.safetensors"
NETWORKS = {"default": DefaultNetwork, "paper": PaperNetwork}
_INPUTS = [*(COUNTERS.names or ()), *FEATURES]


class _Made(msgspec.Struct):
    """What is checked before the rest is read."""

    format: int
    inputs: list[str]


class _Settings(_Made):
    knowledge: KnowledgeConfig
    tasks: dict[str, Any]
    risk: RiskConfig | None
    thresholds: tuple[float, float]
    rules: EpisodeRules


def networks_of(model: Model) -> tuple[KnowledgeNetwork | None, RiskNetwork | None]:
    knowledge = model.knowledge if isinstance(model.knowledge, KnowledgeNetwork) else None
    return knowledge, model.risk.network if isinstance(model.risk, Stepper) else None


def save(model: Model) -> dict[str, bytes]:
    knowledge, risk = networks_of(model)
    if knowledge is None:
        raise MtlktError("the built-in prior has no files")
    arrays = _weights("knowledge.", knowledge) | {
        f"phi.{name}": array for name, array in knowledge.phi._asdict().items()
    }
    arrays |= {"questions": knowledge.vocabulary.questions.hashes, "skills": knowledge.vocabulary.skills.hashes}
    if risk:
        arrays |= _weights("risk.", risk)
        arrays |= {
            "units": risk.units.hashes,
            "typed.hashes": risk.typed.index.hashes,
            "typed.counts": risk.typed.counts,
        }
    settings = _Settings(
        MODEL_FORMAT,
        _INPUTS,
        knowledge.config,
        knowledge.tasks,
        risk.config if risk else None,
        model.thresholds,
        model.rules,
    )
    return {SETTINGS: msgspec.json.format(msgspec.json.encode(settings)), WEIGHTS: safetensors.numpy.save(arrays)}


def load(name: str, files: Mapping[str, bytes]) -> Model:
    try:
        made = msgspec.json.decode(files[SETTINGS], type=_Made)
        if made.format != MODEL_FORMAT:
            raise BadModel(f"version {name} has format {made.format}, and this release reads {MODEL_FORMAT}")
        if made.inputs != _INPUTS:
            raise BadModel(f"version {name} was made for other features than this release computes; train a new one")
        model = _build(
            name, msgspec.json.decode(files[SETTINGS], type=_Settings), safetensors.numpy.load(files[WEIGHTS])
        )
    except (KeyError, ValueError, RuntimeError, msgspec.DecodeError, SafetensorError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
        raise BadModel(f"version {name} is damaged: {reason}") from None
    # Compile and load all that it runs now, and not in the middle of a stream.
    Tracker(model).track_many([{"student_id": "0", "skill_ids": ["0"], "correct": False}] * 2)
    return model


def _build(name: str, settings: _Settings, arrays: dict[str, np.ndarray]) -> Model:
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("a weight is not a number")
    vocabulary = Vocabulary(arrays["questions"], arrays["skills"])
    phi = Phi(np.array(arrays["phi.neighbours"], np.int32), np.array(arrays["phi.coefficients"], np.float32))
    rows, typed_rows = vocabulary.skill_rows, len(arrays.get("typed.hashes", ()))
    # Kernels index with these unchecked.
    if (
        not len(phi.neighbours) == rows > phi.neighbours.view(np.uint32).max()
        or len({array.shape for array in phi}) > 1
    ):
        raise ValueError("Phi does not fit its skills")
    if settings.risk and arrays["typed.counts"].shape != (typed_rows, 2):
        raise ValueError("the counts of typed answers do not fit their hashes")
    knowledge = NETWORKS[settings.knowledge.preset](settings.knowledge, vocabulary, phi)
    knowledge.tasks = settings.tasks
    _restore("knowledge.", knowledge, arrays)
    stepper = None
    if settings.risk:
        stepper = Stepper(
            RiskNetwork(settings.risk, arrays["units"], TypedAnswers(arrays["typed.hashes"], arrays["typed.counts"]))
        )
        _restore("risk.", stepper.network, arrays)
    return Model(name, knowledge, stepper, settings.thresholds, settings.rules)


def _weights(prefix: str, network: nn.Module) -> dict[str, np.ndarray]:
    return {prefix + name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}


def _restore(prefix: str, network: nn.Module, arrays: Mapping[str, np.ndarray]) -> None:
    own = {name.removeprefix(prefix): torch.tensor(array) for name, array in arrays.items() if name.startswith(prefix)}
    network.load_state_dict(own)
    make_ready(network)

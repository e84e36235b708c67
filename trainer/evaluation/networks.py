"""Our own models as contenders: the version itself, its ablations, and the risk networks' experiments."""

from dataclasses import dataclass

import numpy as np
import torch
from msgspec.structs import replace

from mtlkt.columns import ABSENT, ANSWER, CLOSE, Columns
from mtlkt.fold.step import Folded
from mtlkt.model import PRIOR, Predictor
from mtlkt.networks.config import Preset
from mtlkt.networks.files import networks_of
from mtlkt.networks.risk import RiskNetwork
from mtlkt.networks.stepping import Stepper
from mtlkt.networks.steps import action_features, pack_steps
from mtlkt.rules import EpisodeRules
from mtlkt.statistics import Seed, Statistics
from trainer.evaluation.baselines.classifiers import Candidates
from trainer.evaluation.baselines.risks import Inputs, RowClassifiers
from trainer.evaluation.contender import Learned, Training
from trainer.fitting.episodes import OpenRows, open_rows
from trainer.fitting.log import Pass, TrainingLog, fold_all
from trainer.fitting.loop import Curve, pick_device
from trainer.fitting.risk import fit_risk

EPISODES_AT_ONCE = 4000


def learn_knowledge(training: Training) -> Learned:
    return Learned(training.fitted.model.knowledge, training.fitted.figures["knowledge"]["curve"])


def learn_prior(training: Training) -> Learned:
    return Learned(PRIOR.knowledge)


@dataclass
class OtherVersion:
    """It has a seed of its own, so it folds the log again."""

    predictor: Predictor
    seed: Seed
    rules: EpisodeRules

    def predict(self, folded: Folded, events: np.ndarray) -> np.ndarray:
        return self.predictor.predict(fold_all(folded.columns, self.rules, Statistics(self.seed)), events)


def learn_ablation(training: Training, ablation: str) -> Learned:
    fitted = training.fit(replace(training.settings, ablation=ablation, risks=False))
    version = OtherVersion(fitted.model.knowledge, fitted.seed, training.settings.rules)
    return Learned(version, fitted.figures["knowledge"]["curve"])


def _fit_risk(training: Training, preset: Preset, current: Pass, rows: OpenRows) -> tuple[RiskNetwork, Curve]:
    settings = replace(training.settings, preset=preset, ablation=None)
    device, random = pick_device(settings.device), np.random.default_rng(settings.seed)
    return fit_risk(current, rows, settings, None, device, random, training.report)


def _risk_network(training: Training, preset: Preset) -> tuple[RiskNetwork, Curve]:
    own = networks_of(training.fitted.model)[1]
    if own and own.config.preset == preset:
        return own, training.fitted.figures["risks"]["curve"]
    return _fit_risk(training, preset, training.current, training.open_rows)


def learn_risks(training: Training, preset: Preset) -> Learned:
    network, curve = training.once(_risk_network, preset)
    return Learned(Stepper(network), curve)


@torch.inference_mode()
def last_layers(network: RiskNetwork, folded: Folded, events: np.ndarray, stack: int) -> np.ndarray:
    """For these open rows, the last hidden layer of one label's LSTMs."""
    results, actions = folded.out.results[events], folded.desk.actions.items
    starts, firsts, owners = np.unique(results["actions_begin"], return_index=True, return_inverse=True)
    lengths, trails = np.zeros(len(starts), np.int64), folded.out.episodes["trail"][events[firsts]]
    np.maximum.at(lengths, owners, results["actions_end"] - results["actions_begin"])
    layers = np.empty((len(actions), network.config.layers[-1]), np.float32)
    for chosen in np.array_split(np.argsort(-lengths, kind="stable"), 1 + len(starts) // EPISODES_AT_ONCE):
        places, episodes, sizes = pack_steps(starts[chosen], lengths[chosen])
        numbers = action_features(actions, places, network.typed)
        layers[places] = network(numbers, actions["history"][places], trails[chosen[episodes]], sizes)[2][stack].numpy()
    return layers[results["actions_end"] - 1]


def _hidden_inputs(training: Training, source: int) -> Inputs:
    network = training.once(_risk_network, "paper")[0]
    return Inputs.gather(training, lambda folded, events: last_layers(network, folded, events, source))


def learn_transfer(training: Training, source: int, candidates: Candidates) -> Learned:
    return Learned(RowClassifiers(training.once(_hidden_inputs, source), candidates, training.settings.seed))


def has_action_detail(columns: Columns) -> bool:
    """Whether the log says more of a problem than that it was right or wrong."""
    rows = columns.rows
    totals = any((rows[name] != ABSENT).any() for name in ("response_ms", "hints", "attempts"))
    return bool(totals or rows["answer"].any() or not np.isin(rows["action"], (ANSWER, CLOSE)).all())


def problems_only(folded: Folded) -> tuple[Columns, np.ndarray]:
    """The log with one row a problem, which says only whether it was right; and the events that were kept."""
    kept = ((folded.out.results["first"] != 0) | (folded.columns.rows["action"] == CLOSE)).nonzero()[0]
    columns = folded.columns.take(kept)
    rows = columns.rows
    rows["action"][rows["action"] != CLOSE] = ANSWER
    rows["response_ms"] = rows["hints"] = rows["hints_available"] = ABSENT
    rows["answer"], rows["attempts"] = 0, 1  # A total keeps two problems on one question apart.
    return columns, kept


@dataclass
class ProblemsOnly:
    """A risk network that is shown the log with one row a problem. Its risks hold until the next problem."""

    network: RiskNetwork
    seed: Seed
    rules: EpisodeRules
    rates: np.ndarray  # Of the outcomes.

    def predict(self, folded: Folded, events: np.ndarray) -> np.ndarray:
        columns, kept = problems_only(folded)
        reduced = fold_all(columns, self.rules, Statistics(self.seed))
        # Without a problem's later actions an absence is a little longer, so an episode here may have ended already.
        risks = np.tile(self.rates, (len(folded.columns), 1))
        risks[kept[reduced.at_risk]] = Stepper(self.network).predict(reduced, reduced.at_risk)
        by_student = folded.columns.rows["student"].argsort(kind="stable")
        latest = np.maximum.accumulate(np.isin(by_student, kept) * np.arange(len(by_student)))
        risks[by_student] = risks[by_student[latest]]
        return risks[events]


def learn_problems_only(training: Training, preset: Preset) -> Learned:
    rules, random = training.settings.rules, np.random.default_rng(training.settings.seed)
    log = TrainingLog(problems_only(training.current.folded)[0], rules, random, None, None)
    rows = open_rows(log.current.folded, rules, training.columns.rows["time"].max())
    network, curve = _fit_risk(training, preset, log.current, rows)
    return Learned(ProblemsOnly(network, log.seed(), rules, rows.labels.mean(0)), curve)

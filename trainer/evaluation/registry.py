"""Every model that is judged. To add one, write a `learn` function and list it here."""

from functools import partial

from mtlkt.networks.config import ABLATIONS, Preset
from mtlkt.records import RISKS
from trainer.evaluation import networks
from trainer.evaluation.baselines import bkt, classifiers, dkt, elo, logistic, mean, risks
from trainer.evaluation.contender import Contender
from trainer.evaluation.findings import RISK_TITLES

OURS = "mtlkt"

_KNOWLEDGE_BASELINES = {
    "prior": (
        "Prior",
        "The tracker's built-in ratings, which need no training, started from the training students' statistics.",
        networks.learn_prior,
    ),
    "question-mean": (
        "Question's mean",
        "The share of right answers to the question so far, drawn to its skill's while they are few or it has no id.",
        mean.learn,
    ),
    "elo": (
        "Elo",
        "Ratings for the student, the student on each skill, the skill and the question, with steps that shrink "
        "and a gain from practice. Later attempts are rated apart.",
        elo.learn,
    ),
    "bkt": (
        "BKT",
        "Bayesian knowledge tracing of first attempts, fitted to each skill by EM, with forgetting if that helps. "
        "A later attempt gets its skill's share of right ones.",
        bkt.learn,
    ),
    "logistic": (
        "Logistic regression",
        "On the counters that the default network reads, the tracker's own ratings among them.",
        logistic.learn,
    ),
    "dkt": (
        "DKT",
        f"Deep knowledge tracing: an LSTM of {dkt.WIDTH} units over the whole history of skills and outcomes, told "
        "which answers are later attempts. As published, it does not see the question.",
        dkt.learn,
    ),
}
_ABLATIONS = {
    "no-state": "Without the knowledge state K.",
    "no-memory": "Without the attention memory L.",
    "counters-only": "Without K and L.",
    "no-bias": "Attention without the bias from response times.",
    "no-multitask": "Without the two difficulty tasks.",
    "separate-transformers": "A transformer for each difficulty task, and no shared layer.",
    "no-attention": "The mean of the past answers in place of attention.",
    "attempts-bias": "The attention's bias comes from attempts, and not from time.",
}
_ROW_CLASSIFIERS = {
    "logistic": ("Logistic regression", classifiers.logistic),
    "naive-bayes": ("Naive Bayes", classifiers.naive_bayes),
    "tree": ("Decision tree", classifiers.tree),
}
_TRANSFERS = {"tree": ("a tree", classifiers.tree), "dense": ("dense layers", classifiers.dense)}
_RISK_NETWORKS = {
    "default": "One LSTM for both risks, over the episode's actions and the student's past.",
    "paper": "For each risk, LSTMs of 64, 32, 16 and 4 units over the episode's action features alone.",
}


def knowledge_contenders(preset: Preset, ablations: bool) -> list[Contender]:
    """Each predicts `p_correct`. Ours is first."""
    about = f"The version that mtlkt train gives with the {preset} preset."
    contenders = [Contender(OURS, "mtlkt", "ours", about, networks.learn_knowledge)]
    for name, (title, about, learn) in _KNOWLEDGE_BASELINES.items():
        contenders.append(Contender(name, title, "baseline", about, learn, OURS))
    for name in ABLATIONS[preset] if ablations else ():
        ablated = partial(networks.learn_ablation, ablation=name)
        contenders.append(Contender(name, name, "ablation", _ABLATIONS.get(name, ""), ablated, OURS))
    return contenders


def risk_contenders(preset: Preset, action_detail: bool) -> list[Contender]:
    """Each predicts both risks. Ours is first."""
    lstms = {
        preset: Contender(OURS, "mtlkt", "ours", _RISK_NETWORKS[preset], partial(networks.learn_risks, preset=preset))
    }
    paper = partial(networks.learn_risks, preset="paper")
    lstms.setdefault("paper", Contender("paper", "The paper's LSTMs", "baseline", _RISK_NETWORKS["paper"], paper, OURS))
    contenders = list(lstms.values())
    for name, (title, candidates) in _ROW_CLASSIFIERS.items():
        learn = partial(risks.learn_classifiers, candidates=candidates)
        contenders.append(Contender(name, title, "baseline", "On the features of the latest action.", learn, OURS))
    about = "The outcome's share among rows with the same problems done, problems right and streak."
    contenders.append(Contender("lookup", "Lookup table", "baseline", about, risks.learn_table, OURS))

    for source, risk in enumerate(RISKS):
        for name, (reader, candidates) in _TRANSFERS.items():
            title = f"{RISK_TITLES[risk]} layer into {reader}"
            learn = partial(networks.learn_transfer, source=source, candidates=candidates)
            contenders.append(Contender(f"{risk}-layer-{name}", title, "transfer", "", learn, lstms["paper"].name))
    for kind, whole in lstms.items() if action_detail else ():
        title, learn = f"{whole.title}, one row a problem", partial(networks.learn_problems_only, preset=kind)
        contenders.append(Contender(f"{whole.name}-problems", title, "problems", "", learn, whole.name))
    return contenders

"""`metrics`: gates that the pool just misses, where a large stratum hides a few errors. And `regression`."""

import numpy as np

from benchmarks.rate_pools import Case, judged
from benchmarks.validity.estimates import LIKERT, mostly_flagged, rated, scenario, uniformly

SIZE = 4000
METRICS = {"id": "quality", "kind": "metrics", "tests": 1, "about": "pool"}


def judge(rate=0.05, tpr=0.7, fpr=0.02):
    """By default 140 failures are flagged and 60 missed, with 76 false alarms."""
    return lambda: Case.of(*judged(rate, tpr, fpr, SIZE), confidence=np.random.default_rng(0).random(SIZE))


def long_tail():
    """One large class and eight small ones, each with half of its items taken for the large one. Macro F1 is 0.701."""
    truth = np.r_[np.repeat(np.arange(1, 9), 40), np.zeros(SIZE - 320, dtype=int)]
    return Case.of(truth, truth * (np.arange(SIZE) % 2), {"labels": [str(k) for k in range(9)]})


def balanced():
    """Ten classes, each with an F1 of 0.9."""
    truth = np.arange(SIZE) % 10
    return Case.of(truth, (truth + (np.arange(SIZE) < SIZE / 10)) % 10, {"labels": [str(k) for k in range(10)]})


def reversed_few():
    """The model reverses 2% of the ratings and is right on the rest, so the correlation is 0.96."""
    truth = 1 + np.arange(SIZE) % 5
    return Case.of(truth, np.where(np.arange(SIZE) < SIZE / 50, 6 - truth, truth), LIKERT)


def long_posts(error):
    """The model errs on this share of the longest tenth of the items, and nowhere else. Lengths are skewed."""

    def case():
        rng = np.random.default_rng(0)
        words, author = np.exp(0.7 * rng.normal(size=SIZE)), np.arange(SIZE) % 80
        truth = rng.random(SIZE) < rng.beta(2, 2, 80)[author] * (1 - np.exp(-2 * words))
        wrong = (words > np.quantile(words, 0.9)) & (rng.random(SIZE) < error)
        votes = (truth * (1 + rng.standard_t(4, SIZE)) + words).round(3)
        return Case.of(truth, truth & ~wrong, words=words.round(3), author=author, forum=author % 3, votes=votes)

    return case


def fit(name, error, budget, own=None, **keys):
    contract = {"id": "model", "kind": "regression", "predictors": ["words", "forum"], "categorical": ["forum"]}
    return scenario(name, long_posts(error), contract | keys, budget, own=own)


def gate(name, case, budget, own=None, **limit):
    return scenario(f"gate on {name}", case, METRICS | limit, budget, own=own)


SCENARIOS = [
    gate("accuracy", judge(), 200, at_least={"accuracy": 0.9661}),
    gate("precision", judge(), 200, at_least={"precision": {"1": 0.6482}}),
    gate("recall", judge(), 200, at_least={"tpr": 0.7001}),
    gate("recall, no miss expected in the sample", judge(0.02, 0.6, 0), 100, at_least={"tpr": 0.6001}),
    gate("recall, from above", judge(), 300, at_most={"tpr": 0.6999}),
    gate("the false positive rate", judge(), 200, at_most={"fpr": 0.01999}),
    gate("F1", judge(), 200, at_least={"f1": {"1": 0.6731}}),
    gate("κ", judge(), 200, at_least={"kappa": 0.6553}),
    gate("κ, own sample", judge(0.2), 150, uniformly, at_least={"kappa": 0.7412}),
    gate("recall, own sample with weights", judge(), 150, mostly_flagged, at_least={"tpr": 0.7001}),
    gate("macro F1, a long tail", long_tail, 200, at_least={"macro_f1": 0.7014}),
    gate("macro F1, ten classes", balanced, 400, at_least={"macro_f1": 0.9001}),
    gate("the mean absolute error", rated, 150, at_most={"mae": 0.1499}),
    gate("a correlation", reversed_few, 150, at_least={"correlation": 0.9601}),
    scenario("default interval", judge(), METRICS, 100),
    fit("linear, mistakes that the sample may miss", 0.15, 150),
    fit("linear, the model fails on long items", 0.9, 300),
    fit("logistic", 0.5, 300, family="logistic"),
    fit("the label as a predictor", 0.5, 200, outcome="votes", predictors=["q", "forum"]),
    fit("clustered errors", 0.5, 300, group_by="author"),
    fit("own sample with weights", 0.5, 300, mostly_flagged),
]

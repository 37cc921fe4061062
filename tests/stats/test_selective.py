from dataclasses import replace

import numpy as np
import pytest

from benchmarks.validity import is_over
from benchmarks.validity.bare import Bare, spread
from potato_engine import stats
from potato_engine.guarantee.order import Sample
from potato_engine.guarantee.votes import Evidence

SIZE = 2000
SCORE = np.linspace(1, 0, SIZE)


def select(wrong, seed, labels=200, score=SCORE):
    sampled = np.random.default_rng(seed).permutation(SIZE) < labels
    return stats.selective_risk(
        np.where(sampled, np.where(wrong, "ham", "spam"), None), ["spam"] * SIZE, score, error=0.1
    )


def test_the_surest_answers_are_kept_in_the_order_given():
    shuffle = np.random.default_rng(0).permutation(SIZE)
    wrong, score = spread(0.6 * (1 - SCORE) ** 3)[shuffle], SCORE[shuffle]
    found = select(wrong, 1, score=score)
    assert found.coverage > 0.5
    assert (found.keep == (score >= found.threshold)).all()
    assert wrong[found.keep].mean() <= 0.1


def test_a_model_just_over_target_is_certified_in_at_most_a_tenth_of_samples():
    wrong = spread(np.full(SIZE, 0.105))
    kept = [select(wrong, seed).keep for seed in range(60)]
    assert not is_over(sum(wrong[keep].sum() > 0.1 * keep.sum() for keep in kept), 60, 0.1)


@pytest.mark.parametrize(("rate", "labels"), [(0.5, 200), (0, 5)])
def test_nothing_is_kept_of_a_bad_model_or_on_few_labels(rate, labels):
    found = select(spread(np.full(SIZE, rate)), 0, labels)
    assert (found.coverage, found.threshold) == (0, None)
    assert "labels" in found.message or "wrong" in found.message


def test_arrays_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="a value for each item"):
        stats.selective_risk(["a"], ["a", "b"], [1, 0], error=0.1)


@pytest.mark.parametrize("unscored", [0, 0.6])
def test_it_keeps_what_the_contract_keeps_on_the_same_sample(unscored):
    kept = []
    for seed in range(12):
        rng = np.random.default_rng(100 + seed)
        wrong = rng.random(SIZE) < 0.01 + 0.5 * (1 - SCORE) ** 1.5
        score = np.where(rng.random(SIZE) < unscored, np.nan, SCORE.round(3))
        sampled, bare = np.random.default_rng(seed).permutation(SIZE) < 450, Bare(wrong, 450, 0.1, score=score)
        rows = np.flatnonzero(sampled)
        plan = bare.contract.plan(bare.inputs, replace(bare.givens, own_rows=rows))
        test = bare.contract.open(plan, bare.inputs, Sample(rows, bare.fresh, 0, own=True))
        kept.append(bare.kept(test, Evidence(sampled, bare.truth, {})))
        assert (select(wrong, seed, 450, score).keep == kept[-1]).all()
    assert np.any(kept)

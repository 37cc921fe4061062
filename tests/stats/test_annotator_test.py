import math
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import multinomial, ttest_1samp

from benchmarks import annotator_test as benchmark
from potato_engine import stats
from potato_engine.stats.annotator_test import clearly_worse, winning_rate
from potato_engine.stats.kernels.comparisons import Comparison, Recall, Votes
from potato_engine.stats.kernels.paired_margin import margin_p_value

DATA = Path(__file__).parents[3] / "shared" / "data"


def noisy(truth, accuracy, random):
    return dict(enumerate(np.where(random.random(len(truth)) < accuracy, truth, random.integers(1, 6, len(truth)))))


def outcomes(pairs):
    return np.array([(a, b, pairs - a - b) for a in range(pairs + 1) for b in range(pairs + 1 - a)])


@pytest.mark.skipif(not DATA.exists(), reason="needs the public data sets")
def test_every_published_row_is_reproduced():
    assert [benchmark.reproduced(*each) for each in benchmark.published(DATA)] == [True] * 30


@pytest.mark.parametrize(("pairs", "margin"), [(12, 0.0), (30, 0.1), (25, 0.2), (15, 0.5)])
def test_the_margin_test_holds_its_level_exactly_wherever_the_lead_is_at_least_the_margin(pairs, margin):
    table = outcomes(pairs)
    p_values = np.array([margin_p_value(int(a), int(b), pairs, margin=margin) for a, b, _ in table])
    order = np.argsort(p_values)
    for lead in (margin, margin + 0.01, margin + 0.2):
        for behind in np.linspace(0, (1 - lead) / 2, 97)[:-1]:
            chances = multinomial.pmf(table, pairs, [behind + lead, behind, 1 - lead - 2 * behind])
            assert (np.cumsum(chances[order]) <= p_values[order] * (1 + 1e-3)).all()


@pytest.mark.parametrize(("ahead", "behind"), [(4, 3), (1, 0), (12, 16)])
def test_the_margin_test_matches_a_plain_enumeration(ahead, behind):
    pairs, margin = 40, 0.15
    table = outcomes(pairs)

    def score(a, b):
        def loss(q):
            return -(a * math.log(q + margin) + b * math.log(q) + (pairs - a - b) * math.log(1 - margin - 2 * q))

        q = minimize_scalar(loss, bounds=(0, (1 - margin) / 2), options={"xatol": 1e-10}).x
        return (a - b - pairs * margin) / math.sqrt(pairs * (2 * q + margin - margin**2))

    low = table[np.array([score(a, b) for a, b, _ in table]) <= score(ahead, behind) + 1e-7]
    shares = np.linspace(0, (1 - margin) / 2 - 1e-12, 400)
    expected = max(multinomial.pmf(low, pairs, [q + margin, q, 1 - margin - 2 * q]).sum() for q in shares)
    assert margin_p_value(ahead, behind, pairs, margin=margin) == pytest.approx(expected, rel=1e-3)


def test_on_many_pairs_the_margin_test_nears_the_t_test():
    leads = np.repeat([1, -1, 0], [3440, 1540, 15_020])
    expected = ttest_1samp(leads, 0.1, alternative="less").pvalue
    assert margin_p_value(3440, 1540, 20_000, margin=0.1) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("people", [3, 4, 10, 40])
def test_the_certifying_test_holds_its_level_in_the_hardest_case(people):
    runs = 400
    paper, ours = benchmark.passes(*benchmark.hardest_case(people, 0.99), 180, runs, np.random.default_rng(people))
    assert 0 < ours <= 0.05 + 2 * math.sqrt(0.05 * 0.95 / runs)
    assert people < 40 or paper > 0.1


@pytest.mark.parametrize("scoring", ["accuracy", "neg_rmse"])
def test_comparisons_follow_the_papers_definition(scoring):
    random = np.random.default_rng(0)
    truth = random.integers(1, 6, 80)
    model = noisy(truth, 0.6, random)
    humans = {name: {i: v for i, v in noisy(truth, 0.6, random).items() if random.random() < 0.7} for name in "abcd"}

    def score(label, others):
        return np.sum(others == label) if scoring == "accuracy" else -np.sum((others - label) ** 2)

    for name, comparison in stats.alt_test(model, humans, scoring=scoring).annotators.items():
        rest = {i: np.array([h[i] for other, h in humans.items() if other != name and i in h]) for i in humans[name]}
        gaps = np.array([score(model[i], r) - score(humans[name][i], r) for i, r in rest.items() if len(r)])
        assert comparison == Comparison(len(gaps), np.sum(gaps > 0), np.sum(gaps < 0))


def test_a_model_gains_nothing_by_omitting_answers():
    random = np.random.default_rng(0)
    truth = random.integers(1, 6, 150)
    model, humans = noisy(truth, 0.75, random), {name: noisy(truth, 0.8, random) for name in "abc"}
    whole = stats.alt_test(model, humans)
    for omitted in [{i for i in model if model[i] != truth[i]}, *(set(random.choice(150, 5)) for _ in range(10))]:
        part = stats.alt_test({item: model[item] for item in model.keys() - omitted}, humans)
        assert part.advantage_probability <= whole.advantage_probability
        assert part.p_value >= whole.p_value
        assert part.constant_p_value >= whole.constant_p_value


@pytest.mark.parametrize("scoring", ["accuracy", "neg_rmse"])
def test_an_unknown_vote_is_never_better_for_the_model_than_any_label(scoring):
    random = np.random.default_rng(0)
    items, people = np.arange(300) // 3, np.arange(300) % 3
    values, answers = random.integers(0, 3, 300).astype(float), random.integers(0, 3, 100).astype(float)
    known = Votes(items, people, values, scoring).compare(answers, np.arange(3))
    for place in range(300):
        hidden = Votes(items, people, np.where(np.arange(300) == place, np.nan, values), scoring)
        for after, before in zip(hidden.compare(answers, np.arange(3)), known, strict=True):
            assert after.model_wins <= before.model_wins
            assert after.rival_wins >= before.rival_wins


@pytest.mark.parametrize("constant", [1, 2])
@pytest.mark.parametrize("scoring", ["accuracy", "neg_rmse"])
def test_a_constant_labeller_is_never_certified(constant, scoring):
    random = np.random.default_rng(0)
    humans = {name: noisy(np.ones(300, int), 0.9, random) for name in "abc"}
    result = stats.alt_test(dict.fromkeys(range(300), constant), humans, scoring=scoring)
    assert (result.winning_rate, result.constant_p_value, result.certified) == (constant == 1, 1, False)


def test_comparisons_without_variance_are_decided_by_their_lead():
    assert (
        winning_rate([Comparison(30, 0, 0), Comparison(30, 30, 0), Comparison(30, 0, 30), Comparison(30, 0, 30)], 0.1)
        == 0.5
    )


def test_too_few_annotators_or_items_certify_nothing():
    labels = {item: item % 2 for item in range(100)}
    assert not stats.alt_test(labels, {"a": labels, "b": labels}).certified
    for humans in ({}, {"a": labels}, {name: dict.fromkeys(range(29), 0) for name in "abc"}):
        result = stats.alt_test(labels, humans)
        assert math.isnan(result.winning_rate)
        assert not result.certified


def test_a_class_holds_the_items_that_most_of_the_panel_put_in_it():
    people = ["aaa", "aaa", "baa", "aab", "bbb", "a?a"]
    values = np.array([{"a": 0, "b": 1, "?": np.nan}[label] for item in people for label in item])
    votes = Votes(np.arange(18) // 3, np.arange(18) % 3, values, "accuracy")
    found = votes.recalls(np.array([0, 1, 0, 1, 1, 1.0]))
    assert found == {0: Recall(2, 12, 11, Comparison(4, 0, 2)), 1: Recall(1, 3, 3, Comparison(1, 0, 0))}
    # Two of the three misses are the model's, and each is with chance 1/4.
    assert found[0].p_value == pytest.approx(10 / 64)


def test_a_model_like_the_annotators_is_seldom_called_clearly_worse_on_any_class():
    random, called = np.random.default_rng(0), []
    for _ in range(300):
        truth = random.choice(5, 150, p=[0.6, 0.2, 0.1, 0.05, 0.05]) + 1
        result = stats.alt_test(noisy(truth, 0.8, random), {name: noisy(truth, 0.8, random) for name in "abc"})
        called.append(bool(clearly_worse(result.classes, 0.1, 0.1)))
    assert 0 < np.mean(called) <= 0.1

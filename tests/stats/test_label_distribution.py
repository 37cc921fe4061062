import itertools

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import binom, multinomial

from benchmarks import distributional as benchmark
from potato_engine import stats
from potato_engine.stats.kernels.betting import mean_upper_bound
from potato_engine.stats.label_distribution import Splits


def crowd(votes, items=300, sharpness=1.0):
    random = np.random.default_rng(0)
    splits = random.dirichlet([sharpness] * 3, items)
    return splits, random.multinomial(votes, splits)


def test_distances_match_their_definitions():
    model, votes = crowd(20)
    expected = jensenshannon(model, votes / 20, base=2, axis=1).mean()
    assert stats.distributional(model, votes, metric="jensen_shannon").distance == pytest.approx(expected)
    expected = np.abs(model - votes / 20).sum(axis=1).mean() / 2
    assert stats.distributional(3 * model, votes, metric="total_variation").distance == pytest.approx(expected)


@pytest.mark.parametrize("votes", [2, 4, 9])
def test_the_squared_distance_and_its_ceiling_are_unbiased(votes):
    split, model = np.array([0.6, 0.3, 0.1]), np.array([0.2, 0.5, 0.3])
    counts = np.array([(a, b, votes - a - b, 0) for a in range(votes + 1) for b in range(votes + 1 - a)])
    chances = multinomial.pmf(counts[:, :3], votes, split)
    ours, theirs = Splits(counts, "squared", 0).beside_people(np.tile(model, (len(counts), 1)))
    assert chances @ ours == pytest.approx(np.sum((model - split) ** 2) / 2)
    assert chances @ theirs == pytest.approx(chances @ np.sum((counts[:, :3] / votes - split) ** 2, axis=1) / 2)


@pytest.mark.parametrize("votes", [2, 4, 9, 10, 50])
@pytest.mark.parametrize("metric", ["squared", "jensen_shannon"])
def test_a_faithful_model_beats_a_one_hot_one(votes, metric):
    model, counts = crowd(votes)
    faithful, one_hot = (
        stats.distributional(each, counts, metric=metric) for each in (model, np.eye(3)[model.argmax(axis=1)])
    )
    assert faithful.metric == ("squared" if votes < 10 else metric)
    assert faithful.distance_high < one_hot.distance
    assert faithful.excess < one_hot.excess


@pytest.mark.parametrize("votes", [4, 10, 50])
def test_the_squared_distance_prefers_a_faithful_model_even_where_people_nearly_always_agree(votes):
    counts = np.random.default_rng(0).multinomial(votes, [0.95, 0.05], 5000)
    faithful, one_hot = (stats.distributional([q] * 5000, counts) for q in ([0.95, 0.05], [1, 0]))
    assert faithful.distance < one_hot.distance


@pytest.mark.parametrize("votes", [10, 11])
def test_a_model_that_is_half_a_panel_sits_on_the_ceiling(votes):
    splits, counts = crowd(votes, items=3000)
    fit = stats.distributional(np.random.default_rng(1).multinomial(5, splits), counts, metric="jensen_shannon")
    assert fit.excess == pytest.approx(0, abs=0.01)
    assert fit.distance < fit.ceiling - 0.02


@pytest.mark.parametrize("metric", ["jensen_shannon", "total_variation", "squared"])
def test_unknown_votes_go_where_they_do_most_harm(metric):
    model, known = np.array([[0.7, 0.2, 0.1]]), np.array([[5, 1, 2, 0]])
    fills = [np.bincount(labels, minlength=4) for labels in itertools.product(range(3), repeat=2)]
    worst = max(Splits(known + fill, metric, 0).distances(model)[0] for fill in fills)
    assert Splits(known + np.array([0, 0, 0, 2]), metric, 0).distances(model)[0] == pytest.approx(worst)


@pytest.mark.parametrize("row", [[np.nan] * 2, [0, 0], [2, -1], [np.inf, 1]])
def test_a_row_that_is_no_distribution_is_at_the_greatest_distance(row):
    assert stats.distributional([row], [[5, 5]]).distance == 1


@pytest.mark.parametrize("votes", [[[1, 0]], [[2.5, 2.5]], [[3, -1]], [[1, 1, 1]]])
def test_votes_that_are_not_counts_of_two_or_more_are_refused(votes):
    with pytest.raises(ValueError, match="votes"):
        stats.distributional([[0.5, 0.5]], votes)


@pytest.mark.parametrize("size", [5, 30, 200])
def test_the_bound_covers_every_rate_of_gross_errors(size):
    bounds = np.array([mean_upper_bound(1.0 * (np.arange(size) < k), top=1, alpha=0.1) for k in range(size + 1)])
    for rate in np.minimum(bounds + 1e-9, 1):
        assert binom.pmf(np.flatnonzero(bounds < rate), size, rate).sum() <= 0.1


def test_the_bound_covers_a_skewed_mean_and_is_not_far_above_it():
    draws = np.random.default_rng(0).beta(0.5, 2, (500, 200))
    bounds = np.array([mean_upper_bound(values, top=1, alpha=0.1) for values in draws])
    assert np.mean(bounds < 0.2) <= 0.1
    assert bounds.mean() < 0.25


def test_a_comparison_with_a_rival_keeps_the_mean_gap_in_squared_distance():
    model, counts = crowd(6)
    splits = Splits(np.pad(counts, ((0, 0), (0, 1))), "squared", 0)
    top = np.eye(3)[model.argmax(axis=1)]
    worst = (np.sum((model[:, None] - np.eye(3)) ** 2 - (top[:, None] - np.eye(3)) ** 2, axis=2) / 2).max(axis=1)
    cap = np.average(worst, weights=worst)
    values = splits.rivals(model, np.arange(300)).top_label
    gap = np.mean(splits.distances(model) - splits.distances(top))
    assert np.mean(values) * (cap + np.maximum(worst - cap, 0).mean()) == pytest.approx(gap, abs=1e-6)
    assert max(values) <= 1


@pytest.mark.parametrize("name", benchmark.TIES)
def test_a_model_that_only_ties_a_rival_beats_it_in_at_most_alpha_of_samples(name):
    assert benchmark.false_wins(name, 200, 400) <= benchmark.ALPHA

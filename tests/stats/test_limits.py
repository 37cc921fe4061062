import itertools
from importlib.metadata import version

import numpy as np
import ppi_py
import pytest
from scipy.stats import binom, hypergeom

from benchmarks.rate_pools import judged
from potato_engine import stats
from potato_engine.stats.kernels.exact_limits import StratumCount, counted_limit
from potato_engine.stats.kernels.score_limits import lower_limit


def score(shares, successes, labels):
    labels = np.broadcast_to(np.array(labels, dtype=float), np.shape(successes))
    weights, rates = np.broadcast_to(shares, labels.shape), successes / labels
    return lower_limit(weights, rates, labels, 0.05), -lower_limit(-weights, rates, labels, 0.05)


def test_one_stratum_gives_wilsons_interval():
    assert score([1.0], [3], [50]) == pytest.approx((0.024231, 0.140942), abs=1e-6)


def test_two_strata_give_the_reference_interval():
    assert score([0.18, 0.82], [6, 1], [10, 40]) == pytest.approx((0.0775, 0.2008), abs=5e-5)


def test_one_success_gets_the_exact_lower_limit():
    assert score([1.0], [1], [100])[0] == pytest.approx(1 - 0.95**0.01)


def test_an_empty_stratum_adds_its_whole_share():
    alone = stats.share_interval([1] * 10 + [0] * 40, [0] * 50, [0] * 899_950, exact=False)
    joined = stats.share_interval([1] * 10 + [0] * 40, [0] * 50, [0] * 899_950 + [1] * 100_000, exact=False)
    assert (joined.low, joined.high) == pytest.approx((0.9 * alone.low, 0.9 * alone.high + 0.1))


@pytest.mark.parametrize("exact", [False, True])
def test_a_fully_labelled_pool_has_no_uncertainty(exact):
    share = stats.share_interval([1, 0, 0, 1, 0], [1, 1, 0, 0, 0], [], exact=exact)
    assert (share.low, share.estimate, share.high) == pytest.approx((0.4, 0.4, 0.4), abs=1e-6)


def test_half_a_count_more_makes_the_score_interval_cover_at_any_rates():
    coverages = []
    for labels, share in itertools.product((30, 50, 100), (0.03, 0.1, 0.2, 0.5)):
        sizes = np.array([first := max(round(share * labels), 3), labels - first])
        counts = np.stack(np.indices(sizes + 1), axis=-1)
        low, high = score([share, 1 - share], counts, sizes)
        steps = np.array([share, 1 - share]) / sizes / 2
        low, high = low - (steps * (counts > 0)).max(axis=-1), high + (steps * (counts < sizes)).max(axis=-1)
        for rates in itertools.product((0.1, 0.3, 0.5, 0.8, 0.95, 1), np.geomspace(0.001, 0.4, 30)):
            truth = np.dot([share, 1 - share], rates)
            first, second = (
                binom.pmf(np.arange(size + 1), size, rate) for size, rate in zip(sizes, rates, strict=True)
            )
            coverages.append(first @ ((low <= truth) & (truth <= high)) @ second)
    assert min(coverages) >= 0.9


@pytest.mark.parametrize(("sizes", "labels"), [((30, 90), (6, 14)), ((500, 2000), (8, 12)), ((40, 12), (20, 9))])
def test_the_exact_limit_holds_its_level_for_every_pair_of_true_counts(sizes, labels):
    pool, limits = sum(sizes), np.zeros(np.add(labels, 1))
    for counts in np.ndindex(limits.shape):
        limits[counts] = counted_limit(tuple(map(StratumCount, np.divide(sizes, pool), sizes, labels, counts)), 0.05)
    first, second = (
        hypergeom.pmf(np.arange(drawn + 1), size, np.arange(size + 1)[:, None], drawn)
        for size, drawn in zip(sizes, labels, strict=True)
    )
    truth, misses = np.add.outer(np.arange(sizes[0] + 1), np.arange(sizes[1] + 1)) / pool, 0
    for (one, two), limit in np.ndenumerate(limits):
        misses += np.outer(first[:, one], second[:, two]) * (limit > truth + 1e-12)
    assert 0.04 < misses.max() <= 0.05


def test_the_exact_limit_of_one_large_stratum_is_clopper_and_pearsons():
    assert counted_limit((StratumCount(1.0, 10**8, 50, 3),), 0.05) == pytest.approx(0.016552, abs=1e-6)


def test_a_good_judge_narrows_the_exact_interval():
    truth, answer = judged(0.2, 0.95, 0.02)
    helped, alone = (stats.share_interval(truth[:300], f[:300], f[300:], exact=True) for f in (answer, 0 * answer))
    assert helped.high - helped.low < 0.6 * (alone.high - alone.low)


@pytest.mark.parametrize("noise", [0.3, 3, -1])
def test_ppi_plus_plus_equals_ppi_py(noise):
    if version("ppi-python") < "0.2":
        pytest.skip("where numba does not install, ppi-python is older than its PPI++")
    rng = np.random.default_rng(0)
    truth = rng.normal(1000, 1, 900)
    answer = np.sign(noise) * truth + rng.normal(2, abs(noise), 900)
    arrays = truth[:60], answer[:60], answer[60:]
    ours = stats.ppi_plus_plus(*arrays)
    assert [ours.low, ours.high] == pytest.approx(np.ravel(ppi_py.ppi_mean_ci(*arrays)), abs=1e-6)
    assert ours.estimate == pytest.approx(ppi_py.ppi_mean_pointestimate(*arrays).item(), abs=1e-6)


def test_horvitz_thompson_is_unbiased_and_covers_when_chances_differ():
    rng, (truth, answer) = np.random.default_rng(0), judged(0.3, 0.7, 0.2, 3000)
    chance, fits = np.where(truth, 0.3, 0.1), []
    for drawn in rng.random((500, 3000)) < chance:
        fits.append(stats.horvitz_thompson(truth[drawn], answer[drawn], answer[~drawn], inclusion=chance[drawn]))
    assert np.mean([fit.estimate for fit in fits]) == pytest.approx(0.3, abs=0.003)
    assert np.mean([fit.low <= 0.3 <= fit.high for fit in fits]) >= 0.9


def test_no_array_interval_is_a_point_when_the_sample_shows_no_variation():
    zeros, poisson = (np.zeros(100), np.zeros(100), np.zeros(10**6)), pytest.approx(-np.log(0.05) / 100, rel=0.02)
    assert stats.share_interval(*zeros).high == poisson
    assert stats.ppi_plus_plus(*zeros).high == poisson
    assert stats.horvitz_thompson(*zeros, inclusion=np.full(100, 1e-4)).high == poisson
    assert stats.mean_interval(*zeros, bounds=(0, 1000)).high / 1000 == poisson


@pytest.mark.parametrize("shares", [(0.1, 0.2, 0.4, 0.2, 0.1), (0.03, 0, 0, 0.02, 0.95), (0, 0, 0.98, 0, 0.02)])
@pytest.mark.parametrize("exact", [False, True])
def test_the_interval_for_a_mean_covers_skewed_ratings(shares, exact):
    rng = np.random.default_rng(0)
    truth = rng.choice([1, 2, 3, 4, 5], 1000, p=shares)
    answer, covered = np.where(rng.random(1000) < 0.7, truth, rng.permutation(truth)), []
    for _ in range(150):
        y, f = rng.permutation(np.c_[truth, answer]).T
        mean = stats.mean_interval(y[:60], f[:60], f[60:], bounds=(1, 5), exact=exact)
        covered.append(mean.low <= truth.mean() <= mean.high)
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.share_interval([1, 2], [1, 0], []), "0 or 1"),
        (lambda: stats.share_interval([1], [1, 0], []), "shapes"),
        (lambda: stats.share_interval([1], [1], [], confidence=90), "write 0.9"),
        (lambda: stats.ppi_plus_plus([np.nan], [1], []), "finite"),
        (lambda: stats.mean_interval([7], [1], [], bounds=(1, 5)), "bounds"),
        (lambda: stats.horvitz_thompson([1], [1], [], inclusion=[0]), "inclusion"),
        (lambda: stats.cmle([1], [1], [], tpr=(0.9, 0.8)), "tpr"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()

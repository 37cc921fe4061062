import numpy as np
import pytest
from scipy.special import xlogy
from scipy.stats import beta

from benchmarks.cmle import BOXES, covered, errors, estimators, simulated
from benchmarks.rate_pools import judged
from benchmarks.validity import is_over
from potato_engine import stats
from potato_engine.contracts.format_1.rates import profile_limit
from potato_engine.stats.constrained_mle import Confusion, Likelihood


def grid_profile(counts, tpr, fpr, rates):
    tp, fn, fp, tn, flagged, passed = counts
    rate, hit, alarm = np.ix_(rates, np.linspace(*tpr, 41), np.linspace(*fpr, 81))
    flags = np.clip(rate * hit + (1 - rate) * alarm, 0, 1)
    heights = xlogy(tp, rate * hit) + xlogy(fn, rate * (1 - hit)) + xlogy(fp, (1 - rate) * alarm)
    return (heights + xlogy(tn, (1 - rate) * (1 - alarm)) + xlogy(flagged, flags) + xlogy(passed, 1 - flags)).max(
        (1, 2)
    )


@pytest.mark.parametrize(
    "counts",
    [
        (4, 1, 5, 40, 90, 410),
        (0, 0, 6, 44, 50, 450),
        (7, 0, 0, 43, 80, 420),
        (9, 2, 0, 0, 45, 4),
        (0, 3, 0, 47, 0, 500),
        (3, 1, 2, 14, 0, 0),
    ],
)
@pytest.mark.parametrize(
    ("tpr", "fpr"), [((0, 1), (0, 1)), ((0.85, 0.95), (0.09, 0.11)), ((0.9, 0.9), (0.3, 0.3)), ((0.5, 1), (0, 0))]
)
def test_a_fit_matches_a_dense_grid_with_empty_cells_and_optima_on_the_boundary(counts, tpr, fpr):
    rates = np.linspace(0, 1, 401)
    fit, profile = Likelihood(Confusion(*counts), tpr, fpr), grid_profile(counts, tpr, fpr, rates)
    low, high = profile_limit(fit, 0, 0.9), profile_limit(fit, 1, 0.9)
    assert 0 <= low <= fit.estimate <= high <= 1
    if np.isfinite(profile.max()):
        assert fit.peak.height >= profile.max() - 1e-6
        assert fit.peak.height == pytest.approx(profile.max(), abs=0.1)
        inside = rates[profile >= profile.max() - 3.8415 / 2]
        assert (low, high) == pytest.approx((inside.min(), inside.max()), abs=0.01)


def test_without_bounds_the_estimate_is_the_post_stratified_one():
    truth, judge = judged(0.2, 0.8, 0.1)
    arrays = truth[:80], judge[:80], judge[80:]
    assert stats.cmle(*arrays).estimate == pytest.approx(stats.share_interval(*arrays).estimate, abs=1e-7)


def test_the_estimators_have_their_reference_errors():
    reference = {"Standard": 31.5, "Denoise": 34.4, "Oracle": 0.3, "PPI++": 16.1, "UMLE": 16.0, "CMLE 0.05": 1.4}
    draws = simulated(0.2, 0.9, 0.1, 50, 1000)
    found = {name: sum(errors(each, draws, 0.2)) for name, each in estimators(0.9, 0.1, [0.05]).items()}
    assert found == pytest.approx(reference, rel=0.2)


@pytest.mark.parametrize(("rate", "labels"), [(0.04, 50), (0.2, 400)])
@pytest.mark.parametrize("bounds", ["none", "truth on a corner"])
def test_the_interval_covers_with_few_failures_and_with_the_truth_on_a_corner_of_the_bounds(bounds, rate, labels):
    assert not is_over(round(200 * (1 - covered(*BOXES[bounds], rate, labels, 200)[0])), 200, 0.1)


def test_the_interval_is_what_the_flags_allow_of_the_exact_one():
    arrays = [1] * 5 + [0] * 45, [1] * 9 + [0] * 41, [1] * 1791 + [0] * 8159
    fit, free = stats.cmle(*arrays, tpr=(0.85, 1), fpr=(0.09, 1)), stats.share_interval(*arrays, exact=True)
    assert (fit.low, fit.high) == pytest.approx((free.low, (beta.ppf(0.99, 1801, 8200) - 0.09) / (0.85 - 0.09)))

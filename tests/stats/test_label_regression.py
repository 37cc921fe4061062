import numpy as np
import ppi_py
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

from benchmarks.regression import WORST, World
from benchmarks.validity import is_over
from potato_engine import stats
from potato_engine.stats.kernels.debiased import Debiased
from potato_engine.stats.kernels.design import YES_NO, Design

SIZE, LABELS = 4000, 400
RNG = np.random.default_rng(0)
X = RNG.normal(size=SIZE)
TRUTH = 1.0 * (RNG.random(SIZE) < expit(X))
ANSWERS = np.where(RNG.random(SIZE) < 0.15, 1 - TRUTH, TRUTH)


def words(values, known=SIZE):
    return [("polite" if value else "rude") if at < known else None for at, value in enumerate(values)]


def fitted(human, predictors=None, **options):
    return stats.regression(human, words(ANSWERS), predictors or {"x": X}, **({"label": "polite"} | options))


@pytest.mark.parametrize("family", ["linear", "logistic"])
def test_on_a_uniform_sample_the_intervals_are_ppi_pys_and_a_little_wider(family):
    x, interval = np.c_[np.ones(SIZE), X], ppi_py.ppi_ols_ci if family == "linear" else ppi_py.ppi_logistic_ci
    low, high = interval(x[:LABELS], TRUTH[:LABELS], ANSWERS[:LABELS], x[LABELS:], ANSWERS[LABELS:])
    found = fitted(words(TRUTH, LABELS), family=family).values()
    assert [each.estimate for each in found] == pytest.approx((low + high) / 2, abs=0.03 * (high - low).min())
    assert [each.high - each.low for each in found] == pytest.approx(1.08 * (high - low), rel=0.05)


@pytest.mark.parametrize(
    ("family", "model"), [("linear", LinearRegression()), ("logistic", LogisticRegression(C=1e12, tol=1e-9))]
)
def test_people_only_and_machine_only_are_scikit_learns_fits(family, model):
    found = fitted(words(TRUTH, LABELS), family=family)["x"]
    assert found.people_only.estimate == pytest.approx(model.fit(X[:LABELS, None], TRUTH[:LABELS]).coef_.item(), 1e-5)
    assert found.machine_only == pytest.approx(model.fit(X[:, None], ANSWERS).coef_.item(), 1e-5)


def test_a_predictors_unit_and_origin_change_nothing():
    plain, dated = (fitted(words(TRUTH, LABELS), {"x": x})["x"] for x in (X, 1.7e9 + 1000 * X))
    assert [1000 * dated.low, 1000 * dated.high] == pytest.approx([plain.low, plain.high])


def test_as_a_predictor_each_label_but_the_first_has_a_coefficient():
    found = fitted(words(TRUTH, LABELS), {"side": np.where(X > 0, "right", "left")}, label=None, outcome=3 * TRUTH + X)
    assert list(found) == ["intercept", "label=rude", "side=right"]
    assert found["label=rude"].estimate == pytest.approx(-3.2, abs=0.2)


def test_a_sample_that_shows_no_mistake_leaves_room_for_some():
    found = stats.regression(np.where(np.arange(SIZE) < 100, 0, np.nan), np.zeros(SIZE), {"x": X})["intercept"]
    assert found.high > 0.025


def test_labels_that_nobody_could_tell_count_at_both_extremes():
    design, rows = Design(False, {"x": X}, None, YES_NO, ANSWERS), np.arange(LABELS)
    untold = rows < 30

    def slope(labels):
        return Debiased(design, rows, np.where(untold, labels, TRUTH[rows]), np.ones(LABELS)).spreads()[1]

    found = slope(np.nan)
    assert found.estimate + found.above == pytest.approx(slope(X[rows] > 0).estimate, abs=0.01)
    assert found.estimate - found.below == pytest.approx(slope(X[rows] < 0).estimate, abs=0.01)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (30, {}, "at least 50 labels"),
        (LABELS, {"label": "nice"}, "the labels are"),
        (LABELS, {"label": None}, "must be numbers"),
        (LABELS, {"predictors": {"x": X, "y": 2 * X}}, "follows from the others"),
        (LABELS, {"predictors": {"x": X[1:]}}, "for each of the 4,000"),
        (LABELS, {"predictors": {"x": np.exp(3 * X)}}, "Take its logarithm"),
        (LABELS, {"predictors": {"x": TRUTH + X / 100}, "family": "logistic"}, "separates"),
    ],
)
def test_what_cannot_be_trusted_is_refused(labels, options, message):
    with pytest.raises(ValueError, match=message):
        fitted(words(TRUTH, labels), **options)


@pytest.mark.parametrize("seed", WORST)
def test_intervals_cover_in_the_worst_worlds_found(seed):
    _, missed = World.random(seed).measured(150)
    assert not is_over(round(150 * missed.max()), 150, 0.1)

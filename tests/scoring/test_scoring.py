from pathlib import Path

import numpy as np
import polars as pl
import pytest

from potato_engine.answers.question import Question
from potato_engine.config.contracts.selective_risk import SelectiveRisk
from potato_engine.contracts.base import Givens
from potato_engine.contracts.inputs import Inputs
from potato_engine.contracts.keep.choice import _route, choose_scorer
from potato_engine.scoring.distill import typicality
from potato_engine.scoring.machine import Machine
from potato_engine.scoring.pooling import Pooled
from potato_engine.sources.base import Answers
from potato_engine.tables.pool import Pool

QUESTION = Question("topic", "topic", "", "nominal", ("a", "b", "c"))
SIZE = 3000
TRUTH = np.random.default_rng(0).integers(3, size=SIZE).astype(float)
DEV = np.arange(80)


def answers(label, score, **fields):
    label, score = np.asarray(label, dtype=float), np.asarray(score, dtype=float)
    return Answers(label, score, score, **{"asked": np.ones(len(label), dtype=bool), "version": {}} | fields)


def model(skill, seed, bias=0.0):
    logits = skill * np.eye(3)[TRUTH.astype(int)] + np.random.default_rng(seed).normal(size=(SIZE, 3)) + [bias, 0, 0]
    return answers(logits.argmax(axis=1), np.diff(np.sort(logits))[:, -1])


def keepable(label, score):
    """The largest share that a threshold could keep at 5% error."""
    risks = np.cumsum((label != TRUTH)[np.argsort(-score)]) / np.arange(1, SIZE + 1)
    return np.flatnonzero(risks <= 0.05).max(initial=0) / SIZE


def chosen(sources, dev=DEV, cascade=(), texts=("",) * SIZE, **keys):
    pool = Pool.from_frame(pl.DataFrame({"id": [f"{row:04}" for row in range(SIZE)], "text": texts}), shown=["text"])
    machine, givens = (
        Machine(QUESTION, sources, cascade),
        Givens(0.1, 0, False, np.arange(SIZE) >= len(dev), dev, TRUTH[dev]),
    )
    return choose_scorer(SelectiveRisk(error=0.1, **keys), Inputs(pool, machine, Path()), givens).rank(pool, machine)


def test_a_source_with_no_confidence_is_scored_by_how_well_its_answer_fits_the_text():
    label, rng = model(2, 1).label, np.random.default_rng(0)
    texts = [f"w{int(truth)}{rng.integers(5)} w{rng.integers(3)}{rng.integers(5)}" for truth in TRUTH]
    ranking = chosen({"only": answers(label, np.full(SIZE, np.nan))}, texts=texts)
    assert (ranking.label == label).all() and (label != TRUTH).mean() > 0.1
    assert keepable(ranking.label, ranking.score) > 0.7


def test_pooled_sources_beat_each_one_with_no_human_label():
    sources = {str(seed): model(1.5, seed) for seed in (1, 2, 3)}
    overall = Machine(QUESTION, sources).overall
    assert keepable(overall.label, overall.score) > 0.3 + max(keepable(e.label, e.score) for e in sources.values())


def test_pooling_does_not_depend_on_the_scale_of_a_confidence():
    first, second = model(1.5, 1), model(1.5, 2)
    plain = Machine(QUESTION, {"x": first, "y": second}).overall
    scaled = Machine(QUESTION, {"x": first, "y": answers(second.label, 100 * second.score - 7)}).overall
    assert scaled.score == pytest.approx(plain.score, abs=1e-3)


def test_dev_labels_mute_a_source_that_guesses():
    sources = {"good": model(2.2, 1), "guess": model(0, 2)}
    ranking = chosen(sources)
    assert np.mean(ranking.label == sources["good"].label) > 0.999
    assert keepable(ranking.label, ranking.score) > 0.9 * keepable(sources["good"].label, sources["good"].score)


def test_calibration_demotes_a_class_that_the_model_says_too_often():
    sources, dev = {"only": model(2, 1, bias=1.5)}, np.arange(200)
    ranking = chosen(sources, dev, calibrate=True)
    assert (ranking.label == sources["only"].label).all()
    assert keepable(ranking.label, ranking.score) > keepable(sources["only"].label, sources["only"].score) + 0.1


def test_a_pooled_answer_needs_a_source_that_gave_it_with_a_confidence():
    nan = np.nan
    sources = {"x": answers([0, nan, 1, nan], [1, nan, nan, nan]), "y": answers([0, 2, 1, nan], [1, 2, nan, nan])}
    ranking = Pooled.fit(QUESTION, sources).rank(QUESTION, sources)
    np.testing.assert_array_equal(ranking.label, [0, 2, 1, nan])
    assert np.isnan(ranking.score).tolist() == [False, False, True, True]
    assert ranking.source[1] == 1


def test_pooled_probabilities_are_the_mean_of_those_given_or_else_the_vote_shares():
    given = [np.array([[1.0, 0, 0], [0, 1, 0]]), np.array([[0.5, 0.5, 0], [np.nan] * 3])]
    sources = {str(index): answers([0, 1], [1, 1], probabilities=each) for index, each in enumerate(given)}
    assert Machine(QUESTION, sources).overall.probabilities.tolist() == [[0.75, 0.25, 0], [0, 1, 0]]
    votes = {"x": answers([0, 1], [1, 1]), "y": answers([0, 2], [1, 1])}
    assert Machine(QUESTION, votes).overall.probabilities.tolist() == [[1, 0, 0], [0, 0.5, 0.5]]


def test_numbers_that_are_close_support_each_other():
    question = Question("price", "price", "", "number", bounds=(0, 100))
    sources = {"x": answers([90.0], [1]), "y": answers([20.0], [1]), "z": answers([21.0], [1])}
    assert Machine(question, sources).overall.label[0] in (20, 21)


def route(tiers):
    givens = Givens(0.1, 0, False, np.arange(SIZE) >= len(DEV), DEV, TRUTH[DEV])
    return _route(SelectiveRisk(error=0.1), Machine(QUESTION, tiers, tuple(tiers)), givens)


def test_a_costly_tier_is_asked_only_about_what_the_cheap_one_passes_on():
    tiers = {"cheap": model(2.2, 1), "costly": model(3, 2)}
    cascade = route(tiers)
    passed_on = cascade.needs(tiers)["costly"]
    assert 0.1 < passed_on.mean() < 0.8
    assert tiers["cheap"].score[passed_on].max() < tiers["cheap"].score[~passed_on].min()
    ranking = chosen(tiers, cascade=tuple(tiers))
    assert ranking.score[passed_on].max() > ranking.score[~passed_on].min()
    assert (ranking.source <= passed_on).all()
    assert keepable(ranking.label, ranking.score) > 0.95 * keepable(tiers["costly"].label, tiers["costly"].score)


def test_a_tier_that_earns_no_threshold_is_skipped():
    tiers = {"first": model(0.3, 3), "cheap": model(0.3, 1), "costly": model(3, 2)}
    assert route(tiers).skipped == ("cheap",)
    assert route(tiers).needs(tiers)["costly"].all()


def test_the_word_model_doubts_an_answer_that_like_texts_did_not_get():
    texts = pl.Series(["Tasty soup"] * 6 + ["awful soup"] * 6 + ["tasty!", None])
    label = np.array([0.0] * 6 + [1.0] * 6 + [1.0, 0.0])
    found = typicality(texts, label)
    assert found.argmin() == 12
    assert found[12] < found[13] < found[0]
    new = typicality(pl.Series(["so tasty", "so tasty"]), np.array([0.0, 1.0]), (texts, label))
    assert new[0] > 0 > new[1]


def test_an_item_does_not_vouch_for_itself():
    found = typicality(pl.Series(["one", "two", "three", "four"]), np.array([0.0, 1, 0, 1]))
    assert found.tolist() == [0, 0, 0, 0]

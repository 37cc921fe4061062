"""The ladder on arrays, where thousands of runs are cheap. Rows are numbered from the surest."""

import re
from typing import NamedTuple

import numpy as np
import pytest

from benchmarks.validity.bare import Bare, spread
from potato_engine.contracts.keep.advice import expected_share
from potato_engine.guarantee.ladder import crossing_probability
from potato_engine.guarantee.votes import Evidence
from potato_engine.stats.ladder.curve import Curves
from potato_engine.stats.ladder.rungs import Regions

ALPHA = 0.0608


class Run(NamedTuple):
    kept: int
    labelled: np.ndarray
    rounds: int


def regions_of(size):
    return Regions.of(-np.arange(size, dtype=float), 0.1)


def play(wrong, budget, runs, size=None, alpha=ALPHA):
    bare = Bare(wrong, budget, alpha)
    for seed in range(runs):
        test = bare.open(seed)
        rounds = list(bare.rounds(test, size))
        yield Run(bare.kept(test, rounds[-1]).sum(), rounds[-1].labelled, len(rounds))


def rising(size, top):
    return spread(top * (np.arange(size) / size) ** 2)


@pytest.mark.parametrize(("size", "clean", "rate"), [(800, 0.3, 0.25), (1500, 0.2, 0.2)])
def test_the_unchecked_rows_stay_within_target_when_errors_start_past_a_clean_core(size, clean, rate):
    wrong = spread(rate * (np.arange(size) >= clean * size))
    runs = [run for run in play(wrong, 400, 500, alpha=0.1) if run.kept]
    assert len(runs) > 400
    assert sum(wrong[: run.kept][~run.labelled[: run.kept]].mean() > 0.1 for run in runs) / 500 <= 0.1


@pytest.mark.parametrize("size", [100, 113, 150, 250, 481, 2000])
@pytest.mark.parametrize("batch", [10, None])
def test_a_perfect_model_is_fully_certified(size, batch):
    assert {run.kept for run in play(np.zeros(size, dtype=bool), 400, 10, batch)} == {size}


@pytest.mark.parametrize("batch", [10, None])
def test_a_perfect_model_leaves_most_of_a_large_budget_unspent(batch):
    (run,) = play(np.zeros(50_000, dtype=bool), 2000, 1, batch)
    assert run.kept == 50_000
    assert run.labelled.sum() < 1000


def test_one_wrong_label_does_not_end_a_test_on_a_small_pool():
    assert {run.kept for run in play(np.arange(200) == 0, 400, 30, 10)} == {200}


def test_a_hopeless_model_stops_early():
    assert np.mean([run.labelled.sum() for run in play(np.arange(5000) % 3 == 0, 400, 20, 10)]) < 50


def test_sheets_take_at_most_five_rounds_and_lose_little():
    wrong = rising(5000, 0.7)
    sheets, singly = list(play(wrong, 300, 40)), list(play(wrong, 300, 40, 5))
    assert max(run.rounds for run in sheets) <= 5
    assert max(run.labelled.sum() for run in sheets) <= 300
    assert np.mean([run.kept for run in sheets]) > np.mean([run.kept for run in singly]) - 0.03 * 5000


def test_a_test_that_can_still_pass_waits_for_the_items_that_someone_holds():
    bare, waited = Bare(spread(np.full(3000, 0.06)), 200, ALPHA), 0
    for seed in range(20):
        test, evidence = bare.open(seed), Evidence(np.zeros(3000, dtype=bool), bare.truth, {})
        held = test.wants(evidence, 200, 5).rows
        while True:
            left = 200 - int(evidence.labelled.sum())
            rows = [row for row in test.wants(evidence, left, 15).rows if row not in held]
            if not rows:
                break
            evidence.labelled[rows] = True
        advice = test.advise(evidence, left)
        assert not advice.message.startswith("0 of 0")
        if advice.finished:
            evidence.labelled[held] = True
            assert not bare.kept(test, evidence).any()
        else:
            waited += 1
            assert "wait for 5 earlier items" in advice.message
    assert waited > 10


@pytest.mark.parametrize(("wrong", "cause"), [(1, "1 of .* was wrong. The test has too few labels"), (9, "too many")])
def test_a_failed_test_blames_the_errors_only_if_they_are_over_target(wrong, cause):
    bare = Bare(np.zeros(3000, dtype=bool), 40, ALPHA, score=np.zeros(3000))
    test, evidence = bare.open(0), Evidence(np.zeros(3000, dtype=bool), np.zeros(3000), {})
    rows = np.random.default_rng(0).permutation(3000)[:32]
    evidence.labelled[rows], evidence.truth[rows[:wrong]] = True, 1
    assert re.search(cause, test.advise(evidence, 8).message)


@pytest.mark.parametrize("surest", [150, 280, 400, None])
@pytest.mark.parametrize("size", [1500, 3000])
def test_a_larger_budget_does_not_make_the_first_rung_much_weaker(size, surest):
    score = surest and -np.searchsorted([surest, 900], np.arange(size), "right")
    plans = (Bare(np.zeros(size, dtype=bool), budget, ALPHA, score=score).plan for budget in (100, 200, 400, 800, 1600))
    power = [crossing_probability(plan.ladders[0].rungs[0].boundary, 0.045) for plan in plans]
    assert (np.maximum.accumulate(power) - power).max() < 0.04


def test_tied_scores_are_never_split():
    regions = Regions.of(np.repeat([0.9, 0.8, 0.5], [250, 600, 150]), 0.1)
    assert (regions.cuts.tolist(), regions.covered.tolist()) == ([0.9, 0.8, 0.5], [250, 850, 1000])


@pytest.mark.parametrize(("budget", "top"), [(100, 0.5), (200, 0.3), (400, 0.9)])
def test_the_forecast_is_close_to_what_a_climb_reaches(budget, top):
    wrong, regions = rising(8000, top), regions_of(8000)
    curves = Curves.fit(regions.shares, *regions.tally(-np.arange(8000.0), wrong))
    reached = np.mean([run.kept for run in play(wrong, budget, 60, 10)]) / 8000
    assert expected_share(regions, curves, budget, ALPHA) == pytest.approx(reached, abs=0.08)

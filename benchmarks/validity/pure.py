"""The ladder's guarantee with no engine around it, at enough runs to show a level that is a little too high.

Each planted bug stands beside the honest scenario that it breaks.
"""

from functools import cache
from unittest.mock import patch

import numpy as np

from benchmarks.validity.bare import Bare, spread
from benchmarks.validity.world import DELTA, EPSILON, Outcome, Scenario
from potato_engine import stats
from potato_engine.config.contracts.selective_risk import SelectiveRisk
from potato_engine.contracts.keep import judge
from potato_engine.guarantee import ladder
from potato_engine.guarantee.votes import Evidence
from potato_engine.stats.ladder.rungs import Regions

RUNS = 2000
"""The 2δ bug makes 18% of certificates false, and so many runs catch 14% in 99 tries of 100."""
SIZE = 5000
BUDGETS = (60, 120, 240, 480)


def just_over(size):
    """The first M rows hold ⌊εM⌋ + 1 errors, for every M."""
    rank = np.arange(size + 1)
    return np.diff(ladder.most_wrong(EPSILON, rank) + (rank > 0)) > 0


@cache
def tied(levels, alpha=DELTA, budget=100):
    """Every region is just over target, and the test is planned for the whole of `alpha`."""
    settings = SelectiveRisk(error=EPSILON, confidence=1 - alpha)
    return Bare(just_over(SIZE), budget, alpha, settings, score=-(np.arange(SIZE) * levels // SIZE))


def judged(bare, keep):
    return Outcome(bool(keep.any()), bare.is_false(keep))


def best_case(bare, seed):
    return judged(bare, bare.kept(bare.open(seed)))


def larger_budgets(seed, level):
    """The same order is tested again after each miss. `level` gives each test's from its number."""
    tries = (best_case(tied(1, level(number), budget), seed) for number, budget in enumerate(BUDGETS, 1))
    return next((found for found in tries if found.certified), Outcome(False, False))


def any_rung(seed):
    """Keeps a region if its rung passes, whatever the rungs below did."""
    bare = tied(10)
    order = np.random.default_rng(seed).permutation(SIZE)
    for rung in bare.plan.ladders[0].rungs:
        errors = bare.wrong[order[order < rung.covered]].cumsum()
        if any(errors[look.labels - 1] <= look.errors for look in rung.boundary):
            return judged(bare, np.arange(SIZE) < rung.covered)
    return Outcome(False, False)


def errors_come_late(seed, *, as_right=False):
    """Half of the wrong answers have no label yet."""
    bare = tied(1)
    late = bare.wrong & (np.arange(SIZE) % 20 < 10)
    evidence = Evidence(~late | as_right, np.where(late, 0, bare.truth), {})
    return judged(bare, bare.kept(bare.open(seed), evidence))


@cache
def partly_seen(netted):
    """A tenth was labelled before the test and is 40% wrong. The rest is just bad enough to break the claim."""
    seen, wrong = np.arange(SIZE) % 10 == 0, np.zeros(SIZE, dtype=bool)
    wrong[seen], wrong[~seen] = spread(np.full(seen.sum(), 0.4)), spread(np.full((~seen).sum(), 301 / 4500))
    bare = Bare(wrong, 200, DELTA, score=np.zeros(SIZE), seen=seen)
    if not netted:
        with patch.object(Regions, "net_of", lambda regions, *_: regions), patch.object(judge, "check_seen"):
            assert bare.plan
    return bare


@cache
def creeping():
    settings = SelectiveRisk(error=0.2, tests=1)
    return Bare(spread(np.linspace(0.17, 0.2, 3000)), 1000, DELTA, settings, score=-(np.arange(3000) // 150))


def stops_at_the_worst_moment(seed):
    """Counts a run if, after any 25 labels, the claim or what is said of the unchecked rows is untrue."""
    bare, found = creeping(), Outcome(False, False, False)
    test = bare.open(seed)
    for evidence in bare.rounds(test, 25):
        if (keep := bare.kept(test, evidence)).any():
            said = bare.contract.words(bare.contract.judge(bare.plan, test.count(evidence), bare.alpha)).figures
            unchecked = bare.wrong[keep & ~evidence.labelled]
            false = bare.is_false(keep) or len(unchecked) != said["unchecked"]
            now = True, false or unchecked.sum() > said["unchecked_wrong_at_most"], unchecked.mean() > 0.2
            found = Outcome(*map(bool, np.logical_or(found, now)))
    return found


def _pair(name, honest, bug, planted):
    return Scenario(f"pure: {name}", honest, runs=RUNS), Scenario(
        f"planted bug: {bug}", planted, planted=True, runs=RUNS
    )


SCENARIOS = [
    *_pair(
        "one rung, just over ε",
        lambda seed: best_case(tied(1), seed),
        "one rung at 2δ",
        lambda seed: best_case(tied(1, 2 * DELTA), seed),
    ),
    *_pair("ten rungs, each just over ε", lambda seed: best_case(tied(10), seed), "any rung may pass", any_rung),
    *_pair(
        "a larger budget after each miss",
        lambda seed: larger_budgets(seed, lambda number: stats.alpha_for_test(number, DELTA)),
        "later tests spend nothing",
        lambda seed: larger_budgets(seed, lambda _: DELTA),
    ),
    *_pair(
        "the labels of wrong answers come late",
        errors_come_late,
        "a missing label counts as right",
        lambda seed: errors_come_late(seed, as_right=True),
    ),
    *_pair(
        "errors were seen before the test",
        lambda seed: best_case(partly_seen(True), seed),
        "errors seen before the test are ignored",
        lambda seed: best_case(partly_seen(False), seed),
    ),
    Scenario(
        "pure: error creeping from 17% to ε = 0.2, stopping at the worst moment", stops_at_the_worst_moment, runs=200
    ),
]

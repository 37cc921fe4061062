"""A wrong planner may cost labels, and nothing else."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks.validity.bare import Bare, spread
from potato_engine.config.contracts.selective_risk import SelectiveRisk
from potato_engine.contracts.base import UnplannableError
from potato_engine.contracts.keep import judge, planner
from potato_engine.guarantee.ladder import Count, Look
from potato_engine.guarantee.order import Sample
from potato_engine.report.certificate import make_certificate
from potato_engine.stats.ladder import boundary, rungs
from potato_engine.stats.ladder.rungs import Regions
from tests.support.lab import ACCURACY, Lab, other

ALPHA = 0.1
SIZE = 1500
SEEN = np.arange(SIZE) % 10 == 0


def hard(**keys):
    """The seen tenth is wrong one time in three, and the rest just often enough to make every region bad."""
    wrong = np.zeros(SIZE, dtype=bool)
    wrong[SEEN], wrong[~SEEN] = np.arange(SEEN.sum()) % 3 == 0, spread(np.full((~SEEN).sum(), 0.076))
    return Bare(wrong, 300, ALPHA, SelectiveRisk(error=0.1, **keys), seen=SEEN)


def after(owner, name, change):
    """Changes what a planner's function returns."""
    real = getattr(owner, name)
    return owner, name, lambda *arguments, **options: change(real(*arguments, **options))


def in_plan(**changes):
    return after(planner, "make_plan", lambda plan: plan.model_copy(update=changes))


def in_rungs(change):
    def changed(ladder):
        return ladder.model_copy(update={"rungs": [rung.model_copy(update=change(rung)) for rung in ladder.rungs]})

    return after(planner, "_ladder", changed)


def looser(looks):
    return tuple(Look(labels, errors + 3) for labels, errors in looks)


NO_NET = Regions, "net_of", lambda regions, *_: regions
UNCHECKED = Regions, "sound", lambda _, rungs, alpha: rungs
REFUSED = {
    "net_of is off": [NO_NET],
    "no seen error is found": [after(planner, "seen_rows", lambda seen: (seen[0], seen[1][:0]))],
    "no seen label is found": [after(planner, "seen_rows", lambda seen: (seen[0][:0], seen[1][:0]))],
    "the seen labels are not published": [NO_NET, in_rungs(lambda _: {"seen": None})],
    "the seen errors are published as none": [NO_NET, in_rungs(lambda rung: {"seen": Count(rung.seen.labels, 0)})],
    "targets are raised": [after(Regions, "net_of", lambda regions: replace(regions, targets=regions.targets * 1.1))],
    "regions are overstated": [in_rungs(lambda rung: {"covered": rung.covered + 1, "items": rung.items + 1})],
    "cuts are lowered": [in_rungs(lambda rung: {"cut": rung.cut - 100})],
    "thresholds are misreported": [in_rungs(lambda rung: {"threshold": rung.threshold - 1})],
    "the pool is overstated": [in_plan(pool=2 * SIZE)],
    "items are called unreturned": [in_plan(unreturned=5)],
    "rungs are out of order": [after(planner, "plan_ladder", lambda found: dict(reversed(found.items())))],
    "a ladder is tried twice": [after(planner, "make_plan", lambda p: p.model_copy(update={"ladders": p.ladders * 2}))],
    "boundaries allow more errors": [after(rungs, "sequential_boundary", looser), UNCHECKED],
}
HARMLESS = {
    "nothing is broken": [],
    "the first rung is the top": [(planner, "first_share", lambda *_: 1.0)],
    "the first rung is small": [(planner, "first_share", lambda *_: 0.2)],
    "the horizon is endless": [(planner, "horizon_of", lambda *_: 10**6)],
    "the level is spent at once": [(boundary.Spending, "share", lambda *_: 1.0)],
    "nothing guards the unchecked rows": [(rungs, "Guard", lambda *_: None)],
}


@pytest.fixture
def broken(monkeypatch):
    def apply(patches):
        for patch in patches:
            monkeypatch.setattr(*patch)

    boundary.sequential_boundary.cache_clear()
    yield apply
    boundary.sequential_boundary.cache_clear()


@pytest.mark.parametrize("scope", ["kept", "dataset"])
@pytest.mark.parametrize("name", REFUSED)
def test_a_plan_that_could_certify_too_often_is_refused(broken, name, scope):
    broken(REFUSED[name])
    with pytest.raises(UnplannableError, match="bug"):
        hard(scope=scope).plan  # noqa: B018


def test_a_fixed_test_that_allows_more_errors_is_refused(broken):
    broken([after(rungs, "fixed_boundary", looser), UNCHECKED])
    with pytest.raises(UnplannableError, match="above the test's level"):
        hard(method="fixed").plan  # noqa: B018


@pytest.mark.parametrize("name", HARMLESS)
def test_a_plan_that_is_only_wasteful_stays_valid(broken, name):
    broken(HARMLESS[name])
    bare, runs = hard(), 600
    false = sum(bare.is_false(bare.kept(bare.open(seed))) for seed in range(runs))
    assert 0 < false <= binom.ppf(0.999, runs, ALPHA)


@pytest.mark.parametrize(
    "change",
    [{"fresh": np.ones(SIZE, dtype=bool)}, {"seen_truth": np.where(SEEN, 1, np.nan)}, {"weights": np.arange(SIZE)}],
)
def test_a_stored_plan_that_does_not_match_its_sample_reads_nothing(change):
    bare = replace(hard(), wrong=np.zeros(SIZE, dtype=bool))
    sample = Sample(np.arange(SIZE), bare.fresh, 0, seen_truth=bare.givens.seen_truth)
    assert bare.kept(bare.contract.open(bare.plan, bare.inputs, sample)).all()
    assert not bare.kept(bare.contract.open(bare.plan, bare.inputs, replace(sample, **change))).any()


def test_a_pool_that_is_16_7_percent_wrong_is_neither_certified_nor_verified_without_net_of(tmp_path, monkeypatch):
    monkeypatch.setattr(*NO_NET)
    lab = Lab(tmp_path, size=1200, error=0, contracts=[ACCURACY | {"trust_dev": False}], budget=600)
    for item in lab.items[:200]:
        item["answer"] = other(item["truth"])
    lab.save()
    lab.label([item["id"] for item in lab.items[:200]], blind=False)
    report = lab.run()
    assert (report["state"], report["alpha_spent"]) == ("infeasible", 0)
    assert "no room for the" in report["message"]

    # An engine that has lost its check as well issues the certificate, and `verify` refuses it.
    monkeypatch.setattr(judge, "check_seen", lambda *_: None)
    lab.engine["budgets"]["human_labels"] += 1
    lab.save()
    lab.run()
    lab.finish()
    summary = lab.call("status")
    assert summary["contracts"][0]["coverage"] == 1
    (tmp_path / "certificate.json").write_text(json.dumps(make_certificate(summary, lab.path)))
    verified = lab.verify("certificate.json")
    assert verified.returncode
    assert "no room for the" in verified.stdout

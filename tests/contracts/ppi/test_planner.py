"""A wrong planner may cost labels and nothing else."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.rate_pools import Case, judged
from potato_engine.contracts.survey.ppi.plan import RatePlan
from potato_engine.contracts.survey.ppi.planner import Planner, allocate
from potato_engine.guarantee.order import Sample
from tests.support.lab import SHARE, Lab

SIZE, RUNS = 600, 100
GATE = {"kind": "ppi", "label": "1", "by": "team", "at_most": 0.299, "tests": 1}


def case():
    """Team 0 fails at 30%, just over the gate, and mostly where the judge is unsure. Team 1 hardly fails."""
    truth, answer = np.concatenate([judged(rate, 0.6, 0.05, SIZE) for rate in (0.3, 0.02)], axis=1)
    confidence = np.random.default_rng(0).random(2 * SIZE) / (1 + truth)
    return Case.of(truth, answer, confidence=confidence, team=np.arange(2 * SIZE) // SIZE)


def changed(cut, **keys):
    return cut.model_copy(update=keys)


def banded(cuts, **keys):
    return [band for cut in cuts for band in (changed(cut, labels=0), changed(cut, floor=0.3, **keys))]


REFUSED = {
    "forgets the flagged items": lambda cuts: [cut for cut in cuts if cut.kinds != [2]],
    "lists a region twice": lambda cuts: [*cuts, cuts[0]],
    "reads more items than there are": lambda cuts: [changed(cut, labels=SIZE) for cut in cuts],
    "moves the sure items to the other team": lambda cuts: banded(cuts, group=1),
    "starts at a floor": lambda cuts: [changed(cut, floor=0.3) for cut in cuts],
    "reads nothing": lambda cuts: [changed(cut, labels=0) for cut in cuts],
    "plans nothing": lambda cuts: [],
}
WASTEFUL = {
    "reads only the sure items": lambda cuts: banded(cuts, labels=5),
    "reads one flagged item": lambda cuts: [changed(cut, labels=1) if cut.kinds == [2] else cut for cut in cuts],
    "ignores the judge": lambda cuts: [changed(cuts[0], group=group, kinds=[0, 1, 2], labels=60) for group in (0, 1)],
}


def runs(monkeypatch, fault, count):
    sound, pool = Planner.cuts, case()
    monkeypatch.setattr(Planner, "cuts", lambda self: fault(sound(self)))
    return [pool.run([GATE], 120, seed) for seed in range(count)]


@pytest.mark.parametrize("fault", REFUSED)
def test_cuts_that_are_no_design_are_refused_before_any_label(monkeypatch, fault):
    (run,) = runs(monkeypatch, REFUSED[fault], 1)
    assert (run["human_labels"], run["contracts"][0]["state"]) == (0, "infeasible")


@pytest.mark.parametrize("fault", WASTEFUL)
def test_a_wasteful_design_keeps_its_levels(monkeypatch, fault):
    reports = [run["contracts"][0] for run in runs(monkeypatch, WASTEFUL[fault], RUNS)]
    assert all(report["labels_read"] for report in reports)
    assert sum(report["state"] == "met" for report in reports) <= 16  # Two standard errors above α.
    assert np.mean([list(report["covered"].values()) for report in reports], axis=0).min() >= 0.84


@pytest.mark.parametrize("wrong", [{"size": 50}, {"said": {0: 1}}, {"means": [0.5]}, {"group": 1}])
def test_a_stored_plan_is_counted_again_and_not_believed(wrong):
    contract, inputs, plan = case().planned(GATE, 120)
    sample = Sample(np.arange(2 * SIZE), np.ones(2 * SIZE, dtype=bool), 0)
    contract.open(plan, inputs, sample)
    with pytest.raises(ValueError, match="plan"):
        contract.open(changed(plan, regions=[changed(plan.regions[0], **wrong), *plan.regions[1:]]), inputs, sample)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.floats(0.01, 100), st.integers(0, 5), st.integers(0, 500)), min_size=1), st.floats(0, 1))
def test_an_allocation_uses_every_label_within_each_regions_limits(regions, fill):
    need, least, room = map(np.array, zip(*regions, strict=True))
    total = int(least.sum() + fill * room.sum())
    labels = allocate(total, need, least, least + room)
    assert labels.sum() == total
    assert ((least <= labels) & (labels <= least + room)).all()


@pytest.mark.parametrize(("handed_out", "edition"), [(False, 3), (True, None)])
def test_a_plan_of_the_first_release_is_made_again_unless_a_sheet_of_it_is_out(tmp_path, handed_out, edition):
    lab, dump = Lab(tmp_path, contracts=[SHARE], budget=60), RatePlan.model_dump_json
    with pytest.MonkeyPatch.context() as first_release:
        first_release.setattr(RatePlan, "model_dump_json", lambda plan: dump(plan, exclude={"edition"}))
        first_release.setattr("potato_engine.contracts.format_1.gives_way", lambda *_: False)
        lab.run()
        if handed_out:
            lab.sheet(size=10)
    lab.run()
    lab.finish()
    (test,) = lab.status()["tests"]
    assert (test["plan"].get("edition"), test["number"], test["met"]) == (edition, 1, True)

"""A wrong planner may cost labels and nothing else."""

import pytest

from potato_engine.contracts import KINDS, contract_type
from potato_engine.contracts.base import Request
from potato_engine.contracts.panel.planner import PanelTest
from tests.support.crowd import Crowd
from tests.support.lab import other

CONTRACTS = [
    {"id": "stand_in", "kind": "alt_test", "epsilon": 0.2, "items": 90, "source": "model"},
    {"id": "split", "kind": "distributional", "max_distance": 0.4, "items": 90, "source": "model", "votes": 3},
]


@pytest.fixture(params=CONTRACTS, ids=lambda contract: contract["kind"])
def crowd(request, tmp_path):
    """The contract is about a source that is wrong on half of the items. Another source is good."""
    crowd = Crowd(tmp_path, dict(request.param), people=4, size=150)
    for index, item in enumerate(crowd.items):
        item["good"], item["answer"] = item["answer"], other(item["answer"]) if index % 2 else item["answer"]
    crowd.engine["sources"].append({"id": "good", "kind": "columns", "label_column": "good"})
    crowd.save()
    return crowd


def spoil(monkeypatch, crowd, **changes):
    kind = contract_type(KINDS[crowd.contract["kind"]])
    plan = kind.plan
    monkeypatch.setattr(kind, "plan", lambda *given: plan(*given).model_copy(update=changes))


@pytest.mark.parametrize(
    ("changes", "fault"), [({"source": "good"}, "another source"), ({"items": 151}, "needs more items")]
)
def test_a_plan_about_another_source_or_pool_is_refused(monkeypatch, crowd, changes, fault):
    spoil(monkeypatch, crowd, **changes)
    with pytest.raises(ValueError, match=fault):
        crowd.simulate()


def test_a_plan_that_hides_the_items_seen_before_it_is_refused(monkeypatch, crowd):
    crowd.run()
    crowd.sheet("person_0", 10)
    crowd.items[0]["answer"] = other(crowd.items[0]["answer"])
    crowd.save()
    spoil(monkeypatch, crowd, left_out=0)
    with pytest.raises(ValueError, match="leaves out items"):
        crowd.run()


def test_a_plan_that_reads_part_of_an_own_sample_is_refused(monkeypatch, crowd):
    spoil(monkeypatch, crowd, items=100)
    with pytest.raises(ValueError, match="leaves out items"):
        crowd.import_own(*crowd.votes)


def test_a_plan_that_ignores_unequal_weights_is_refused(monkeypatch, crowd):
    monkeypatch.setattr(contract_type(KINDS[crowd.contract["kind"]]), "sample_size", lambda *_, **__: 150)
    with pytest.raises(ValueError, match="equal chances"):
        crowd.import_own(*crowd.votes, weights={crowd.items[0]["id"]: 5.0})


@pytest.mark.parametrize("changes", [{"alpha": 0.999}, {"items": 2}])
def test_a_plan_with_a_looser_level_or_a_tiny_sample_certifies_no_poor_model(monkeypatch, crowd, changes):
    spoil(monkeypatch, crowd, **changes)
    assert "met" not in {run["state"] for run in crowd.simulate(3)}


def test_asking_for_the_wrong_items_gives_no_verdict(monkeypatch, crowd):
    crowd.contract["source"] = "good"
    crowd.save()
    wants = PanelTest.wants

    def all_but_every_tenth(*given):
        rows, votes, _ = wants(*given)
        return Request(rows[rows % 10 > 0], votes)

    monkeypatch.setattr(PanelTest, "wants", all_but_every_tenth)
    assert crowd.simulate()[0]["state"] == "insufficient"

"""What a colleague does in a clone leaves a result standing, or leaves a way on."""

import random
from typing import NamedTuple

import pytest

from potato_engine import Project
from potato_engine.guarantee import spending
from tests.ledger.test_git import colleague, pull
from tests.support.lab import ACCURACY, SHARE, Lab
from tests.support.repository import Repository

FINISH = ACCURACY | {"scope": "dataset", "error": 0.05}
# Another machine gives confidences that differ in the sixth digit, and may answer where this one fails.
MODEL = """
import csv, os, pathlib

ROWS = {row["text"]: row for row in csv.DictReader((pathlib.Path(__file__).parent / "items.csv").open())}

def answer(item, question):
    row, drift = ROWS[item["text"]], float(os.environ["DRIFT"])
    return None if row["id"] == "i00007" and not drift else (row["answer"], float(row["sure"]) * (1 - drift))
"""


def project(tmp_path, **keys):
    (tmp_path / "project").mkdir()
    lab = Lab(tmp_path / "project", **keys)
    lab.repository = Repository(lab.folder)
    return lab


def colleague_with_a_larger_budget(lab):
    lab.repository.commit()
    other = colleague(lab)
    other.engine["budgets"] = {"human_labels": 400}
    other.save()
    other.run()
    return other


def assert_verifies(lab):
    assert lab.command("certificate", "--evidence", "-o", "certificate.json").returncode == 0
    checked = lab.verify("certificate.json")
    assert checked.returncode == 0, checked.stdout + checked.stderr


@pytest.mark.parametrize("colleague_first", [False, True])
def test_the_answers_that_a_test_was_run_on_stand_until_the_user_asks_again(tmp_path, monkeypatch, colleague_first):
    lab = project(tmp_path, size=600, sources=[{"id": "model", "kind": "python", "function": "model.py:answer"}])
    (lab.folder / "model.py").write_text(MODEL)
    lab.repository.commit()
    other = colleague(lab)
    for each, drift in [(lab, "0"), (other, "3e-6")][:: -1 if colleague_first else 1]:
        monkeypatch.setenv("DRIFT", drift)
        each.run()
    lab.finish()
    before, export = lab.status(), lab.call("export")
    pull(lab, other)
    assert (lab.run()["state"], lab.status()["claim"]) == ("met", before["claim"])
    assert lab.call("export").equals(export)
    assert_verifies(lab)

    lab.items[3]["text"] += " edited"
    lab.save()
    assert lab.run(amend=True)["amendment"]["edited"] == 1
    lab.items[3]["text"] = lab.items[3]["text"].removesuffix(" edited")
    lab.save()

    monkeypatch.setenv("DRIFT", "3e-6")
    assert lab.run(retry_failed=True)["state"] == "stale"
    lab.run(new_test=True)
    assert lab.call("status")["sources"][0]["failures"] == {} and lab.status()["test"] == 2


@pytest.mark.parametrize("contract", [ACCURACY, SHARE])
@pytest.mark.parametrize("colleague_first", [False, True])
def test_a_colleague_who_raises_the_budget_and_labels_one_item_voids_nothing(tmp_path, contract, colleague_first):
    lab = project(tmp_path, contracts=[contract])
    lab.run()
    other = colleague_with_a_larger_budget(lab)
    steps = [lab.finish, lambda: other.label(other.sheet("colleague", 1), "colleague")]
    for step in steps[:: -1 if colleague_first else 1]:
        step()
    before = lab.status()
    pull(lab, other)
    if colleague_first:
        lab.finish()
    else:
        assert lab.status()["claim"] == before["claim"]
    after = lab.status()
    assert (after["state"], [test["number"] for test in after["tests"]]) == ("met", [1, 2])
    assert after["test"] == (2 if colleague_first and contract is SHARE else 1)
    assert after["alpha_spent"] == pytest.approx(0.0608 + 0.0152, abs=1e-4)
    assert_verifies(lab)
    lab.engine["budgets"] = {"human_labels": 1200}
    lab.save()
    assert lab.run(new_test=True)["tests"][-1]["number"] == 3


@pytest.mark.parametrize("colleague_first", [False, True])
def test_of_two_branches_rounds_the_one_begun_first_stands(tmp_path, colleague_first):
    lab = project(tmp_path, size=600, error=0.15, contracts=[FINISH], budget=None)
    lab.run()
    lab.label(lab.sheet())
    ids = lab.sheet()
    lab.repository.commit()
    other = colleague(lab)
    other.label(ids[1:], "colleague")
    theirs = other.sheet("colleague", 20)
    steps = [lambda: (lab.label(ids), lab.finish()), lambda: other.label(theirs, "colleague")]
    for step in steps[:: -1 if colleague_first else 1]:
        step()
    labelled = lab.repository.labelled() | other.repository.labelled()
    pull(lab, other)
    more = lab.finish()
    assert not set(more) & labelled and (colleague_first or not more)
    assert (lab.status()["state"], lab.status()["test"]) == ("met", 1) and lab.repository.labelled() >= labelled
    assert_verifies(lab)
    with Project(lab.path) as opened:
        rounds = opened._session.view().active()[0].test.rounds
    # Only the rounds that were planned after the merge can know what the dropped ones' coins were.
    assert {each.coins for each in rounds} == ({0, 1} if colleague_first else {0})


class Spend(NamedTuple):
    round: int
    number: int
    alpha: float
    rivals: int = 1


def test_whatever_branches_do_the_tests_that_certify_share_one_error_budget_and_another_can_start():
    rng = random.Random(0)
    for _ in range(300):
        merged, certifying = [], []
        for at in range(rng.randint(2, 12)):
            share = spending.next_share(merged[: rng.randint(0, len(merged))], 0.1, None)
            test = Spend(at, share.number, share.alpha)
            if spending.is_displaced(test, merged, 0.1):
                test = Spend(at, *spending.next_share(merged, 0.1, None)[:2])
            else:
                certifying.append(test)
            merged.append(test)
        assert spending.total(merged) <= 0.1 and spending.next_share(merged, 0.1, None).fits(0.1)
        assert all(spending.share_of(test, merged).fits(0.1) for test in certifying)


GATE = SHARE | {"label": "good", "at_least": 0.46}


@pytest.mark.parametrize("contract", [GATE, ACCURACY])
def test_a_colleagues_later_count_of_fewer_labels_does_not_weaken_a_result(tmp_path, contract):
    lab = project(tmp_path, contracts=[contract])
    lab.run()
    ids = lab.sheet()
    lab.label(ids[:20])
    lab.repository.commit()
    other = colleague(lab)
    lab.label(ids[20:])
    lab.finish()
    before = lab.run()
    other.label(other.sheet("colleague", 1), "colleague")
    other.engine["budgets"] = {"human_labels": 400}
    other.save()
    other.run(new_test=True)
    other.label(other.sheet("colleague", 1), "colleague")
    pull(lab, other)
    after = lab.run()
    assert (before["state"], after["state"], after.get("kept")) == ("met", "met", before.get("kept"))


def test_the_test_that_began_first_is_finished_before_a_colleagues_takes_labels(tmp_path):
    lab = project(tmp_path, contracts=[GATE])
    lab.run()
    other = colleague_with_a_larger_budget(lab)
    ids = lab.sheet()
    lab.label(ids[:-3])
    other.label(other.sheet("colleague", 1), "colleague")
    pull(lab, other)
    assert sorted(lab.sheet()) == sorted(ids[-3:])
    lab.finish()
    assert (lab.status()["state"], lab.status()["test"]) == ("met", 1)
    assert_verifies(lab)

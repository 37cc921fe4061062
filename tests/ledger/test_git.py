"""The record under real git, between commands and in the middle of them."""

import json
import random
from copy import copy, deepcopy

import pytest

from potato_engine import Label, LabelError, Project
from tests.support.lab import Lab
from tests.support.repository import ACTS, Repository


@pytest.fixture
def lab(tmp_path):
    (tmp_path / "project").mkdir()
    lab = Lab(tmp_path / "project", budget=2000)
    lab.run()
    lab.repository = Repository(lab.folder)
    lab.repository.commit()
    return lab


def colleague(lab, name="colleague"):
    other = copy(lab)
    other.items, other.engine = deepcopy(lab.items), deepcopy(lab.engine)
    other.repository = lab.repository.clone(name)
    other.folder, other.path = other.repository.folder, other.repository.folder / "config.yaml"
    return other


def pull(lab, other, *options):
    lab.repository.commit()
    other.repository.commit()
    lab.repository.git("pull", "--no-rebase", "--no-edit", *options, other.folder, "main")


def test_git_is_given_the_record_and_nothing_else(lab):
    assert lab.command("links", "--add", "a").returncode == lab.command("export", "../out.csv").returncode == 0
    (lab.folder / ".gitignore").write_text("*.jsonl\n")
    lab.repository.commit()
    names = lab.repository.git("ls-files", "config.state").split()
    assert {name.split("/")[1] for name in names} == {".gitignore", ".gitattributes", "record"}
    assert lab.repository.clone().status() == lab.repository.status()


def test_a_diff_shows_each_label_on_a_line_of_its_own(lab):
    ids = lab.sheet("ann", 5)
    lab.label(ids, "ann")
    lab.repository.commit()
    added = [json.loads(line[1:]) for line in lab.repository.git("show").splitlines() if line.startswith("+{")]
    labels = [each for each in added if each.get("event") == "Labelled"]
    assert [(each["item"], each["value"], each["annotator"]) for each in labels] == [
        (item, lab.truth[item], "ann") for item in ids
    ]


@pytest.mark.parametrize("back", [["clean", "-fd"], ["reset", "--hard", "HEAD~"], ["stash", "-u"]])
def test_an_older_record_is_noticed_and_the_fuller_one_wins(lab, back):
    lab.label(lab.sheet(size=20))
    lab.repository.commit()
    lab.finish()
    full = lab.call("status")
    lab.repository.git(*back)
    told = lab.command("status", "--format", "json")
    assert json.loads(told.stdout)["human_labels"] == full["human_labels"] > 20
    assert "older than this machine's copy" in told.stderr
    assert "written back" in lab.command("run").stderr
    lab.repository.commit()
    assert lab.repository.clone().status() == full
    assert not lab.command("status").stderr


def test_labels_outlive_a_checkout_from_before_the_project_and_a_clean(lab):
    ids = lab.finish()
    lab.repository.git("checkout", "--orphan", "empty")
    lab.repository.git("rm", "-rf", ".")
    lab.repository.git("clean", "-fd")
    lab.repository.git("checkout", "main")
    assert lab.repository.labelled() == set(ids)


def test_two_clones_that_labelled_different_items_merge_into_one_test(lab):
    ids = lab.sheet()
    lab.repository.commit()
    other = colleague(lab)
    lab.label(ids[::2], "a")
    other.label(ids[1::2], "b")
    pull(lab, other)
    pull(other, lab)
    assert lab.repository.labelled() == set(ids)
    assert lab.call("status") == other.call("status")
    assert [test["counts"]["readings"][0][0][0] > 0 for test in lab.status()["tests"]] == [True]


def test_two_branches_of_one_checkout_merge(lab):
    git, ids = lab.repository.git, []
    for branch in ("one", "two"):
        git("checkout", "-b", branch, "main")
        lab.label(new := lab.sheet(size=10))
        ids += new
        lab.repository.commit()
    git("checkout", "main")
    git("merge", "--squash", "one")
    lab.repository.commit()
    git("merge", "--no-edit", "two")
    assert lab.repository.clone().labelled() == set(ids) and len(set(ids)) == 20


@pytest.mark.parametrize("sittings", [1, 20])
def test_two_clones_made_in_turn_at_one_path_merge(lab, sittings):
    ids = []
    for _ in range(4):
        lab.label(new := lab.sheet(size=1))
        ids += new
    waiting = lab.sheet(size=2 * sittings)
    lab.repository.commit()
    for at, branch in enumerate(("one", "two")):
        other = colleague(lab)
        other.repository.git("checkout", "-b", branch)
        for item in waiting[at::2]:
            other.label([item])
        other.repository.commit()
        other.repository.git("push", "origin", branch)
    for branch in ("one", "two"):
        lab.repository.git("merge", "--no-edit", branch)
    assert lab.repository.clone().labelled() == {*ids, *waiting}


def test_two_branches_that_make_the_same_plan_have_made_one_test(tmp_path):
    (tmp_path / "project").mkdir()
    lab = Lab(tmp_path / "project")
    lab.repository = Repository(lab.folder)
    lab.repository.commit()
    other = colleague(lab)
    for each in (lab, other):
        each.run()
        each.finish()
    pull(lab, other)
    assert (lab.status()["state"], len(lab.status()["tests"])) == ("met", 1)


def _try_another_model(lab, sureness):
    lab.items[0]["sure"] = sureness
    lab.save()
    lab.run(new_test=True)
    lab.finish()


def test_the_error_budget_counts_the_tests_of_both_branches(lab):
    lab.finish()
    lab.repository.commit()
    other = colleague(lab)
    _try_another_model(lab, "0.25")
    _try_another_model(other, "0.75")
    before = lab.status()
    pull(lab, other, "-X", "ours")
    after = lab.status()
    assert [test["number"] for test in after["tests"]] == [1, 2, 2]
    assert after["alpha_spent"] == pytest.approx(0.0608 + 2 * 0.0152, abs=1e-4)
    assert (after["state"], after["claim"]) == ("met", before["claim"])
    assert lab.command("certificate", "--evidence", "-o", "certificate.json").returncode == 0
    assert lab.verify("certificate.json").returncode == 0


def test_of_two_first_tests_the_later_counts_as_the_second_and_certifies_nothing(lab):
    other = colleague(lab)
    ids = lab.finish()
    other.items[0]["sure"] = "0.75"
    other.save()
    other.run()
    ids += other.finish()
    assert lab.status()["state"] == other.status()["state"] == "met"
    pull(lab, other)
    status = lab.status()
    assert status["state"] == "stale" and [test["number"] for test in status["tests"]] == [1, 2]
    assert lab.repository.labelled() == set(ids)
    assert lab.run(new_test=True)["test"] == 3
    lab.finish()
    assert lab.command("certificate", "-o", "certificate.json").returncode == 0
    assert lab.verify("certificate.json").returncode == 0


def test_a_plan_whose_number_another_branch_has_spent_is_not_run(lab):
    other = colleague(lab)
    lab.finish()
    other.items[0]["sure"] = "0.75"
    other.save()
    other.run()
    pull(other, lab)
    assert other.run()["state"] == "stale" and other.sheet() == []
    assert other.run(new_test=True)["test"] == 2


def test_a_file_that_was_never_committed_is_missed_and_named(lab):
    other = colleague(lab)
    ours = set(other.folder.glob("*/record/labels.*"))
    other.label(other.sheet(size=5))
    theirs = max(set(other.folder.glob("*/record/labels.*")) - ours)
    pull(lab, other)
    lab.finish()
    lab.repository.commit()
    clone = colleague(lab, "clone")
    (clone.folder / "config.state" / "record" / theirs.name).unlink()
    with pytest.raises(LabelError, match="lacks a part of the record"):
        clone.status()
    assert clone.command("restore").returncode == 0
    assert clone.status()["state"] == "stale" and "was lost" in clone.status()["message"]


def test_a_checkout_that_changes_line_ends_changes_nothing(lab):
    lab.finish()
    (lab.folder / "config.state" / ".gitattributes").unlink()
    lab.repository.commit()
    clone = colleague(lab)
    clone.repository = lab.repository.clone("colleague", "-c", "core.autocrlf=true")
    assert b"\r\n" in next(clone.folder.glob("*/record/labels.*")).read_bytes()
    assert clone.call("run") == lab.call("status")


@pytest.mark.parametrize("seed", range(4))
def test_a_desk_that_stays_open_loses_no_label_whatever_git_does(lab, seed):
    rng, git, truth, given = random.Random(seed), lab.repository.git, lab.truth, set()
    git("tag", "first")
    desks = [Project(lab.path).desk() for _ in range(2)]
    for _ in range(40):
        for words in rng.choice(ACTS):
            git(*words, check=False)
        desk = rng.choice(desks)
        ids = [task.id for task in desk.tasks("a", 3, rest=True)]
        desk.submit([Label(item, "mood", truth[item], "a") for item in ids])
        given.update(ids)
    lab.repository.commit()
    assert lab.repository.clone().labelled() == given and len(given) == 120

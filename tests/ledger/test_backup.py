"""Damage, backups and restoring."""

import shutil

import pytest

from potato_engine import Label, LabelError, Project
from potato_engine.ledger import copies
from potato_engine.ledger.answers import AnswerStore
from potato_engine.ledger.folder import StateFolder
from potato_engine.ledger.store import Ledger
from tests.support.lab import Lab, read_csv


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    lab.run()
    lab.finish()
    lab.state = lab.folder / "config.state"
    AnswerStore(Ledger(StateFolder(lab.state))).add("answers-0", [], 1.25)
    lab.before = lab.call("run")
    assert lab.before["budgets"]["model_usd_spent"] == 1.25
    return lab


def refused(result, words):
    assert result.returncode == 2
    assert words in result.stderr
    assert "Traceback" not in result.stderr


DAMAGE = {
    "junk": lambda data: b"junk" * 2000,
    "a label edited": lambda data: data.replace(b'"value":"good"', b'"value":"bad"', 1).replace(b"1.25", b"0.25"),
    "a seal broken": lambda data: data.replace(b'{"sealed"', b"sealed"),
}


@pytest.mark.parametrize("place", ["record", "local"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_copy_is_named_and_rebuilt_with_every_label_test_and_dollar(lab, place, damage):
    files = {path: path.read_bytes() for part in ("labels", "spending") for path in lab.state.glob(f"{place}/{part}.*")}
    for path, data in files.items():
        path.write_bytes(DAMAGE[damage](data))
    damaged = sum(path.read_bytes() != data for path, data in files.items())
    with pytest.raises(LabelError, match=rf"{place}.labels.*line \d+.*label restore"):
        lab.call("status")
    assert lab.command("restore").returncode == 0
    assert lab.call("status") == lab.before
    assert len(list(lab.state.glob("local/set-aside/*"))) == damaged >= 2


@pytest.mark.parametrize("place", ["record", "local"])
@pytest.mark.parametrize("size", [0, 20, 5000, None])
def test_a_copy_that_is_cut_short_or_gone_is_mended_from_the_other(lab, place, size):
    for path in lab.state.glob(f"{place}/*.jsonl"):
        path.unlink() if size is None else path.write_bytes(path.read_bytes()[:size])
    assert lab.call("run") == lab.before
    shutil.rmtree(lab.state / ("local" if place == "record" else "record"))
    assert lab.call("status") == lab.before


def test_an_edited_label_in_a_clone_never_leaves_the_gate_green(lab):
    shutil.rmtree(lab.state / "local")
    for path in lab.state.glob("record/labels.*"):
        path.write_bytes(DAMAGE["a label edited"](path.read_bytes()))
    refused(lab.command("certificate"), "was changed or damaged")
    assert lab.command("restore").returncode == 0
    assert lab.command("certificate").returncode == 1


def test_a_state_folder_that_is_deleted_under_an_open_desk_is_written_again(lab):
    desk, truth = Project(lab.path).desk(), lab.truth
    ids = [task.id for task in desk.tasks("a", 2, rest=True)]
    shutil.rmtree(lab.state)
    desk.submit([Label(item, "mood", truth[item], "a") for item in ids])
    after = lab.call("status")
    assert after["human_labels"] == lab.before["human_labels"] + 2
    assert after["budgets"] == lab.before["budgets"]
    assert (lab.state / ".gitignore").exists()


def test_a_backup_restores_into_a_fresh_folder_and_an_older_one_takes_nothing_away(lab):
    assert lab.command("backup", "all.jsonl").returncode == lab.command("backup", "labels.csv").returncode == 0
    assert len(read_csv(lab.folder / "labels.csv")) == lab.before["human_labels"]
    shutil.rmtree(lab.state)
    whole = (lab.folder / "all.jsonl").read_bytes()
    (lab.folder / "cut.jsonl").write_bytes(b"".join(whole.splitlines(keepends=True)[:-5]))
    refused(lab.command("restore", "cut.jsonl"), "cut short")
    refused(lab.command("restore", "labels.csv"), "not a backup")
    assert lab.command("restore", "all.jsonl").returncode == 0
    assert lab.call("status") == lab.before
    lab.label(lab.sheet(size=7, rest=True))
    assert lab.command("restore", "all.jsonl").returncode == 0
    assert lab.call("status")["human_labels"] == lab.before["human_labels"] + 7


def test_a_backup_replaces_only_one_that_holds_no_more(lab):
    for _ in range(2):
        assert lab.command("backup", "all.jsonl").returncode == 0
    whole = (lab.folder / "all.jsonl").read_bytes()
    shutil.rmtree(lab.state)
    lab.run()
    refused(lab.command("backup", "all.jsonl"), f"{lab.before['human_labels']} labels that are not on record")
    assert (lab.folder / "all.jsonl").read_bytes() == whole


def test_another_projects_backup_is_not_mixed_in(lab, tmp_path):
    (tmp_path / "other").mkdir()
    other = Lab(tmp_path / "other", size=500)
    other.run()
    other.label(other.sheet(size=5))
    assert other.command("backup", "../theirs.jsonl").returncode == 0
    refused(lab.command("restore", "theirs.jsonl"), "another project")
    assert lab.call("status") == lab.before


def test_a_ledger_from_a_newer_version_is_refused_untouched(lab):
    path = next(lab.state.glob("record/labels.*"))
    path.write_bytes(content := path.read_bytes().replace(b'"format":3', b'"format":999', 1))
    refused(lab.command("run"), "Upgrade potato_engine")
    refused(lab.command("restore"), "Upgrade potato_engine")
    assert path.read_bytes() == content


def test_a_tracked_file_stops_growing_at_its_limit(lab, monkeypatch):
    monkeypatch.setattr(copies, "FILE_BYTES", 10_000)
    before, desk, truth = set(lab.state.glob("record/labels.*")), Project(lab.path).desk(), lab.truth
    for _ in range(10):
        desk.submit([Label(task.id, "mood", truth[task.id], "a") for task in desk.tasks("a", 10, rest=True)])
    shutil.rmtree(lab.state / "local")
    sizes = [path.stat().st_size for path in set(lab.state.glob("record/labels.*")) - before]
    assert len(sizes) > 2 and max(sizes) < 15_000
    assert lab.call("status")["human_labels"] == lab.before["human_labels"] + 100

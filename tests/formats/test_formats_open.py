"""What each released format stored must open, whole. The folders here are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from potato_engine import Project
from potato_engine.cli import app
from potato_engine.engine.summary import CERTIFICATE_FORMAT
from potato_engine.ledger.blocks import FORMAT
from tests.support.lab import read_csv

HERE = Path(__file__).parent
FOLDERS = sorted(HERE.glob("ledger-*"))
_KEPT = ("state", "test", "alpha_spent", "kept", "amendment")


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def stored(request, tmp_path, monkeypatch):
    folder = shutil.copytree(request.param, tmp_path / "project")
    # One project holds the plugin that it names.
    monkeypatch.syspath_prepend(folder)
    return folder


def _contracts(summary):
    return [contract for wave in summary.get("waves", [summary]) for contract in wave["contracts"]]


def assert_whole(folder):
    then = json.loads((folder / "certificate.json").read_text("utf-8"))
    with Project(folder / "config.yaml") as project:
        calls = project.calls()
        now, labels = project.run(), project.export()
        assert project.calls().equals(calls)
    assert now["human_labels"] == then["human_labels"]
    assert now["budgets"]["model_usd_spent"] == pytest.approx(then["budgets"]["model_usd_spent"])
    for before, after in zip(_contracts(then), _contracts(now), strict=True):
        assert [after.get(key) for key in _KEPT] == [before.get(key) for key in _KEPT]
        assert len(after["tests"]) == len(before["tests"])
        assert after.get("audit", {}).get("audits") == before.get("audit", {}).get("audits")
    assert labels.fill_null("").to_dicts() == read_csv(folder / "labels.csv")


def test_todays_formats_have_a_stored_project():
    certificate = json.loads((HERE / f"ledger-{FORMAT}" / "certificate.json").read_text("utf-8"))
    assert certificate["format"] == CERTIFICATE_FORMAT


def test_a_stored_ledger_gives_its_results_and_asks_no_model(stored):
    assert_whole(stored)


@pytest.mark.parametrize("stored", [HERE / "ledger-1", HERE / "ledger-2"], indirect=True)
def test_a_stored_backup_restores(stored):
    shutil.rmtree(stored / "config.state")
    assert (
        CliRunner().invoke(app, ["restore", str(stored / "config.yaml"), str(stored / "backup.jsonl")]).exit_code == 0
    )
    assert_whole(stored)


def test_the_certificate_of_a_stored_ledger_verifies(stored):
    with Project(stored / "config.yaml") as project:
        (stored / "today.json").write_text(json.dumps(project.certificate(evidence=True)), "utf-8")
    assert [check for check in Project.verify(stored / "today.json", stored / "labels.csv") if not check.passed] == []


def test_a_stored_certificate_verifies(stored):
    result = CliRunner().invoke(
        app, ["verify", str(stored / "certificate.json"), "--labels", str(stored / "labels.csv")]
    )
    assert result.exit_code == 0, result.output

"""A project folder that is copied, labelled in both places, and copied back."""

import shutil
import subprocess
import sys
import time

import pytest

from potato_engine import Label, Project
from potato_engine.ledger.folder import StateFolder
from potato_engine.ledger.records import Configured
from potato_engine.ledger.store import Ledger
from tests.support.lab import Lab

WAYS_BACK = {
    "cp": [["cp", "-r", "copy/.", "project"]],
    "zip": [
        [sys.executable, "-m", "zipfile", "-c", "copy.zip", "copy/config.state"],
        [sys.executable, "-m", "zipfile", "-e", "copy.zip", "project"],
    ],
}


@pytest.mark.parametrize("still_open", [False, True])
@pytest.mark.parametrize("way", WAYS_BACK)
def test_a_folder_that_is_copied_back_keeps_the_labels_of_both(tmp_path, way, still_open):
    (tmp_path / "project").mkdir()
    lab = Lab(tmp_path / "project")
    lab.run()
    ids, truth = lab.sheet(size=29), lab.truth

    def label(desk, items):
        desk.submit([Label(item, "mood", truth[item], "anonymous") for item in items])

    label(desk := Project(lab.path).desk(), ids[:4])
    shutil.copytree(lab.folder, tmp_path / "copy")
    label(desk if still_open else Project(lab.path).desk(), ids[4:24])
    label(Project(tmp_path / "copy" / "config.yaml").desk(), ids[24:])
    for line in WAYS_BACK[way]:
        subprocess.run(line, cwd=tmp_path, check=True)
    assert lab.call("run")["human_labels"] == 29
    shutil.rmtree(lab.folder / "config.state" / "local")
    assert lab.call("status")["human_labels"] == 29


def test_a_year_of_daily_commands_leaves_a_few_dozen_files(tmp_path, monkeypatch):
    folder, now, most = StateFolder(tmp_path / "config.state"), time.time(), 0
    for day in range(365):
        monkeypatch.setattr(time, "time", lambda day=day: now + day * 86400)
        monkeypatch.setattr(time, "time_ns", lambda: int(time.time() * 1e9))
        # As in CI, where each checkout has another name.
        folder.writer = f"{day:06}"
        ledger = Ledger(folder)
        with ledger.transaction(durable=False):
            ledger.add([Configured(str(day))])
        most = max(most, len(folder.files(folder.tracked)), len(folder.files(folder.local)))
    assert most < 50
    shutil.rmtree(folder.local)
    with (ledger := Ledger(folder)).transaction(write=False):
        assert ledger.records == [Configured(str(day)) for day in range(365)]

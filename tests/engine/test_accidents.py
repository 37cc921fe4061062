import json
import os
import resource
import shutil
import subprocess
import sys

import pytest
from filelock import FileLock

from potato_engine.engine.session import pool_cache
from tests.support.lab import Lab, write_csv


@pytest.fixture
def lab(tmp_path):
    (tmp_path / "project").mkdir()
    lab = Lab(tmp_path / "project")
    lab.run()
    lab.label(lab.sheet())
    lab.state = lab.folder / "config.state"
    lab.before = lab.call("status")
    return lab


def refused(result, words):
    assert result.returncode == 2
    assert words in result.stderr
    assert "Traceback" not in result.stderr


def fill(lab, ids):
    write_csv(lab.folder / "sheet.csv", [{"id": item, "mood": lab.truth[item]} for item in ids])


def test_a_moved_project_carries_on(lab, tmp_path):
    lab.folder = shutil.move(lab.folder, tmp_path / "moved")
    assert json.loads(lab.command("status", "--format", "json").stdout)["human_labels"] == lab.before["human_labels"]


def test_a_second_run_at_once_is_told_to_wait(lab):
    with FileLock(lab.state / "local" / "run.lock"):
        refused(lab.command("run"), "another `label run`")
        assert lab.command("status").returncode == 0


def test_a_full_disk_loses_nothing_and_the_import_can_be_repeated(lab):
    ids = sorted(lab.truth)[:1500]
    fill(lab, ids)

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    refused(lab.command("import", "sheet.csv", preexec_fn=small_disk), "Free some disk space")
    assert lab.call("status") == lab.before
    assert lab.command("import", "sheet.csv").returncode == 0
    assert lab.call("export").filter(mood_origin="human").height >= 1500


def test_a_read_only_project_gives_its_status_and_explains_a_write(lab):
    drop = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    if drop and not shutil.which("setpriv"):
        pytest.skip("root ignores permissions")
    paths = [lab.folder, *lab.folder.rglob("*")]
    for path in paths:
        path.chmod(0o555)

    def command(*words):
        line = [*drop, sys.executable, "-m", "potato_engine", *words]
        return subprocess.run(line, cwd=lab.folder, capture_output=True, text=True, check=False)

    try:
        status = json.loads(command("status", "config.yaml", "--format", "json").stdout)
        assert status["human_labels"] == lab.before["human_labels"]
        refused(command("run", "config.yaml"), "writable")
    finally:
        for path in paths:
            path.chmod(0o755)


def test_an_import_cut_off_at_any_byte_records_all_of_its_labels_or_none(lab):
    before = set(lab.state.glob("record/labels.*"))
    ids = sorted(lab.truth)[:300]
    fill(lab, ids)
    assert lab.command("import", "sheet.csv").returncode == 0
    (file,) = set(lab.state.glob("record/labels.*")) - before
    whole, total = file.read_bytes(), lab.call("status")["human_labels"]
    shutil.rmtree(lab.state / "local")
    found = []
    for end in [*range(0, len(whole), 7919), len(whole)]:
        file.write_bytes(whole[:end])
        found.append(lab.call("status")["human_labels"])
    assert found == sorted(found) and set(found) == {lab.before["human_labels"], total}
    file.write_bytes(whole[:5000])
    assert lab.command("import", "sheet.csv").returncode == 0
    assert lab.call("status")["human_labels"] == total


def test_status_loads_no_heavy_library_while_inputs_are_unchanged(lab):
    result = lab.command("status", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert not loaded & {"numpy", "scipy", "polars", "openai"}


def test_the_copy_of_a_large_pool_gives_the_same_status_and_never_outlives_an_edit(lab, monkeypatch):
    monkeypatch.setattr(pool_cache, "LEAST_ITEMS", 1)
    lab.run()
    (copy,) = lab.state.glob("local/pool-*.arrow")
    assert lab.call("status") == lab.before
    copy.write_bytes(copy.read_bytes()[:1000])
    assert lab.call("run") == lab.before
    lab.items[0]["text"] = "Edited"
    lab.save()
    assert lab.run()["state"] == "stale"
    assert len(list(lab.state.glob("local/pool-*.arrow"))) == 1

"""A config that is parted from its state folder pays for nothing twice."""

import shutil
import subprocess

import pytest

from potato_engine.errors import LabelError
from tests.sources.test_commands import label
from tests.support.sources import texts, write_project


@pytest.fixture
def paid_for(tmp_path, server):
    label("run", path := write_project(tmp_path / "my work", {"base_url": server.url}, texts(10)))
    return path


@pytest.mark.parametrize(("step", "requests"), [(1, 10), (2, 20)], ids=["renamed", "new project"])
def test_a_config_renamed_alone_stops_and_both_steps_work(paid_for, server, step, requests):
    paid_for.with_suffix(".csv").write_text("id,text\n")
    renamed = paid_for.rename(paid_for.with_name("new.yaml"))
    for command in ("links", "status", "run"):
        with pytest.raises(LabelError, match=r"config\.state beside it has no config") as raised:
            label(command, renamed)
    subprocess.run(str(raised.value).splitlines()[step].partition(": ")[2], shell=True, check=True)
    label("run", renamed)
    assert len(server.requests) == requests


@pytest.mark.parametrize("suffix", [".yaml", ".yml", ".json"])
def test_a_second_config_in_a_folder_is_a_project_of_its_own(paid_for, server, suffix):
    first = paid_for.rename(paid_for.with_suffix(suffix))
    label("run", shutil.copy(first, first.with_name("second.yaml")))
    assert len(server.requests) == 20

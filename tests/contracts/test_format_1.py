"""Tests that were stored before `cmle`, `alt_test` and `distributional` changed their defaults keep their verdicts."""

import json
import re
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from potato_engine import LabelError, Project
from potato_engine.cli import app

STORED = Path(__file__).parent / "format-1"


def test_the_certificate_verifies_with_its_evidence():
    result = CliRunner().invoke(app, ["verify", str(STORED / "certificate.json")])
    assert result.exit_code == 0, result.output


def test_the_project_keeps_every_test_once_its_anchors_have_the_width_that_they_had(tmp_path):
    config = shutil.copytree(STORED, tmp_path / "project") / "config.yaml"
    with pytest.raises(LabelError, match=r"add width: 0\.05"), Project(config) as project:
        project.run()
    config.write_text(config.read_text("utf-8").replace("tpr: 0.9\n", "tpr: 0.9\n    width: 0.05\n"), "utf-8")
    with Project(config) as project:
        now = project.run()["contracts"]
    then = json.loads((STORED / "certificate.json").read_text("utf-8"))["contracts"]
    for before, after in zip(then, now, strict=True):
        assert (after["state"], len(after["tests"])) == ("met", len(before["tests"]))
        figures, kept = (re.findall(r"[\d.]*\d%", each["claim"]) for each in (before, after))
        assert kept[: len(figures)] == figures

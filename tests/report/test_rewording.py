"""A certificate outlives a change of words, and a doctored sentence does not pass for one."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import potato_engine
from potato_engine.report.checksums import checksums
from potato_engine.report.verify import verify
from tests.support.lab import ACCURACY, SHARE, Lab


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("project"), contracts=[ACCURACY, SHARE], budget=400)
    lab.run()
    lab.finish()
    return json.dumps(lab.call("certificate", evidence=True))


def checked(tmp_path, certificate):
    path = tmp_path / "certificate.json"
    path.write_text(json.dumps(certificate | {"checksums": checksums(certificate)}), "utf-8")
    return {check.name: check for check in verify(path)}


def test_a_version_with_other_words_verifies_it(made, tmp_path):
    package = shutil.copytree(Path(potato_engine.__file__).parent, tmp_path / "potato_engine")
    for path in package.rglob("words.py"):
        text = path.read_text("utf-8").replace("different from", "unlike").replace("Keep {", "Trust {")
        path.write_text(text, "utf-8")
    (tmp_path / "certificate.json").write_text(made, "utf-8")
    line = [sys.executable, "-m", "potato_engine", "verify", "certificate.json"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "Trust " in done.stdout and "Another version worded" in done.stdout


@pytest.mark.parametrize(("old", "new"), [("at most", "well under"), ("Wrong means", "Right means")])
def test_doctored_words_fail(made, tmp_path, old, new):
    assert not checked(tmp_path, json.loads(made.replace(old, new)))["figures"].passed


@pytest.mark.parametrize("claim", ["Every label is right.", "At most 0.1% wrong, with 90% confidence."])
def test_a_claim_with_other_numbers_fails_whichever_version_is_said_to_have_worded_it(made, tmp_path, claim):
    certificate = json.loads(made) | {"wording": "other", "format": 2}
    certificate["contracts"][0]["claim"] = claim
    assert not checked(tmp_path, certificate)["figures"].passed


def test_the_claim_that_is_shown_follows_from_the_figures(made, tmp_path):
    true = json.loads(made)["contracts"][0]["claim"]
    certificate = json.loads(made.replace("at most", "well under")) | {"wording": "other"}
    assert checked(tmp_path, certificate)[ACCURACY["id"]].message == true


def test_another_release_may_word_a_claim_otherwise_with_the_same_digest(made, tmp_path):
    certificate = json.loads(made.replace("Keep ", "Trust ")) | {"engine_version": "0.0.1"}
    assert checked(tmp_path, certificate)["figures"].passed


@pytest.mark.parametrize("field", ["assumptions", "claim"])
def test_other_words_excuse_neither_lost_assumptions_nor_a_changed_sign(made, tmp_path, field):
    certificate = json.loads(made) | {"wording": "other"}
    contract = certificate["contracts"][0]
    contract[field] = [] if field == "assumptions" else contract["claim"].replace("Keep ", "Keep −")
    assert field in checked(tmp_path, certificate)["figures"].message


def test_naming_an_older_format_hides_no_count_from_the_evidence(made, tmp_path):
    certificate = json.loads(made) | {"format": 2}
    assert certificate["contracts"][0]["tests"][0]["counts"].pop("checked")
    assert "counts.checked" in checked(tmp_path, certificate)["evidence"].message

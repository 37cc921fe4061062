"""A new type of answer needs one class, and no edit in the engine, the contracts or the guarantee."""

import ast
import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

import potato_engine
from potato_engine.answers.base import AnswerType
from potato_engine.answers.question import TYPES
from potato_engine.cli import app
from potato_engine.contracts import KINDS
from tests.support.lab import ACCURACY, Lab, read_csv, write_csv


class Colour(AnswerType):
    """Neither a class from a list nor an amount."""

    scale = "colour"
    expectation = "a colour, as in #ff8800"

    def encode(self, text):
        found = re.fullmatch(r"#?([0-9a-f]{6})", text.strip().lower())
        return float(int(found[1], 16)) if found else None

    def decode(self, code):
        return f"#{int(code):06x}"


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setitem(TYPES, "colour", Colour)
    monkeypatch.chdir(tmp_path)
    lab = Lab(tmp_path, size=800, error=0.04, budget=800, humans={"overlap": 0.1})
    lab.schemas[0] = {"name": "mood", "annotation_type": "colour"}
    for at, item in enumerate(lab.items):
        colour, off = at * 20011, item["answer"] != item["truth"]
        item["truth"], item["answer"] = f"#{colour:06x}", f"{colour + off:06X}"
    return lab


def label(*arguments, code=0):
    result = CliRunner().invoke(app, list(arguments))
    assert result.exit_code == code, result.output
    return result.stdout


def fill_sheets(lab):
    for turn in range(100):
        if json.loads(label("status", "config.yaml", "--format", "json"))["contracts"][0]["finished"]:
            return
        sheet, name = Path(f"sheet{turn}.csv"), f"person {turn % 3}"
        label("sheet", "config.yaml", str(sheet), "--annotator", name)
        if sheet.exists():
            write_csv(sheet, [row | {"mood": lab.truth[row["id"]].upper()} for row in read_csv(sheet)])
            label("import", "config.yaml", str(sheet), "--annotator", name)


@pytest.mark.parametrize("scope", ["kept", "dataset"])
def test_a_new_type_is_certified_through_sheets(lab, scope):
    lab.engine["contracts"] = [ACCURACY | {"scope": scope}]
    lab.save()
    label("run", "config.yaml")
    assert "(a colour, as in #ff8800)" in " ".join(label("certificate", "config.yaml", code=1).split())
    fill_sheets(lab)
    label("certificate", "config.yaml", "--evidence", "-o", "certificate.json")
    label("export", "config.yaml", "labels.csv")
    label("verify", "certificate.json", "--labels", "labels.csv")
    exported = {
        row["id"]: row["mood"] for row in read_csv(Path("labels.csv")) if row["mood_origin"] not in ("", "human")
    }
    wrong = sum(colour != lab.truth[item] for item, colour in exported.items())
    assert len(exported) > 300 and 0 < wrong <= 0.1 * len(exported)


def test_the_engine_names_no_kind_of_contract_and_no_type_of_answer():
    """The import linter cannot see a flag that is read, or a type that is told by its name."""
    for path in (Path(potato_engine.__file__).parent / "engine").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            assert getattr(node, "attr", "") not in ("sequential", "finishes", "multiple"), path
            if isinstance(node, ast.Compare):
                names = {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
                assert names.isdisjoint({"nominal", "ordinal", "number", *TYPES, *KINDS}), path

"""Git tracks no item's text and no value of a column that the certificate does not print. A clone still gates."""

import base64
import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from potato_engine import Project
from tests.ledger.test_git import colleague, pull
from tests.support.lab import ACCURACY, SHARE, Lab, make_items, read_csv, write_csv
from tests.support.repository import Repository

FORMATS = Path(__file__).parents[1] / "formats"
RULE = """
def answer(item, question):
    if item["text"].endswith("7"):
        raise ValueError(item["text"])
    return f"I cannot label {item['text']}" if item["text"].endswith("8") else ("good", 0.7)
"""
GROUPED = SHARE | {"by": "shop", "group_by": "mail"}
REGRESSION = {"id": "fit", "kind": "regression", "schema": "mood", "label": "good", "predictors": ["age"]}
PAIRED = SHARE | {"id": "gap", "label": "good", "by": "shop", "difference": ["north", "south"], "pair_by": "pair"}


def items(size, prefix="i", **options):
    return [
        item
        | {"text": f"SECRET {prefix}{at}", "mail": f"SECRET{at // 3}@example.org", "pair": f"SECRET{at // 2}"}
        | {"age": f"{20 + at % 50}.31415", "shop": ["north", "south"][at % 2], "week": f"week {prefix}"}
        for at, item in enumerate(make_items(size, prefix=prefix, **options))
    ]


def project(tmp_path, contracts, **engine):
    (tmp_path / "project").mkdir()
    lab = Lab(tmp_path / "project", contracts=contracts, **engine)
    lab.items, lab.repository = items(900), Repository(lab.folder)
    lab.save()
    return lab


def tracked(repository):
    """All that git has of the state folder, with the tables unpacked."""
    repository.commit()
    found = []
    for name in repository.git("ls-files", "config.state").split():
        for line in (repository.folder / name).read_text("utf-8").splitlines():
            table = json.loads(line)["parquet"] if '"parquet":' in line else ""
            found.append(str(pl.read_parquet(base64.b64decode(table)).rows()) if table else line)
    return "\n".join(found)


def assert_a_clone_agrees(lab):
    text = tracked(lab.repository)
    assert "SECRET" not in text and ".31415'" not in text
    clone = colleague(lab, "clone")
    for key in ("contracts", "waves", "export"):
        assert clone.call("status").get(key) == lab.call("status").get(key)
    (clone.folder / "certificate.json").write_text(json.dumps(clone.call("certificate")))
    assert [check for check in Project.verify(clone.folder / "certificate.json") if not check.passed] == []
    return clone


def test_replies_and_audited_texts_stay_on_this_machine_until_a_clone_applies_the_same_file(tmp_path):
    lab = project(tmp_path, [ACCURACY | {"distill": "mail"}], humans={"audit_rate": 0.2})
    (lab.folder / "quoting.py").write_text(RULE)
    lab.engine["sources"].append({"id": "rule", "kind": "python", "function": "quoting.py:answer"})
    lab.save()
    lab.run()
    lab.finish()
    write_csv(new := tmp_path / "new.csv", items(100, "n", seed=1))
    audits = lab.call("apply", new).audits
    clone = assert_a_clone_agrees(lab)
    assert audits and lab.call("calls")["reply"].str.contains("SECRET").any()
    assert clone.sheet() == [] and f"{audits} audits wait for a text" in clone.call("status")["warnings"][0]
    clone.call("apply", new)
    for each in (lab, clone):
        tasks = Project(each.path).desk().tasks(sheet=True)
        assert len(tasks) == audits and all(task.fields["text"].startswith("SECRET n") for task in tasks)
    pull(lab, clone)
    assert lab.status()["audit"]["pending"] == audits and "SECRET" not in tracked(lab.repository)
    lab.call("backup", tmp_path / "all.jsonl")
    colleague(lab, "clone").call("restore", tmp_path / "all.jsonl")
    assert len(clone.sheet()) == audits


def test_a_clone_follows_an_amendment_from_the_groups_alone(tmp_path):
    lab = project(tmp_path, [GROUPED])
    lab.run()
    lab.finish()
    lab.items[0]["mail"] = lab.items[10]["mail"]
    lab.items[20]["shop"] = "south"
    lab.items = lab.items[:-3]
    lab.save()
    lab.run(amend=True)
    lab.finish()
    assert (lab.status()["state"], lab.status()["amendment"]["edited"]) == ("met", 2)
    assert_a_clone_agrees(lab)


@pytest.mark.parametrize("contract", [GROUPED, REGRESSION, PAIRED], ids=lambda each: each["id"])
def test_a_clone_has_the_result_of_a_wave_whose_items_are_gone(tmp_path, contract):
    lab = project(tmp_path, [contract], waves={"by": "week"})
    for prefix in "ab":
        lab.items = items(900, prefix)
        lab.save()
        lab.run()
        lab.finish()
    assert [wave["contracts"][0]["state"] for wave in lab.call("status")["waves"]] == ["met", "met"]
    assert_a_clone_agrees(lab)


@pytest.mark.parametrize("name", ["amended", "figures", "sources", "waves"])
def test_two_clones_take_the_same_private_data_out_of_format_2_and_merge(tmp_path, name, monkeypatch):
    ours = Repository(shutil.copytree(FORMATS / f"ledger-2-{name}", tmp_path / "project"))
    monkeypatch.syspath_prepend(ours.folder)
    rows = [row for path in ours.folder.glob("[in]*.csv") for row in read_csv(path)]
    private = {f"{row[key]}{end}" for row in rows for key, end in (("text", ""), ("author", "',)")) if row.get(key)}

    def leaks():
        text = tracked(ours)
        calls = (json.loads(line) for line in text.splitlines() if line.startswith("[") and "null" in line)
        return any(each in text for each in private) or any(len(call) > 8 and call[8] for call in calls)

    assert leaks()
    theirs, before = ours.clone("colleague"), ours.status()
    calls = Project(ours.folder / "config.yaml").calls()
    for each in (ours, theirs):
        Project(each.folder / "config.yaml").run()
        each.commit()
    ours.git("pull", "--no-rebase", "--no-edit", theirs.folder, "main")
    assert not leaks() and not list(ours.folder.glob("*/record/column-*"))
    assert Project(ours.folder / "config.yaml").calls().equals(calls)
    after = ours.clone().status()
    assert [after.get(key) for key in ("contracts", "waves")] == [before.get(key) for key in ("contracts", "waves")]

"""Each wave of new items is a claim of its own."""

import json

import pytest
import yaml

from potato_engine import LabelError, Project
from potato_engine.report.formats.page import render_contracts
from tests.support.lab import ACCURACY, SHARE, Lab, make_items, write_csv

FIRST = 0.1 * 6 / 3.141592653589793**2


def week(number):
    return [
        item | {"week": f"week {number}"} for item in make_items(600, error=0.04, seed=number, prefix=f"w{number}-")
    ]


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path, contracts=[ACCURACY, SHARE], budget=200, waves={"by": "week"})
    lab.items = []
    return lab


def arrive(lab, items, *, replacing=False):
    lab.items = items if replacing else lab.items + items
    lab.save()
    lab.run()
    return lab.finish()


def states(lab):
    return {wave["name"]: [each["state"] for each in wave["contracts"]] for wave in lab.call("status")["waves"]}


def assert_verifies(lab):
    (lab.folder / "labels.parquet").unlink(missing_ok=True)
    lab.call("export", lab.folder / "labels.parquet")
    (lab.folder / "certificate.json").write_text(json.dumps(lab.call("certificate", evidence=True)))
    checks = Project.verify(lab.folder / "certificate.json", lab.folder / "labels.parquet")
    assert [check.message for check in checks if not check.passed] == []


def test_a_certificate_of_waves_names_no_local_folder_and_verifies(tmp_path):
    other = tmp_path / "someone" / "other.csv"
    other.parent.mkdir()
    write_csv(other, make_items(600, error=0.04, seed=9, prefix="o"))
    transfer = {"file": str(other), "human_column": "truth", "judge_column": "answer"}
    contract = {"kind": "cmle", "label": "bad", "transfer": transfer, "assume": "judge_within_bounds"}
    lab = Lab(tmp_path, contracts=[contract], budget=200, waves={"by": "week"})
    arrive(lab, week(1), replacing=True)
    arrive(lab, week(2))
    assert_verifies(lab)
    assert "someone" not in json.dumps(lab.call("certificate"))


def test_each_wave_has_its_own_budgets_and_the_gate_reads_the_latest(lab):
    for number in range(1, 4):
        ids = arrive(lab, week(number))
        assert 0 < len(ids) <= 200 and all(each.startswith(f"w{number}-") for each in ids)
    summary = lab.call("status")
    assert [[each["alpha"] for each in wave["contracts"]] for wave in summary["waves"]] == [
        pytest.approx([FIRST] * 2)
    ] * 3
    assert summary["contracts"] == summary["waves"][-1]["contracts"] and summary["warnings"] == []
    export = lab.call("export", keep_columns=True, answers=True)
    assert export["id"].to_list() == [each["id"] for each in lab.items]
    assert export.filter(mood_origin="model")["week"].n_unique() == 3
    assert_verifies(lab)
    arrive(lab, [item | {"answer": "good"} for item in week(4)])
    assert states(lab)["week 3"] == ["met", "met"] and lab.command("certificate").returncode == 1


def test_waves_that_arrive_together_go_by_their_numbers_and_all_are_labelled(lab):
    arrive(lab, week(10) + week(9))
    assert states(lab) == {"week 9": ["met", "met"], "week 10": ["met", "met"]}
    arrive(lab, week(2))
    assert list(states(lab)) == ["week 9", "week 10", "week 2"]


@pytest.mark.parametrize("change", ["gone", "answers", "contract", "wording"])
def test_an_earlier_wave_keeps_its_result_whatever_changes_later(lab, change):
    arrive(lab, week(1))
    first, kept = lab.call("status")["contracts"], lab.call("export")
    if change == "answers":
        lab.items[0]["sure"] = "0.5"
    lab.contract["error"] += 0.01 * (change == "contract")
    lab.schemas[0]["description"] += "!" * (change == "wording")
    arrive(lab, week(2), replacing=change == "gone")
    earlier = lab.call("status")["waves"][0]["contracts"]
    assert [(each["state"], each["claim"]) for each in earlier] == [("met", each["claim"]) for each in first]
    if change in ("answers", "contract"):
        assert lab.call("export").head(600).equals(kept)
    assert_verifies(lab)


def test_a_sheet_that_comes_back_after_the_next_wave_counts_for_its_own(lab):
    lab.items = week(1)
    lab.save()
    lab.run()
    ids = lab.sheet("slow")
    lab.items += week(2)
    lab.save()
    lab.run()
    assert not lab.label(ids, "slow").dev
    assert [wave["human_labels"] for wave in lab.call("status")["waves"]] == [len(ids), 0]


@pytest.mark.parametrize("replacing", [False, True])
def test_items_earn_no_fresh_budget_by_being_renamed(lab, replacing):
    ids = arrive(lab, week(1))
    texts = {each["text"] for each in lab.items if each["id"] in ids}
    again = [each | {"id": f"x{each['id']}", "week": "week 2"} for each in week(1)]
    arrive(lab, again[:500] + week(2)[:100], replacing=replacing)
    summary = lab.call("status")
    assert [each["test"] for each in summary["contracts"]] == [2, 2] and 'wave "week 1"' in summary["warnings"][0]
    export = lab.call("export", keep_columns=True).filter(week="week 2", mood_origin="model")
    assert not texts & set(export["text"])


def test_a_project_that_takes_up_waves_keeps_its_result_as_the_first(lab):
    waves = lab.engine.pop("waves")
    arrive(lab, week(1))
    lab.engine["waves"] = waves
    assert all(each.startswith("w2-") for each in arrive(lab, week(2)))
    assert states(lab) == {"week 1": ["met", "met"], "week 2": ["met", "met"]}


def test_each_file_can_be_a_wave(lab):
    lab.engine["waves"], lab.items = {"by": "file"}, week(1) + week(2)
    lab.save()
    for name, number in (("march.csv", 1), ("april.csv", 2)):
        write_csv(lab.folder / name, week(number))
    lab.path.write_text(
        yaml.safe_dump(yaml.safe_load(lab.path.read_text()) | {"data_files": ["march.csv", "april.csv"]})
    )
    lab.run()
    lab.finish()
    assert states(lab) == {"march.csv": ["met", "met"], "april.csv": ["met", "met"]}


def test_an_item_without_a_wave_is_named(lab):
    lab.items = week(1)
    lab.items[5]["week"] = ""
    lab.save()
    with pytest.raises(LabelError, match=r"items.csv:7: this item has no week"):
        lab.run()


def test_earlier_labels_shrink_the_sample_that_a_width_needs(tmp_path):
    lab = Lab(tmp_path, contracts=[SHARE | {"max_width": 0.1}], budget=None, waves={"by": "week"})
    lab.items = []
    first, _, third = (len(arrive(lab, week(number))) for number in (1, 2, 3))
    assert third < 0.75 * first and states(lab)["week 3"] == ["met"]


def kept_of(lab, number):
    return lab.call("export", keep_columns=True).filter(week=f"week {number}").select("id", "mood", "mood_origin")


@pytest.mark.parametrize("later", [0.05, 0.1])
def test_a_contract_that_was_tried_and_undone_does_not_return_with_the_next_wave(tmp_path, later):
    lab = Lab(tmp_path, contracts=[ACCURACY | {"error": 0.05}], waves={"by": "week"})
    lab.items = []
    arrive(lab, [item | {"week": "week 1"} for item in make_items(2000, error=0.2)])
    lab.contract["error"], lab.engine["budgets"]["human_labels"] = 0.3, 500
    lab.save()
    lab.run(new_test=True)
    lab.finish()
    lab.contract["error"] = 0.05
    arrive(lab, [])
    before, claim = kept_of(lab, 1), lab.status()["claim"]
    lab.contract["error"] = later
    arrive(lab, week(2))
    assert kept_of(lab, 1).equals(before) and lab.call("status")["waves"][0]["contracts"][0]["claim"] == claim
    assert_verifies(lab)


def test_contracts_that_were_tested_on_different_answers_both_stand_in_an_earlier_wave(lab):
    arrive(lab, week(1))
    for item in lab.items[::30]:
        item |= {"answer": item["truth"], "sure": "0.9"}
    lab.engine["budgets"]["human_labels"] = 450
    lab.save()
    lab.run(new_test=True)
    lab.finish()
    before = kept_of(lab, 1)
    lab.items[0]["sure"] = "0.1"
    arrive(lab, week(2))
    assert states(lab)["week 1"] == ["met", "met"] and kept_of(lab, 1).equals(before)


@pytest.mark.parametrize("amended", [False, True])
def test_a_new_wave_does_not_vouch_for_the_worst_rows_of_the_last(lab, amended):
    arrive(lab, week(1))
    lab.items = [item for item in lab.items if float(item["sure"]) < 0.3]
    lab.save()
    assert lab.run(amend=amended)["state"] == "stale"
    arrive(lab, week(2))
    assert "model" not in kept_of(lab, 1)["mood_origin"]
    assert states(lab)["week 1"][0] == "stale" or "Too many have changed" in lab.call("status")["warnings"][-1]
    assert_verifies(lab)


def test_an_earlier_wave_outlasts_a_new_label_and_says_that_it_is_not_exported(lab):
    arrive(lab, week(1))
    lab.items += week(2)
    lab.schemas[0]["labels"].insert(0, "neither")
    lab.save()
    lab.run(same_meaning=True)
    assert states(lab)["week 1"] == ["met", "met"] and "earlier wording" in lab.call("status")["warnings"][-1]


def test_labels_for_ids_that_went_to_other_texts_are_neither_dropped_nor_misfiled(lab):
    ids = arrive(lab, week(1))
    lab.items = [item | {"id": f"w1-{item['id'][3:]}"} for item in week(2)]
    lab.save()
    lab.run()
    write_csv(path := lab.folder / "mine.csv", [{"id": item, "mood": mood} for item, mood in lab.truth.items()])
    with pytest.raises(LabelError, match="--sheet latest"):
        lab.call("import_labels", path)
    with pytest.raises(LabelError, match="another text"):
        lab.label(ids)
    lab.call("import_labels", path, sheet="latest")
    assert kept_of(lab, 2)["mood"].to_list() == list(lab.truth.values()) and states(lab)["week 1"] == ["met", "met"]


def test_items_with_no_text_may_not_take_the_ids_of_an_earlier_wave(lab):
    bare = [{key: value for key, value in item.items() if key != "text"} for item in week(1)]
    arrive(lab, bare)
    with pytest.raises(LabelError, match='was used in wave "week 1"'):
        arrive(lab, [item | {"week": "week 2"} for item in bare], replacing=True)


@pytest.mark.parametrize("change", ["joined", "copied", "copied and edited"])
def test_items_earn_no_fresh_budget_in_a_joined_wave_or_a_copied_config(lab, change):
    arrive(lab, week(1) + week(2))
    if change == "joined":
        lab.items = [item | {"week": "both"} for item in lab.items]
    else:
        lab.path = lab.folder / "again.yaml"
        lab.items[-1]["answer"] = "good" if lab.items[-1]["answer"] == "bad" else "bad"
        lab.items[-1]["text"] += "." * ("edited" in change)
        lab.items = [item | {"week": item["week"] + "b"} for item in lab.items]
    lab.save()
    assert lab.run()["test"] == 2


def test_the_trend_is_in_the_status_the_certificate_and_the_owners_page(lab):
    for number in (1, 2):
        arrive(lab, week(number))
    summary, lines = lab.call("status"), lab.command("status").stdout.splitlines()
    first = summary["waves"][0]["contracts"][1]["intervals"][0]
    rows = lines[lines.index("share: By wave") + 2 :]
    assert rows[0].startswith("  week 2  met") and f"{first['estimate']:.1%} ({first['low']:.1%} to" in rows[1]
    for page in lab.command("certificate", "--format", "html").stdout, render_contracts(summary):
        assert 'aria-label="By wave: machine answers kept"' in page and 'aria-label="By wave: good, of the wave' in page

"""`selective_risk` through the real engine."""

import copy
import json
import random

import numpy as np
import pytest

from potato_engine import Project
from potato_engine.engine.commands.recheck import recount, rejudge
from potato_engine.errors import LabelError
from potato_engine.report.checking.recompute import recompute, redraw
from tests.support.lab import ACCURACY, Lab, make_items, other, write_csv

SECOND = {"id": "second", "kind": "columns", "label_column": "answer_2", "confidence_column": "sure_2"}


def make(folder, keys=(), **options):
    return Lab(folder, contracts=[ACCURACY | dict(keys)], **options)


def certify(lab):
    lab.run()
    lab.finish()
    return lab.status()


def machine_rows(lab):
    frame = lab.call("export")
    return {item: origin for item, origin in frame.select("id", "mood_origin").rows() if origin not in (None, "human")}


def with_second_source(items):
    random = np.random.default_rng(5)
    for item, sure, coin in zip(items, random.random(len(items)), random.random(len(items)), strict=True):
        item |= {"answer_2": other(item["truth"]) if coin < 0.1 * (1 - sure) ** 2 else item["truth"], "sure_2": sure}
    return items


def add_second_source(lab):
    with_second_source(lab.items)
    lab.engine["sources"].append(SECOND)
    lab.save()


@pytest.fixture(scope="module")
def met(tmp_path_factory):
    lab = make(tmp_path_factory.mktemp("met"), error=0.2)
    return lab, certify(lab)


def test_coverage_is_the_share_of_the_pool_at_or_above_the_threshold(met):
    lab, report = met
    above = {item["id"] for item in lab.items if float(item["sure"]) >= report["threshold"]}
    assert report["state"] == "met"
    assert (report["kept"], report["coverage"]) == (len(above), len(above) / 2000)
    assert set(machine_rows(lab)) <= above
    assert max(point["coverage"] for point in report["curve"] if point["passed"]) == report["coverage"]


@pytest.mark.parametrize(
    "change",
    [{"boundary": "5/50"}, {"target": 0.2}, {"items": 10}, {"covered": 10**6}, {"boundary": "1/999999999"}],
)
def test_a_plan_that_was_tampered_with_is_refused(met, change):
    record = copy.deepcopy(met[1]["tests"][0])
    assert rejudge(record).met
    record["plan"]["ladders"][0]["rungs"][0] |= change
    with pytest.raises(ValueError):
        rejudge(record)


def test_the_unchecked_rows_are_given_what_is_left_of_the_errors_allowed(met):
    lab, report = met
    region = [item for item in lab.items if float(item["sure"]) >= report["threshold"]]
    unchecked = machine_rows(lab)
    found = sum(item["answer"] != item["truth"] for item in region if item["id"] not in unchecked)
    assert found > 0
    assert (report["unchecked"], report["unchecked_wrong_at_most"]) == (len(unchecked), len(region) // 10 - found)
    assert f"Of the {len(unchecked):,} that nobody has checked, at most" in report["assumptions"][-1]


def test_one_source_spends_no_label_on_dev_unless_told_to(met, tmp_path):
    assert met[1]["tests"][0]["dev_labels"] == 0
    assert certify(make(tmp_path, humans={"dev_fraction": 0.2}))["tests"][0]["dev_labels"] == 60


def test_the_fixed_method_tests_one_threshold_once(tmp_path):
    record = certify(make(tmp_path, {"method": "fixed"}))["tests"][0]
    (rung,) = record["plan"]["ladders"][0]["rungs"]
    assert (record["dev_labels"], rung["boundary"].split("/")[1]) == (150, "150")


def test_items_with_no_answer_or_no_confidence_are_never_kept(tmp_path):
    lab = make(tmp_path, error=0, size=600)
    for item in lab.items[:100]:
        item["answer" if int(item["id"][1:]) % 2 else "sure"] = ""
    lab.save()
    assert certify(lab)["kept"] == 500
    assert not set(machine_rows(lab)) & {item["id"] for item in lab.items[:100]}


def test_constant_confidence_that_cannot_pass_is_infeasible_and_says_what_would_do(tmp_path):
    lab = make(tmp_path, {"learn": False}, error=0.22)
    lab.items = [item | {"sure": "1.0"} for item in lab.items]
    lab.save()
    report = certify(lab)
    assert (report["state"], report["coverage"], report["threshold"]) == ("infeasible", 0, None)
    assert "same confidence" in report["message"]
    assert "error: 0." in report["message"]


def test_a_budget_that_no_model_could_pass_on_spends_no_test(tmp_path):
    report = make(tmp_path, {"error": 0.01}, budget=100).run()
    assert (report["state"], report["alpha_spent"]) == ("infeasible", 0)
    assert "279 labels" in report["message"]


def test_hopeless_dev_labels_spend_no_test_unless_they_are_distrusted(tmp_path):
    lab = make(tmp_path, humans={"dev_fraction": 0.3})
    for item in lab.items[::2]:
        item["answer"] = other(item["truth"])
    lab.save()
    report = certify(lab)
    assert (report["state"], report["alpha_spent"]) == ("infeasible", 0)
    lab.contract["trust_dev"] = False
    lab.save()
    assert lab.run()["state"] == "insufficient"


@pytest.mark.parametrize("known", [150, 350])
def test_errors_that_people_found_earlier_count_against_the_region(tmp_path, known):
    lab = make(tmp_path, {"trust_dev": False}, error=0, budget=400)
    for item in lab.items[:known]:
        item["answer"] = other(item["truth"])
    lab.save()
    lab.label([item["id"] for item in lab.items[:known]], blind=False)
    report = certify(lab)
    assert report["state"] == ("met" if known == 150 else "infeasible")
    if known == 150:
        top = report["tests"][0]["plan"]["ladders"][0]["rungs"][-1]
        assert 190 <= top["target"] * top["items"] + known <= 200


def test_the_labels_of_a_multi_label_schema_share_one_pooled_ranking(tmp_path):
    lab = make(tmp_path, error=0.1, size=1000, budget=400)
    lab.schemas[0]["annotation_type"] = "multiselect"
    add_second_source(lab)
    lab.run()
    while ids := lab.sheet():
        lab.submit({item: json.dumps([lab.truth[item]]) for item in ids})
    assert len(machine_rows(lab)) > 400


def test_per_class_keeps_a_good_class_and_none_of_a_bad_one(tmp_path):
    lab = make(tmp_path, {"per_class": True}, error=0)
    for item in lab.items[::3]:
        item["answer"] = "bad"
    lab.save()
    report = certify(lab)
    assert report["threshold"]["bad"] is None
    assert report["kept"] == sum(item["answer"] == "good" for item in lab.items)


def test_a_stored_ladder_for_the_whole_output_still_stands_and_verifies(met, tmp_path, monkeypatch):
    lab = make(tmp_path, {"scope": "dataset"}, error=0.2)
    with monkeypatch.context() as format_1:
        format_1.setattr("potato_engine.config.contracts.selective_risk.SelectiveRisk.finishes", False)
        before = certify(lab)
    assert before["coverage"] > met[1]["coverage"] and lab.run() == before
    kept = machine_rows(lab)
    assert sum(item["answer"] != item["truth"] for item in lab.items if item["id"] in kept) <= 200
    certificate = lab.call("certificate", evidence=True)
    assert [*recompute(certificate), *redraw(certificate)] == []
    assert len(lab.finish(rest=True)) > 0 and lab.status()["state"] == "met"


def test_tolerance_forgives_an_answer_one_step_off(tmp_path):
    lab = make(tmp_path, {"tolerance": 0.25}, size=500)
    lab.schemas = [{"name": "mood", "annotation_type": "likert", "description": "Mood?", "size": 5}]
    lab.items = [item | {"truth": "3", "answer": "4"} for item in lab.items]
    lab.save()
    assert certify(lab)["coverage"] == 1


def test_a_cascades_thresholds_are_the_least_confidence_kept_of_each_tier(tmp_path):
    lab = make(tmp_path, error=0.2, budget=400, cascade=["model", "second"])
    add_second_source(lab)
    report, items = certify(lab), {item["id"]: item for item in lab.items}
    kept, columns = machine_rows(lab), {"second": "sure_2", "model": "sure"}
    assert report["kept"] > 1600 and set(kept.values()) == set(columns)
    assert all(float(items[item][columns[tier]]) >= report["threshold"][tier] for item, tier in kept.items())


def test_a_test_vouches_for_nothing_once_a_later_tier_answers_otherwise(tmp_path):
    lab = make(tmp_path, error=0.2, budget=400, cascade=["model", "second"])
    add_second_source(lab)
    record, evidence = certify(lab)["tests"][0], lab.call("certificate", evidence=True)["evidence"]
    assert recount(evidence, record) == record["counts"]
    passed_on = min(range(2000), key=lambda row: float(lab.items[row]["sure"]))
    evidence["questions"]["mood"]["answers"][1]["score"][passed_on] = None
    assert not rejudge(record | {"counts": recount(evidence, record)}).met


def test_calibrated_thresholds_reproduce_what_is_kept(tmp_path):
    lab = make(tmp_path, {"calibrate": True}, error=0.2)
    report = certify(lab)
    assert report["kept"] == sum(float(item["sure"]) >= report["threshold"][item["answer"]] for item in lab.items)


@pytest.mark.parametrize("keys", [{}, {"distill": "text"}, {"per_class": True}, {"source": "second"}])
def test_several_sources_can_be_counted_again_and_applied_to_new_items(tmp_path, keys):
    lab = make(tmp_path, keys, error=0.2, size=1000)
    add_second_source(lab)
    report = certify(lab)
    record = report["tests"][0]
    assert report["coverage"] > 0.7
    assert (
        recount(json.loads(json.dumps(lab.call("certificate", evidence=True)["evidence"])), record) == record["counts"]
    )
    write_csv(tmp_path / "new.csv", with_second_source(make_items(500, error=0.2, seed=1, prefix="n")))
    assert lab.call("apply", tmp_path / "new.csv").kept["mood"] / 500 == pytest.approx(report["coverage"], abs=0.1)


def test_a_users_own_sample_is_judged_as_it_is(tmp_path):
    lab = make(tmp_path, error=0.1)
    lab.run()
    lab.label(random.Random(0).sample(sorted(lab.truth), 400), own_sample=True)
    assert lab.run()["coverage"] > 0.6
    assert lab.sheet() == []


def test_status_says_what_is_needed_and_what_more_would_add(tmp_path):
    lab = make(tmp_path, error=0.1, budget=400)
    report = lab.run()
    assert 27 <= report["labels_needed_least"] <= report["labels_needed"] < 100
    lab.label(lab.sheet(size=100))
    report = lab.status()
    assert (report["state"], report["labels_needed"], report["finished"]) == ("met", 0, False)
    assert 0 < report["next_100"] <= 1 - report["coverage"]
    assert {(row["error"], row["labels"]) for row in report["forecast"]} >= {(0.05, 100), (0.1, 800)}


def test_a_forecast_grows_with_accuracy_and_with_the_error_allowed(tmp_path):
    with Project(make(tmp_path).path) as project:
        low, high = (np.array([row["coverage"] for row in project.plan(a)[0]["rows"]]) for a in (0.7, 0.9))
        with pytest.raises(LabelError, match=r"write 0\.85"):
            project.plan(85)
        with pytest.raises(LabelError, match="--accuracy"):
            project.plan()
    assert (high >= low).all()
    assert (np.diff(high.reshape(4, -1), axis=0) >= 0).all()
    assert high[-1] > 0.95


def test_label_plan_estimates_accuracy_from_the_labels_so_far(met):
    (found,) = json.loads(met[0].command("plan", "--format", "json").stdout)["forecasts"]
    assert found["test"] == 2
    assert found["accuracy"] == pytest.approx(0.8, abs=0.07)

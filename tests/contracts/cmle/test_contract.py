import json

import polars as pl
import pytest
from scipy.stats import binomtest

from benchmarks.rate_pools import Case, judged
from potato_engine.contracts.survey.cmle.planner import CmleContract
from potato_engine.errors import LabelError
from tests.support.lab import Lab

JUDGE = {"id": "failures", "kind": "cmle", "label": "1"}
RIGHT = {"tpr": 0.9, "fpr": 0.1, "width": 0.05}
ACCEPTED = {"assume": "judge_within_bounds"}
CASE = Case.of(*judged(0.05, 0.9, 0.1))


def report(seed=0, budget=50, files=None, **keys):
    return CASE.run([JUDGE | keys], budget, seed, files=files)["contracts"][0]


def test_bounds_that_the_config_has_not_accepted_never_meet_the_contract():
    found = report(**RIGHT, at_most=0.9)
    assert found["state"] == "infeasible"
    assert "assume: judge_within_bounds" in found["message"]
    assert not found["estimates"]["1"]["conditional"]


def test_accepted_bounds_give_a_narrower_interval_beside_the_one_without_them():
    found = report(**RIGHT, **ACCEPTED)
    within, free = found["intervals"]
    assert (found["state"], within["conditional"], free["conditional"]) == ("met", True, False)
    assert found["estimates"]["1"]["conditional"]
    assert within["high"] - within["low"] < free["high"] - free["low"]


def test_bounds_let_a_gate_pass_that_fifty_labels_alone_cannot():
    assert report(**RIGHT, **ACCEPTED, at_most=0.075)["state"] == "met"
    assert report(**RIGHT, **ACCEPTED, at_most=0.049)["state"] == "infeasible"
    assert sum(report(seed, at_most=0.075)["state"] == "met" for seed in range(20)) < 10


def test_bounds_that_the_sample_rejects_are_violated():
    found = report(tpr=0.9, fpr=0.3, width=0.05, **ACCEPTED)
    assert found["state"] == "violated"
    assert not found["estimates"]["1"]["conditional"]


@pytest.mark.parametrize(
    "keys", [RIGHT, {"tpr": [0, 1]}, {"tpr": "17/20", "fpr": "9/80"}, {"tpr": [0.5, 0.6], "fpr": [0.115, 0.12]}]
)
def test_the_result_lies_within_the_interval_with_no_assumption(keys):
    for seed in range(10):
        within, free = report(seed, 200, **keys, **ACCEPTED)["intervals"]
        assert free["low"] <= within["low"] <= within["estimate"] <= within["high"] <= free["high"]


def test_counts_give_bounds_that_hold_their_sampling_error():
    bounds = report(tpr="17/20", fpr="0 / 80", width=0, **ACCEPTED)["bounds"]
    # Each end gets a twelfth of the interval's 5%.
    assert bounds["tpr"] == pytest.approx(list(binomtest(17, 20).proportion_ci(1 - 0.1 / 12)))
    assert bounds["fpr"] == pytest.approx([0, 1 - (0.05 / 12) ** (1 / 80)])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tpr": 0.85}, r"config\.yaml:\d+.*how far off that may be.*17/20.*width: 0\.05"),
        ({"fpr": "21/20"}, r"config\.yaml:\d+.*counts that you measured"),
        ({"fpr": "8%"}, r"config\.yaml:\d+.*counts that you measured"),
        ({"tpr": 85, "width": 0.1}, r'config\.yaml:\d+.*"85" is no bound'),
    ],
)
def test_a_bound_with_no_clear_meaning_is_refused(tmp_path, keys, message):
    with pytest.raises(LabelError, match=message):
        Lab(tmp_path, size=20, contracts=[JUDGE | {"label": "bad"} | keys]).run()


def test_a_plan_that_is_not_one_uniform_sample_is_refused(monkeypatch):
    monkeypatch.setattr("potato_engine.config.contracts.ppi._Uniform.uniform", False)
    with pytest.raises(ValueError, match="does not fit the contract"):
        Case(CASE.frame, CASE.schema).run([JUDGE | RIGHT | ACCEPTED], 400, 0)


def test_a_plan_that_miscounts_the_judges_flags_is_refused(monkeypatch):
    plan = CmleContract.plan

    def fewer_flags(*given):
        right = plan(*given)
        regions = [right.sample.regions[0].model_copy(update={"said": {0: 1000}})]
        return right.model_copy(update={"sample": right.sample.model_copy(update={"regions": regions})})

    monkeypatch.setattr(CmleContract, "plan", fewer_flags)
    with pytest.raises(ValueError, match="does not describe this pool"):
        Case(CASE.frame, CASE.schema).run([JUDGE | RIGHT | ACCEPTED], 50, 0)


def other_set(name, size):
    truth, judge = judged(0.3, 0.9, 0.1, size)
    return {name: pl.DataFrame({"Label": truth * 1, "model_label": judge * 1})}


def test_transferred_bounds_are_wider_from_a_smaller_set():
    small, large = (
        report(transfer=name, width=0, files=other_set(name, size), **ACCEPTED)["bounds"]["fpr"]
        for name, size in (("small.csv", 100), ("large.csv", 5000))
    )
    assert small[0] < large[0] < 0.1 < large[1] < small[1]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            {"label": ["1", "maybe"], "model_label": ["1", "0"]},
            r'other.csv:3: "maybe" in column "label" is not a label',
        ),
        ({"label": ["1", "0"], "model_label": ["yes", "no"]}, r'other.csv:2: "yes" in column "model_label"'),
        ({"label": ["1", "0"], "judge": ["1", "0"]}, 'no column "model_label"'),
    ],
)
def test_a_bad_transfer_file_is_refused_with_its_place(columns, message):
    with pytest.raises(LabelError, match=message):
        Case(CASE.frame, CASE.schema).run(
            [JUDGE | {"transfer": "other.csv"}], 50, 0, files={"other.csv": pl.DataFrame(columns)}
        )


def test_the_certificate_states_the_assumption_and_verifies(tmp_path):
    lab = Lab(tmp_path, contracts=[JUDGE | RIGHT | {"label": "bad", "tpr": 0.92, "fpr": 0.08} | ACCEPTED], budget=60)
    lab.run()
    ids = lab.sheet()
    lab.label(ids[2:])
    lab.submit(dict.fromkeys(ids[:2]))
    (tmp_path / "certificate.json").write_text(lab.command("certificate", "--format", "json").stdout)
    (found,) = json.loads((tmp_path / "certificate.json").read_text())["contracts"]
    assert found["claim"].startswith("Assuming that the judge has TPR 87.4–96.6% and FPR 7.6–8.4%")
    assert "proved" in " ".join(found["assumptions"])
    comparison, sensitivity = found["tables"]
    assert {"Denoise", "PPI++", "UMLE", "CMLE"} < {row[0] for row in comparison["rows"]}
    assert [row[0] for row in sensitivity["rows"]] == ["0", "0.05", "0.1", "0.2", "0.5"]
    lab.path.rename(tmp_path / "moved.yaml")
    (tmp_path / "certificate.json").rename(lab.path)
    assert lab.command("verify").returncode == 0

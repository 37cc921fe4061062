import json

import numpy as np
import pytest

from benchmarks.metrics import Answered, classes, hard_case, measured
from benchmarks.rate_pools import Case, judged
from benchmarks.validity import figures, is_over
from potato_engine.errors import LabelError
from potato_engine.report.verify import verify
from potato_engine.stats.kernels.quality import Key
from tests.support.lab import Lab, other

QUALITY = {"id": "quality", "kind": "metrics"}


def report(case, budget=300, seed=0, **keys):
    return case.run([QUALITY | keys], budget, seed)["contracts"][0]


@pytest.fixture(scope="module")
def judge():
    return Case.of(*judged(0.2, 0.9, 0.05, 4000))


def two_sources(folder, **keys):
    lab = Lab(folder, contracts=[QUALITY | keys])
    for index, item in enumerate(lab.items):
        item["old"] = other(item["answer"]) if index % 5 == 0 else item["answer"]
    lab.engine["sources"].append({"id": "old", "kind": "columns", "label_column": "old"})
    lab.save()
    return lab


def test_a_judge_gets_every_figure_for_the_whole_pool(judge):
    found = report(judge, about="pool")
    metrics = found["metrics"]
    assert found["state"] == "met"
    for name, value in {"accuracy": 0.94, "tpr": 0.9, "fpr": 0.05, "kappa": 0.8193, "macro_f1": 0.9096}.items():
        assert metrics[name]["estimate"] == pytest.approx(value, abs=0.08)
        assert metrics[name]["low"] < metrics[name]["estimate"] < metrics[name]["high"] < metrics[name]["low"] + 0.2
    assert metrics["classes"]["1"]["recall"] == metrics["tpr"]
    assert metrics["classes"]["1"]["precision"]["proved"]
    assert not metrics["kappa"]["proved"]
    assert sum(row["1"]["estimate"] for row in metrics["confusion"].values()) == pytest.approx(0.22)


def test_a_census_gives_the_true_figures_with_no_width():
    found = report(Case.of(*judged(0.2, 0.9, 0.05, 200)), at_least={"kappa": 0.8}, about="pool")
    assert found["state"] == "met"
    for interval in found["intervals"]:
        assert [interval["low"], interval["high"]] == pytest.approx([found["true_values"][interval["name"]]] * 2)


def test_ratings_get_an_error_and_a_correlation():
    metrics = report(figures.reversed_few())["metrics"]
    assert metrics["correlation"]["low"] < 0.96 < metrics["correlation"]["high"]
    assert metrics["mae"]["low"] < 0.048 < metrics["mae"]["high"]


def test_every_gate_must_pass_and_status_names_the_one_that_did_not(judge):
    assert report(judge, at_least={"tpr": 0.7}, at_most={"fpr": 0.1})["state"] == "met"
    found = report(judge, at_least={"recall": {"1": 0.7}}, at_most={"fpr": 0.01})
    assert found["state"] == "infeasible"
    assert [gate["passed"] for gate in found["gates"]] == [True, False]
    assert "FPR" in found["message"]


def test_an_answer_that_was_never_given_has_no_precision_and_passes_no_gate():
    found = report(Case.of(*judged(0.2, 0, 0, 1000)), at_least={"precision": 0})
    assert found["metrics"]["classes"]["1"]["precision"]["estimate"] is None
    assert found["state"] == "infeasible"


def test_too_few_labels_are_refused(judge):
    assert "at least 20 labels" in report(judge, 15)["message"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"at_least": 0.8}, "a gate names its figure"),
        ({"at_least": {"acuracy": 0.8}}, 'Did you mean "accuracy"'),
        ({"at_least": {"accuracy": 80}}, "write 0.8"),
        ({"at_least": {"recall": {"god": 0.8}}}, '"god" is not one of'),
        ({"at_least": {"tpr": 0.8}}, "Add label:"),
        ({"compare_with": "modle"}, 'Did you mean "model"'),
    ],
)
def test_a_mistake_in_the_config_is_named(tmp_path, keys, message):
    with pytest.raises(LabelError, match=message):
        Lab(tmp_path, size=100, contracts=[QUALITY | keys]).run()


def test_two_sources_are_compared_on_the_same_items_and_the_certificate_verifies(tmp_path):
    lab = two_sources(tmp_path, at_least={"accuracy_difference": {"old": 0.05}})
    lab.run()
    lab.finish()
    found = lab.status()
    assert found["state"] == "met"
    gain = np.mean([(item["answer"] == item["truth"]) - (item["old"] == item["truth"]) for item in lab.items])
    assert found["differences"][0]["low"] < gain < found["differences"][0]["high"]
    assert list(found["by_source"]) == ["model", "old"]
    for name, options in (("plain.json", ()), ("full.json", ("--evidence",)), ("page.html", ())):
        assert lab.command("certificate", "--output", name, *options).returncode == 0
    assert lab.verify("full.json").returncode == 0
    assert "<svg" in (tmp_path / "page.html").read_text("utf-8")
    text = (tmp_path / "plain.json").read_text("utf-8")
    assert "i0" not in text
    assert "Synthetic item" not in text
    assert all(check.passed for check in verify(tmp_path / "plain.json"))
    forged = json.loads(text)
    forged["contracts"][0]["metrics"]["accuracy"]["low"] += 0.01
    (tmp_path / "forged.json").write_text(json.dumps(forged))
    assert any("accuracy.low" in check.message for check in verify(tmp_path / "forged.json") if not check.passed)


@pytest.mark.parametrize(("gate", "more"), [({"accuracy": 0.8}, False), ({"kappa": 0.5}, True)])
def test_a_gate_on_a_figure_picked_after_the_labels_needs_a_new_sample(tmp_path, gate, more):
    lab = Lab(tmp_path, contracts=[QUALITY | {"at_least": {"accuracy": 0.99}}], budget=100)
    lab.run()
    lab.finish()
    lab.contract["at_least"] = gate
    lab.engine["budgets"]["human_labels"] += 100 * more
    lab.save()
    assert (lab.run(new_test=True)["state"] == "met") != more


def test_labels_that_nobody_could_tell_count_at_both_extremes():
    truth, answer = judged(0.2, 1, 0, 2000)
    pool = Answered(np.where(np.arange(2000) % 10, truth, np.nan), [answer], classes(2))
    widths = measured(pool, 300, 3, keys=[Key("accuracy"), Key("kappa")])
    assert widths[Key("accuracy")][2] > 0.1
    assert widths[Key("kappa")][2] > 0.25


def test_how_well_people_agree_stands_beside_the_figures(tmp_path):
    lab = Lab(tmp_path, contracts=[QUALITY], humans={"overlap": 0.5, "overlap_k": 2})
    lab.run()
    for name in ("a", "b"):
        lab.label(lab.sheet(name), name)
    people = lab.status()["people_agreement"]
    assert people["items"] > 50
    assert [people["agreement"], people["kappa"]] == pytest.approx([1, 1])


def test_a_rare_class_needs_half_the_labels_of_a_uniform_sample_for_its_precision():
    truth, answer = judged(0.05, 0.75, 0.0125, 10_000)
    pool, key = Answered(truth, [answer], classes(2)), Key("precision", label=1)
    planned = measured(pool, 200, 20, keys=[key])[key][2]
    assert planned < measured(pool, 400, 20, chance=np.ones(10_000), keys=[key])[key][2]


@pytest.mark.parametrize("seed", [24, 77, 81])
def test_neither_end_misses_more_often_than_stated_on_hard_pools(seed):
    pool, labels, chance = hard_case(seed)
    for below, above, _ in measured(pool, labels, 100, chance=chance).values():
        assert not is_over(round(100 * max(below, above)), 100, 0.05)

import math
import random
from types import SimpleNamespace

import numpy as np
import pytest

from potato_engine import Label, LabelError, Project
from potato_engine.config.loading.load import load_config
from potato_engine.engine.session.tally import QuestionTally
from potato_engine.guarantee.votes import Opinion
from tests.support.lab import ACCURACY, SHARE, Lab, other

NAN = math.nan


@pytest.fixture
def perfect(tmp_path):
    lab = Lab(tmp_path, error=0, budget=120)
    lab.run()
    return lab


def errors_read(lab):
    return max(point["errors"] for point in lab.status()["curve"])


def test_a_repeated_import_counts_once(perfect):
    ids = perfect.sheet()
    assert perfect.label(ids).recorded == len(ids)
    receipt = perfect.label(ids)
    assert (receipt.recorded, receipt.repeated) == (0, len(ids))
    assert perfect.call("status")["human_labels"] == len(ids)


def test_a_bad_label_records_nothing(perfect):
    ids = perfect.sheet()
    with pytest.raises(LabelError, match="Nothing was recorded"):
        perfect.submit({ids[0]: "good", ids[1]: "splendid"})
    assert perfect.call("status")["human_labels"] == 0


def test_only_a_complete_prefix_is_evidence(perfect):
    first = perfect.sheet(size=1)
    perfect.label(set(perfect.sheet(size=100)) - set(first))
    assert perfect.status()["state"] == "insufficient"
    assert first[0] in perfect.sheet()
    perfect.label(first)
    assert perfect.status()["state"] == "met"


def test_a_correction_changes_the_export_but_counts_only_against_the_claim(perfect):
    (item,) = perfect.sheet(size=1)
    perfect.submit({item: other(perfect.truth[item])})
    assert perfect.label([item]).corrected == 1
    perfect.finish()
    assert errors_read(perfect) == 1
    row = perfect.call("export").filter(id=item).row(0, named=True)
    assert (row["mood"], row["mood_origin"]) == (perfect.truth[item], "human")


def test_a_prompt_undo_in_the_blind_page_replaces_the_label(perfect):
    (item,) = perfect.sheet(size=1)
    perfect.submit({item: other(perfect.truth[item])})
    perfect.label([item], undo=True)
    perfect.finish()
    assert errors_read(perfect) == 0


def test_a_skip_counts_as_an_error_until_another_person_labels_the_item(perfect):
    (item,) = perfect.sheet("a", size=1)
    perfect.submit({item: None}, "a")
    perfect.label(perfect.sheet("a", size=60), "a")
    assert errors_read(perfect) == 1
    assert item not in perfect.sheet("a", size=5)
    assert item in perfect.sheet("b", size=5)
    perfect.label([item], "b")
    assert errors_read(perfect) == 0


def test_labels_that_were_not_drawn_or_not_blind_are_dev_data(perfect):
    drawn = perfect.sheet(size=40)
    undrawn = sorted(set(perfect.truth) - set(drawn))[:500]
    assert perfect.label(undrawn).dev == {"not_drawn": 500}
    assert perfect.label(drawn, blind=False).dev == {"not_blind": 40}
    summary = perfect.call("status")
    assert (summary["contracts"][0]["state"], summary["contracts"][0]["alpha_spent"]) == ("insufficient", 0)
    assert (summary["human_labels"], summary["budgets"]["human_labels_used"]) == (540, 0)


def test_named_sheets_split_the_work_within_the_budget(perfect):
    first, second = perfect.sheet("a", size=70), perfect.sheet("b", size=70)
    assert not set(first) & set(second)
    assert len(first) == 70
    assert 0 < len(second) <= 50
    assert perfect.sheet("a", size=70) == first


def test_overlapped_items_go_to_different_people_and_the_majority_is_the_truth(tmp_path):
    lab = Lab(tmp_path, error=0, budget=300, humans={"overlap": 1, "overlap_k": 3})
    lab.run()
    while ids := lab.sheet("a", size=20):
        lab.submit({item: other(lab.truth[item]) for item in ids}, "a")
        for name in "bc":
            lab.label(lab.sheet(name, size=20), name)
    summary = lab.call("status")
    assert summary["contracts"][0]["state"] == "met"
    assert errors_read(lab) == 0
    assert summary["human_labels"] <= 300


def test_an_edited_item_loses_its_label_even_if_the_sheet_comes_back_later(perfect):
    item = perfect.sheet()[0]
    next(each for each in perfect.items if each["id"] == item)["text"] = "Something else"
    perfect.save()
    assert perfect.label([item]).dev == {"item_changed": 1}
    assert perfect.call("export").filter(id=item)["mood_origin"].item() is None


def test_the_export_keeps_only_certified_answers_and_people_can_finish_the_rest(tmp_path):
    lab = Lab(tmp_path, size=1500, error=0.25)
    lab.run()
    assert lab.call("export")["mood"].null_count() == 1500
    labelled = set(lab.finish())
    threshold, frame = lab.status()["threshold"], lab.call("export")
    assert frame["id"].to_list() == [item["id"] for item in lab.items]
    for item, (_, mood, origin) in zip(lab.items, frame.rows(), strict=True):
        kept = (item["answer"], "model") if float(item["sure"]) >= threshold else (None, None)
        assert (mood, origin) == ((item["truth"], "human") if item["id"] in labelled else kept)
    sure = {item["id"]: float(item["sure"]) for item in lab.items}
    assert max(sure[item] for item in lab.sheet(size=10, rest=True)) < 0.05
    lab.finish(rest=True)
    assert lab.call("export")["mood"].null_count() == 0


def test_the_export_refuses_to_overwrite_the_data(perfect):
    with pytest.raises(LabelError, match="one of the inputs"):
        perfect.call("export", perfect.folder / "items.csv")


def test_review_hides_the_items_of_an_open_test(tmp_path):
    lab = Lab(tmp_path, error=0.2)
    lab.run()
    first = lab.sheet(size=5)
    lab.submit({item["id"]: other(item["answer"]) for item in lab.items if item["id"] in first[:2]})
    assert lab.call("review") == []
    lab.finish()
    assert set(first[:2]) <= {each.id for each in lab.call("review")}


def test_an_own_sample_certifies_on_the_users_word_but_only_for_the_answers_of_its_time(tmp_path):
    lab = Lab(tmp_path, contracts=[ACCURACY, SHARE], budget=None)
    lab.run()
    own = random.Random(0).sample(sorted(lab.truth), 400)
    lab.label(own, own_sample=True)
    reports = lab.call("status")["contracts"]
    assert [(each["state"], each["tests"][0]["own_sample"]) for each in reports] == [("met", True)] * 2
    assert lab.sheet() == []
    assert lab.label(own, own_sample=True).recorded == 0
    for item in (each for each in lab.items if each["id"] in own):
        item["answer"] = item["truth"]
    lab.save()
    with pytest.raises(LabelError, match="before the sources or contracts last changed"):
        lab.label(own, own_sample=True)


def test_a_multi_label_schema_is_one_contract_a_label_and_one_column_in_the_export(tmp_path):
    lab = Lab(tmp_path, size=600, budget=200)
    lab.schemas[0].update(annotation_type="multiselect")
    for index, item in enumerate(lab.items):
        item["answer"] = item["truth"] = ["good", "bad", "good; bad", "none"][index % 4]
    lab.save()
    lab.run()
    lab.finish()
    reports = lab.call("status")["contracts"]
    assert [(each["id"], each["state"]) for each in reports] == [("accuracy:good", "met"), ("accuracy:bad", "met")]
    assert lab.call("export")["mood"].to_list() == [item["truth"] for item in lab.items]


def test_two_schemas_are_asked_together_and_each_label_counts(tmp_path):
    lab = Lab(tmp_path, error=0, budget=200, contracts=[ACCURACY, ACCURACY | {"id": "again", "schema": "tone"}])
    lab.schemas.append(lab.schemas[0] | {"name": "tone"})
    lab.engine["sources"] = [lab.engine["sources"][0] | {"id": name, "schemas": [name]} for name in ("mood", "tone")]
    lab.save()
    with Project(lab.path) as project:
        desk, items = project.desk(), 0
        while tasks := desk.tasks(sheet=True):
            desk.submit([Label(task.id, name, lab.truth[task.id]) for task in tasks for name in ("mood", "tone")])
            items += len(tasks)
        summary = desk.advance()
    assert [each["state"] for each in summary["contracts"]] == ["met", "met"]
    assert summary["human_labels"] == 2 * items <= 200


def test_status_shows_dev_accuracy_and_drops_a_refusal_once_the_budget_is_raised(tmp_path):
    lab = Lab(tmp_path, error=0, budget=20)
    lab.run(dev=True)
    lab.finish()
    assert "Dev accuracy: source model on mood: 100.0% of 5 items" in lab.command("status").stdout
    assert lab.run()["state"] == "infeasible"
    lab.engine["budgets"]["human_labels"] = 300
    lab.save()
    summary = lab.call("status")
    assert (summary["contracts"][0]["state"], summary["next"]) == ("insufficient", "label run {config}")


@pytest.mark.parametrize("truth", ["majority", "dawid_skene"])
def test_labels_that_are_tallied_together_give_what_they_give_one_by_one(tmp_path, truth):
    question = load_config(Lab(tmp_path, size=10).path).questions[0]
    rng = np.random.default_rng(0)

    def opinion():
        first, last = (SimpleNamespace(value=value) for value in rng.choice(["0", "0", "1", None], 2))
        return Opinion([first, last, last, None][rng.integers(4)], last, ())

    opinions = {row: {name: opinion() for name in "abc"[: rng.choice([1, 1, 1, 2, 3])]} for row in range(500)}
    overlapped = rng.random(500) < 0.3
    one, single = (QuestionTally(question, overlapped, {"overlap": 0.3, "votes": 2, "truth": truth}) for _ in range(2))
    one.update_all(opinions)
    for row, each in opinions.items():
        single.update(row, each)
    np.testing.assert_equal(vars(one.evidence), vars(single.evidence))
    assert (one.latest(), one.skips, one.unsettled) == (single.latest(), single.skips, single.unsettled)
    assert len(one.latest()) > 300

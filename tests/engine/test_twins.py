"""Items with the same text."""

import pytest

from tests.support.lab import ACCURACY, SHARE, Lab, other


def repeating(folder, texts, **options):
    lab = Lab(folder, size=600, **options)
    for index, item in enumerate(lab.items):
        item |= {key: lab.items[index % texts][key] for key in ("text", "answer", "sure", "truth")}
    lab.save()
    lab.call("run")
    return lab, {item["id"]: item["text"] for item in lab.items}


def people(lab):
    rows = lab.call("export").filter(mood_origin="human")
    return dict(zip(rows["id"], rows["mood"], strict=True))


def test_a_person_reads_each_text_of_the_rest_once(tmp_path):
    lab, text = repeating(tmp_path, 50, contracts=[])
    read = lab.finish(rest=True)
    assert sorted(text[item] for item in read) == sorted(set(text.values())) and people(lab) == lab.truth
    summary = lab.call("status")
    assert summary["human_labels"] == summary["people"]["annotators"][0]["labels"] == 50


@pytest.mark.parametrize("contract", [ACCURACY, SHARE, ACCURACY | {"scope": "dataset", "learn": False}], ids=str)
def test_no_test_takes_one_reading_for_several(tmp_path, contract):
    lab, _ = repeating(tmp_path, 5, contracts=[contract])
    assert sorted(lab.finish()) == sorted(people(lab))


def test_a_later_test_asks_for_a_copied_item_again(tmp_path):
    lab, _ = repeating(tmp_path, 5, contracts=[], budget=100)
    lab.finish(rest=True)
    lab.engine["contracts"] = [SHARE]
    lab.save()
    lab.run()
    assert len(lab.finish()) >= 95 and lab.status()["state"] == "met"


@pytest.mark.parametrize("blind", [True, False])
def test_a_correction_reaches_the_copies_that_are_made_and_those_to_come(tmp_path, blind):
    lab, text = repeating(tmp_path, 10, contracts=[])
    first = lab.sheet(size=50, rest=True)[0]
    assert lab.submit({first: other(lab.truth[first])}).recorded == 1
    assert len(people(lab)) > 1 and {text[item] for item in people(lab)} == {text[first]}
    lab.label([first], blind=blind)
    lab.finish(rest=True)
    assert people(lab) == lab.truth


def test_a_label_stands_for_no_other_person_and_no_blank_text(tmp_path):
    lab, _ = repeating(tmp_path, 2, contracts=[])
    theirs = lab.sheet("b", 20, rest=True)
    lab.label(lab.sheet("a", 20, rest=True), "a")
    assert theirs and not set(theirs) & set(people(lab))
    lab.items = [item | {"text": " "} for item in lab.items[:30]] + lab.items[30:31]
    lab.save()
    assert len(lab.sheet("c", rest=True)) >= 30


def test_one_task_at_a_time_passes_a_long_run_of_copies_and_holds_only_that_task(tmp_path):
    lab, text = repeating(tmp_path, 1, contracts=[])
    for item in lab.items[:5]:
        item["text"] = text[item["id"]] = f"The only {item['id']}"
    lab.save()
    read = []
    while ids := lab.sheet("a", 1, rest=True):
        assert len(ids) == 1 and sum(each["items"] for each in lab.call("status")["holders"]) == 1
        lab.label(ids, "a")
        read += ids
    assert sorted(text[item] for item in read) == sorted(set(text.values())) and people(lab) == lab.truth

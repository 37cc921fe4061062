"""A label belongs to the wording, the text and the person that it was given for."""

import pytest

from potato_engine import Label, Project
from potato_engine.errors import LabelError
from tests.support.lab import Lab, read_csv, write_csv


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path, size=600, error=0.02, budget=1000)
    lab.run()
    return lab


def reword(lab, text="Mood? Count sarcasm as bad."):
    lab.schemas[0]["description"] = text
    lab.save()


def by_people(lab):
    return set(lab.call("export").filter(mood_origin="human")["id"])


def test_labels_under_an_earlier_wording_are_set_aside_and_asked_for_again(lab):
    old = {*lab.finish(), *lab.finish(rest=True)}
    reword(lab)
    lab.run(new_test=True)
    new = set(lab.finish())
    summary = lab.call("status")
    assert summary["contracts"][0]["state"] == "met" and by_people(lab) == new
    assert summary["human_labels"] == len(old) + len(new) and "set aside" in summary["warnings"][0]
    assert lab.call("export").filter(mood_origin="model")["id"].is_in(old).sum() == 0
    assert old <= set(lab.finish(rest=True))


def test_undoing_the_edit_brings_the_labels_back(lab):
    old = set(lab.finish())
    reword(lab)
    assert lab.run()["state"] == "stale" and by_people(lab) == set()
    reword(lab, "Mood?")
    assert lab.status()["state"] == "met" and by_people(lab) == old


@pytest.mark.parametrize("ran_first", [False, True])
def test_a_cosmetic_edit_keeps_labels_and_tests_and_the_certificate_lists_it(lab, ran_first):
    lab.finish()
    before, labels = lab.status(), lab.call("export")
    reword(lab, "What is the mood?")
    if ran_first:
        assert "--same-meaning" in lab.run()["message"]
    for _ in range(2):
        assert lab.command("run", "--same-meaning").returncode == 0
        assert lab.status() == before and lab.call("export").equals(labels)
    (edit,) = lab.call("status")["wording_edits"]
    assert (edit["before"], edit["after"]) == ("Mood?", "What is the mood?")
    assert "What is the mood?" in lab.command("certificate").stdout
    assert Project(lab.path).desk().schemas[0].description == "What is the mood?"


def test_declaring_one_edit_cosmetic_does_not_reach_back_past_a_real_one(lab):
    lab.finish()
    reword(lab)
    lab.run(new_test=True)
    second = set(lab.finish())
    reword(lab, "Mood? Count sarcasm as bad!")
    for _ in range(2):
        assert lab.run(same_meaning=True)["test"] == 2
    assert lab.status()["state"] == "met" and by_people(lab) == second


def test_a_sheet_from_before_the_edit_is_kept_and_counts_once_the_edit_is_declared_cosmetic(lab):
    ids = lab.sheet(size=10)
    reword(lab)
    assert lab.label(ids).dev == {"old_wording": 10} and by_people(lab) == set()
    lab.run(same_meaning=True)
    assert by_people(lab) == set(ids)


def test_a_desk_opened_before_the_edit_files_its_labels_under_the_wording_that_it_showed(lab):
    desk = Project(lab.path).desk()
    (task,) = desk.tasks("a", 1)
    lab.schemas[0]["labels"] = ["good", "bad", "mixed"]
    lab.save()
    lab.run()
    lab.sheet("b", 600, rest=True)
    assert desk.submit([Label(task.id, "mood", "good", "a")]).dev == {"old_wording": 1}


def test_a_label_for_an_earlier_text_is_not_filed_under_the_new_one(lab):
    (task,) = Project(lab.path).desk().tasks("a", 1)
    for item in lab.items:
        item["text"] += "!"
    lab.save()
    lab.run()
    assert lab.label([task.id], "a", content=task.content).dev == {"item_changed": 1}
    assert by_people(lab) == set()


def test_names_that_differ_in_case_or_spacing_are_one_person(lab):
    ids = lab.sheet("Ann", 3)
    assert lab.sheet("ann", 3) == ids
    assert [lab.label(ids, name).recorded for name in ("Ann", "ann", " ANN")] == [3, 0, 0]
    assert [person["name"] for person in lab.call("status")["people"]["annotators"]] == ["Ann"]


def test_a_second_note_on_a_skip_is_kept_once(lab):
    (item,) = lab.sheet("a", 1)
    notes = ["cut off", "and in two languages", "cut off", ""]
    assert [lab.submit({item: None}, "a", note=note).recorded for note in notes] == [1, 1, 0, 0]


def test_same_meaning_joins_the_wording_that_was_edited_and_no_earlier_one(lab):
    lab.finish()
    reword(lab, "Is the weather good or bda?")
    lab.run(new_test=True)
    reword(lab, "Is the weather good or bad?")
    assert lab.run(same_meaning=True)["state"] == "insufficient" and by_people(lab) == set()
    assert lab.call("status")["wording_edits"][0]["before"] == "Is the weather good or bda?"


@pytest.mark.parametrize("tried", [False, True])
def test_same_meaning_passes_over_a_wording_that_was_undone_or_never_asked(lab, tried):
    lab.finish()
    reword(lab)
    lab.status()
    if tried:
        lab.run(new_test=True)
        lab.sheet()
        reword(lab, "Mood?")
        lab.run()
    reword(lab, "The mood?")
    assert lab.run(same_meaning=True)["state"] == "met"


def relabel(lab, labels, **answers):
    lab.schemas[0]["labels"] = labels
    for item in lab.items:
        item["answer"] = answers.get(item["answer"], item["answer"])
    lab.save()


def peoples_labels(lab):
    return dict(lab.call("export").filter(mood_origin="human").select("id", "mood").rows())


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["fine", "bad"], {"good": "fine"}),
        (["positive", "negative"], {"good": "positive", "bad": "negative"}),
    ],
)
def test_renamed_labels_are_all_exported_under_their_new_names(lab, labels, names):
    ids = lab.finish()
    relabel(lab, labels, **names)
    said = lab.command("run", "--same-meaning").stderr
    assert f'"good" now read "{names["good"]}"' in said and "Tests do not" in said
    assert peoples_labels(lab) == {item: names.get(lab.truth[item], lab.truth[item]) for item in ids}


def test_a_label_is_not_renamed_to_one_that_stands_elsewhere(lab):
    lab.finish()
    relabel(lab, ["bad", "awful"], good="bad", bad="awful")
    with pytest.raises(LabelError, match="put each new name where the old one stood"):
        lab.run(same_meaning=True)


def test_labels_follow_a_chain_of_renamings_a_name_used_again_and_an_undo(lab):
    first, truth = lab.finish(), lab.truth
    for labels, answers in ((["fine", "bad"], {"good": "fine"}), (["fine", "bad", "mixed"], {})):
        relabel(lab, labels, **answers)
        lab.run(same_meaning=True)
    second = lab.sheet(size=5, rest=True)
    lab.submit(dict.fromkeys(second, "mixed"))
    relabel(lab, ["fine", "bad", "good"])
    lab.run(same_meaning=True)
    earlier = {item: truth[item].replace("good", "fine") for item in first}
    assert peoples_labels(lab) == earlier | dict.fromkeys(second, "good")
    relabel(lab, ["fine", "bad", "mixed"])
    assert peoples_labels(lab) == earlier | dict.fromkeys(second, "mixed")


@pytest.mark.parametrize("labels", [["bad", "fine", "mixed"], ["badly", "goodish"]])
def test_same_meaning_stops_where_a_label_would_have_no_place(lab, labels):
    ids = lab.finish()
    relabel(lab, labels, bad=labels[0])
    with pytest.raises(LabelError, match=r"people gave .*good"):
        lab.run(same_meaning=True)
    relabel(lab, ["good", "bad"], **{labels[0]: "bad"})
    assert by_people(lab) == set(ids) and lab.status()["state"] == "met"


def test_a_sheet_filled_in_with_the_old_names_counts_once_after_a_renaming(lab):
    path = lab.folder / "sheet.csv"
    lab.call("sheet", path, "ann", 10)
    rows = [row | {"mood": lab.truth[row["id"]].upper()} for row in read_csv(path)]
    write_csv(path, rows)
    relabel(lab, ["fine", "bad"], good="fine")
    lab.run(same_meaning=True)
    for _ in range(2):
        assert lab.command("import", "sheet.csv").returncode == 0
    assert peoples_labels(lab) == {row["id"]: row["mood"].lower().replace("good", "fine") for row in rows}
    assert lab.command("sheet", "sheet.csv").returncode == 0
    assert lab.call("backup", lab.folder / "backup.jsonl")
    assert (lab.folder / "backup.jsonl").read_text().count('"Labelled"') == 10


def test_renaming_one_label_of_a_multiselect_keeps_the_others(tmp_path):
    lab = Lab(tmp_path, size=100)
    lab.schemas[0]["annotation_type"] = "multiselect"
    lab.save()
    lab.run()
    ids = lab.sheet(size=5)
    lab.submit(dict.fromkeys(ids, "good; bad"))
    relabel(lab, ["fine", "bad"], good="fine")
    lab.run(same_meaning=True)
    assert peoples_labels(lab) == dict.fromkeys(ids, "fine; bad")


@pytest.mark.parametrize("reworded", [False, True])
def test_reordering_the_labels_keeps_labels_and_tests(lab, reworded):
    lab.finish()
    before, labels = lab.status(), lab.call("export")
    relabel(lab, ["bad", "good"])
    if reworded:
        reword(lab, "The mood?")
    assert lab.run(same_meaning=reworded) == before and lab.call("export").equals(labels)
    assert Project(lab.path).desk().schemas[0].choices == ("bad", "good")


def test_reordering_a_scale_is_an_edit(tmp_path):
    lab = Lab(tmp_path, size=600, error=0.02)
    lab.schemas[0]["annotation_type"] = "likert"
    lab.save()
    lab.run()
    lab.finish()
    relabel(lab, ["bad", "good"])
    assert lab.run()["state"] == "stale"

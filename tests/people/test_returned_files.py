"""A returned label is filed under the text, the wording and the person that it came from, or not at all."""

import json
import sqlite3
from contextlib import closing

import pytest

from potato_engine.errors import LabelError
from potato_engine.people.imports.texts import could_be
from potato_engine.people.store import Store
from potato_engine.project import Project
from tests.people.projects import SENTIMENT, label, make, read_rows, recorded, reviews, with_content, write_rows
from tests.people.test_sheets import filled


def next_weeks():
    return [item | {"text": item["text"].replace("kettle", "toaster")} for item in reviews()]


def annotated(path, user=1, start=0):
    """The tasks in a file, as Label Studio exports them once a user has labelled each."""
    result = [{"from_name": "sentiment", "value": {"choices": ["neutral"]}}]
    return [
        task | {"annotations": [{"id": number, "completed_by": user, "result": result}]}
        for number, task in enumerate(json.loads(path.read_text()), start)
    ]


def tasks_of(config, name, user=1, start=0):
    label("sheet", config, config.parent / f"{name}.json", "--annotator", name, "--size", 3)
    return annotated(config.parent / f"{name}.json", user, start)


def take(config, tasks, *options):
    (config.parent / "export.json").write_text(json.dumps(tasks))
    return label("import", config, config.parent / "export.json", *options)


def people(config):
    return [entry.annotator for entry in recorded(config)]


def test_a_sheet_is_refused_once_its_ids_name_other_texts(tmp_path):
    config = make(tmp_path)
    path, rows = filled(config, "--size", 5)
    tasks = tasks_of(config, "a")
    make(tmp_path, next_weeks())
    label("sheet", config, tmp_path / "next.csv")
    with pytest.raises(LabelError, match=r'sheet.csv:2: text is ".*kettle.", but the item "r\d+" has ".*toaster."'):
        label("import", config, write_rows(path, rows))
    with pytest.raises(LabelError, match=r"kettle.*toaster"):
        take(config, tasks)
    assert not recorded(config)
    make(tmp_path)
    assert "Imported 5 labels" in label("import", config, path)


@pytest.mark.parametrize("heading", ["text", "review"])
def test_another_projects_sheet_is_refused(tmp_path_factory, heading):
    ours, theirs = make(tmp_path_factory.mktemp("ours")), make(tmp_path_factory.mktemp("theirs"), next_weeks())
    path, rows = filled(theirs, "--size", 5)
    rows = [dict(zip(["id", heading, "sentiment"], row.values(), strict=True)) for row in rows]
    with pytest.raises(LabelError, match="another project's"):
        label("import", ours, write_rows(path, rows))
    assert "Not imported" not in label("import", theirs, path)


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("a\r\nb  c ", "a b\xa0c"),
        ("a\rb\x0b", "a_x000D_b"),
        ("-great", "'-great"),
        ("-great", "#NAME?"),
        ("it's", "it’s"),
        ("true", "WAHR"),
        ("007", "7"),
        ("1.50", "1,5"),
        ("1.250", "1250"),
        ("0.123456789012345", "0.123456789"),
        ("1234567890123456789", "1.23457E+18"),
        ("10/10", "10-Oct"),
        ("2024-03-01", "3/1/2024"),
        ("50%", "0.5"),
        ("café 😀 好?", "café ?? ??"),
        ("café", "cafÃ©"),
        pytest.param("=" + "ab " * 20_000, "'=" + "ab " * 10_000, id="cut short"),
        ("anything", ""),
    ],
)
def test_what_a_spreadsheet_does_to_a_text_is_allowed_for(text, cell):
    assert could_be(cell, text)


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("Review 1", "Review 2"),
        ("Fine :)", "Fine :("),
        ("Fine 😀", "Fine 😡"),
        ("Fine", "Fine, until it broke"),
        ("很好?", "很差?"),
        ("很好?", "?"),
        ("12", "13"),
        ("1.5", "15"),
        ("1e999", "2e-999"),
        ("2024-03-01", "2024-03-08"),
        ("true", "FALSE"),
        ("", "something"),
    ],
)
def test_another_text_is_told_apart(text, cell):
    assert not could_be(cell, text)


def test_a_sheet_comes_back_with_headings_ids_and_labels_that_look_like_formulas(tmp_path):
    items = with_content(
        ["-a", "-b", "'-c"], ["-Kx9aB", "'-Kx9aB", "'tis"], guess=["+ve"] * 3, **{"@from": list("xyz")}
    )
    config = make(tmp_path, items, [SENTIMENT | {"labels": ["+ve", "-ve"]}], {"item_properties": {"fields": ["@from"]}})
    label("sheet", config, tmp_path / "sheet.csv", "--rest")
    given = {"x": "+ve", "y": "'-ve", "z": "-ve"}
    rows = [row | {"sentiment": given[row["'@from"]]} for row in read_rows(tmp_path / "sheet.csv")]
    assert "Not imported" not in label("import", config, write_rows(tmp_path / "sheet.csv", rows))
    assert {each.item: each.value for each in recorded(config)} == {"-Kx9aB": "+ve", "'-Kx9aB": "-ve", "'tis": "-ve"}


@pytest.mark.parametrize(("column", "others"), [("corrected", ""), ("Corrected label", "ok"), ("second look", "")])
def test_a_correction_in_another_column_stops_the_import(tmp_path, column, others):
    config = make(tmp_path)
    path, rows = filled(config, "--size", 8)
    rows = [row | {column: others} for row in rows]
    rows[2] |= {"sentiment": "neutral", column: "Positive"}
    with pytest.raises(LabelError, match=f'sheet.csv:4: the label "Positive" under "{column}" would be dropped'):
        label("import", config, write_rows(path, rows))
    assert not recorded(config)


def test_whatever_is_not_imported_is_named_and_keeps_the_sheet_from_being_replaced(tmp_path):
    config = make(tmp_path)
    path, rows = filled(config, "--size", 3)
    rows = [row | {"Comment": "read twice", "note": "", "empty": ""} for row in rows]
    rows[0] |= {"sentiment": "", "note": "ask the shop"}
    printed = label("import", config, write_rows(path, rows))
    assert '3 in the column "Comment"' in printed and '1 in the column "note"' in printed and "empty" not in printed
    with pytest.raises(LabelError, match="does not keep, under Comment, note"):
        label("sheet", config, path)


def test_one_label_studio_user_is_one_person_on_two_peoples_tasks(tmp_path):
    config = make(tmp_path)
    take(config, tasks_of(config, "a") + tasks_of(config, "b", start=10))
    assert people(config) == ["a"] * 6


def test_two_label_studio_users_are_the_people_whose_tasks_they_began_with(tmp_path):
    config = make(tmp_path)
    take(config, tasks_of(config, "a") + tasks_of(config, "b", user=2, start=10), "--annotator", "b")
    assert people(config) == ["a"] * 3 + ["b"] * 3


def test_a_label_studio_user_who_comes_back_with_another_persons_tasks_needs_a_name(tmp_path):
    config = make(tmp_path)
    first, second = tasks_of(config, "a"), tasks_of(config, "b")
    take(config, first)
    with pytest.raises(LabelError, match=r'user 1 has labelled as a, .* handed to "b".*--annotator'):
        take(config, second)
    assert 'has also labelled as "a"' in take(config, second, "--annotator", "b")
    assert "Imported 0 labels" in take(config, second)
    assert people(config) == ["a"] * 3 + ["b"] * 3


def test_spellings_of_one_name_are_one_person_in_links_sheets_and_files(tmp_path):
    config = make(tmp_path)
    assert len(label("links", config, "--add", "Zoë B", "--add", "ZOE\u0308  b").strip().splitlines()) == 2
    assert len(label("links", config, "--revoke", "zoë b").strip().splitlines()) == 1
    rows = [{"id": "r1", "annotator": "Ann", "label": "neutral"}, {"id": "r1", "annotator": "ANN", "label": "positive"}]
    with pytest.raises(LabelError, match="has another label"):
        label("import", config, write_rows(tmp_path / "long.csv", rows))
    with Store(tmp_path / "config.state") as store:
        store.record_practice("Ann", "p1", False)
        store.record_practice("ann", "p1", True)
        assert store.practised("ANN") == {"p1": False}


def wording(config):
    with Project(config) as project:
        return project.desk().wordings["sentiment"]


def two_sheets(folder, size=8, names=("old.csv", "new.csv"), more=0):
    """The same items, written before and after the instructions changed. Returns the config, and each one's rows."""
    config = make(folder, reviews(size + more), top={"annotation_instructions": "Sarcasm is positive."})
    old = wording(config), filled(config, "--rest", "--size", size, name=names[0])[1]
    make(folder, reviews(size + more), top={"annotation_instructions": "Sarcasm is negative."})
    return config, old, (wording(config), filled(config, "--rest", name=names[1])[1])


def by_text(rows):
    return sorted(rows, key=lambda row: row["text"])


def forget_sheets(config):
    (config.parent / "config.state" / "people.sqlite").unlink()


def wordings_given(config, rows, name="returned.csv", *options):
    before = len(recorded(config))
    rows = [{"id": row["id"], "sentiment": row["sentiment"]} for row in rows]
    label("import", config, write_rows(config.parent / name, rows), *options)
    return [entry.wording for entry in recorded(config)[before:]]


def test_the_order_of_its_rows_tells_which_wording_a_sheet_had_even_in_a_fresh_clone(tmp_path):
    config, (old, first), (new, second) = two_sheets(tmp_path)
    forget_sheets(config)
    assert wordings_given(config, first, "new.csv") == [old] * 8
    assert wordings_given(config, second[::-1], "old.csv") == [new] * 8
    assert wordings_given(config, first) == []


def test_a_file_that_gathers_the_sheets_in_turn_gives_each_its_own_wording(tmp_path):
    config, (old, first), (new, second) = two_sheets(tmp_path, size=20)
    assert wordings_given(config, first + second[:10]) == [old] * 20 + [new] * 10


def test_a_sorted_sheet_is_known_by_its_name(tmp_path):
    config, (old, first), (new, second) = two_sheets(tmp_path)
    assert wordings_given(config, by_text(first), "old.csv") == [old] * 8
    assert wordings_given(config, by_text(second), "new.csv") == [new] * 8


def test_a_sorted_sheet_is_known_by_items_that_only_it_had(tmp_path):
    config, _, (new, second) = two_sheets(tmp_path, names=("sheet.csv", "sheet.csv"), more=3)
    assert wordings_given(config, by_text(second)) == [new] * 11


@pytest.mark.parametrize("clone", [False, True])
def test_a_sheet_that_could_be_either_is_imported_only_once_the_user_says_which(tmp_path, clone):
    config, (old, first), (new, _) = two_sheets(tmp_path, names=("sheet.csv", "sheet.csv"))
    if clone:
        forget_sheets(config)
        label("sheet", config, tmp_path / "sheet.csv", "--rest")
    with pytest.raises(LabelError, match=r"before the wording .*--sheet earlier.*--sheet latest"):
        wordings_given(config, by_text(first), "sheet.csv")
    assert wordings_given(config, by_text(first), "sheet.csv", "--sheet", "earlier") == [old] * 8
    assert wordings_given(config, by_text(first), "sheet.csv", "--sheet", "latest") == [new] * 8


def test_a_cosmetic_edit_leaves_no_doubt(tmp_path):
    config, (_, first), _ = two_sheets(tmp_path, names=("sheet.csv", "sheet.csv"))
    label("run", config, "--same-meaning")
    assert "Set aside" not in label("import", config, write_rows(tmp_path / "sheet.csv", by_text(first)))
    assert len(recorded(config)) == 8


def test_label_studio_tasks_from_before_the_change_keep_their_wording(tmp_path):
    config = make(tmp_path, reviews(8))
    old = wording(config)
    label("sheet", config, tmp_path / "tasks.json", "--rest")
    tasks = annotated(tmp_path / "tasks.json")
    make(tmp_path, reviews(8), top={"annotation_instructions": "Sarcasm is negative."})
    label("sheet", config, tmp_path / "tasks.json", "--rest")
    assert "Set aside, because the wording has changed since they were handed out: 8" in take(config, tasks)
    assert {entry.wording for entry in recorded(config)} == {old}


def test_labels_with_no_text_beside_them_are_not_filed_under_a_text_that_came_later(tmp_path):
    config = make(tmp_path, reviews(8))
    _, rows = filled(config, "--rest", name="old.csv")
    make(tmp_path, next_weeks()[:8])
    path, again = filled(config, "--rest", name="new.csv")
    with pytest.raises(LabelError, match="before their text changed"):
        wordings_given(config, rows)
    wordings_given(config, rows, "old.csv")
    with Project(config) as project:
        assert project.export()["sentiment"].count() == 0
        label("import", config, write_rows(path, again))
        assert project.export()["sentiment"].count() == 8


def test_a_filled_sheet_is_kept_though_somebody_else_gave_the_same_labels(tmp_path):
    config = make(tmp_path, humans={"overlap": 1, "overlap_k": 2})
    first, second = (write_rows(*filled(config, "--annotator", name, "--size", 3, name=f"{name}.csv")) for name in "ab")
    label("import", config, first, "--annotator", "a")
    with pytest.raises(LabelError, match='labels from "b" that have not been imported'):
        label("sheet", config, second)
    label("sheet", config, first)


def test_a_filled_sheet_is_kept_though_its_labels_repeat_those_for_the_old_wording(tmp_path):
    config, (_, first), (_, second) = two_sheets(tmp_path)
    wordings_given(config, first)
    with pytest.raises(LabelError, match="not been imported"):
        label("sheet", config, write_rows(tmp_path / "new.csv", second))


def test_the_store_gives_up_its_write_ahead_log(tmp_path):
    with closing(sqlite3.connect(tmp_path / "people.sqlite")) as old:
        old.executescript("PRAGMA journal_mode = WAL; CREATE TABLE earlier (x);")
    with Store(tmp_path) as store:
        store.issue("a")
        assert [each.name for each in tmp_path.glob("people.*")] == ["people.sqlite"]

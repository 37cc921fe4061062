import random

import openpyxl
import pytest

from potato_engine.errors import LabelError
from tests.people.projects import (
    EVERY_KIND,
    SENTIMENT,
    label,
    make,
    read_rows,
    recorded,
    reviews,
    status,
    truth,
    with_content,
    write_rows,
)

HOSTILE = ["=HYPERLINK(A1)", "+1+cmd", "@SUM(1)", "-2+3", "<b>bold</b>", "\x1b[2Jwiped", "NA", "123", 'a "b",\nc']
LONG_IDS = ["1234567890123456789", "1234567890123456790", "9876543210987654321"]


def filled(config, *options, name="sheet.csv"):
    path = config.parent / name
    label("sheet", config, path, *options)
    return path, [row | {"sentiment": truth(row["text"])} for row in read_rows(path)]


def labels_by_item(config):
    return {entry.item: entry.value for entry in recorded(config)}


def numbered(folder, ids):
    return make(folder, with_content([f"Review {number}" for number in range(len(ids))], ids))


def test_sheets_lead_to_a_met_contract_and_then_hold_only_a_header(tmp_path):
    config = make(tmp_path)
    for _ in range(6):
        path, rows = filled(config)
        label("import", config, write_rows(path, rows) if rows else path)
    assert path.read_text() == "id,text,sentiment\n"
    assert status(config)["contracts"][0]["state"] == "met"


def test_a_sheet_holds_nothing_of_the_machine_in_its_columns_or_its_order(tmp_path):
    items = reviews()
    path, rows = filled(make(tmp_path, items), "--size", 20)
    assert list(rows[0]) == ["id", "text", "sentiment"]
    assert not any(row["sentiment"] for row in read_rows(path))
    sureness = [items[int(row["id"][1:])]["sureness"] for row in rows]
    assert sureness not in (sorted(sureness), sorted(sureness, reverse=True))


def test_a_sheet_from_excel_imports_sorted_half_filled_with_semicolons_and_loose_labels(tmp_path):
    config = make(tmp_path)
    path, rows = filled(config, "--annotator", "a", "--size", 20)
    expected = {row["id"]: row["sentiment"] for row in rows[:10]}
    rows = [row | {"sentiment": f" {row['sentiment'].upper()} " if row["id"] in expected else ""} for row in rows]
    printed = label("import", config, write_rows(path, sorted(rows, key=lambda row: row["text"]), delimiter=";"))
    assert labels_by_item(config) == expected
    assert {entry.annotator for entry in recorded(config)} == {"a"}
    assert "Imported 10 labels" in printed and "Blank rows: 10" in printed


def test_a_sheet_that_is_filled_further_and_imported_again_counts_each_label_once(tmp_path):
    config = make(tmp_path)
    path, rows = filled(config, "--annotator", "a", "--size", 8)
    label("import", config, write_rows(path, rows[:3] + [row | {"sentiment": ""} for row in rows[3:]]))
    printed = label("import", config, write_rows(path, rows))
    assert "Already on record: 3" in printed and "Dev data" not in printed
    assert [entry.annotator for entry in recorded(config)] == ["a"] * 8


def test_a_sheet_that_two_people_were_given_needs_a_name(tmp_path):
    config = make(tmp_path, humans={"overlap": 1, "overlap_k": 2})
    path, rows = filled(config, "--annotator", "a", "--size", 3)
    filled(config, "--annotator", "b", "--size", 3, name="other.csv")
    with pytest.raises(LabelError, match=r"a, b.*--annotator"):
        label("import", config, write_rows(path, rows))


def test_every_bad_row_is_named_and_nothing_is_imported(tmp_path):
    config = make(tmp_path)
    path, rows = filled(config, "--size", 6)
    rows[1]["sentiment"], rows[4]["sentiment"] = "postive", "great"
    with pytest.raises(
        LabelError, match=r'(?s)sheet.csv:3: .*Did you mean "positive".*sheet.csv:6: .*Nothing was imported'
    ):
        label("import", config, write_rows(path, rows))
    assert not recorded(config)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: [rows[0] | {"id": "r9999"}], "sheet.csv:2: the data has no item"),
        (lambda rows: [rows[0] | {"id": ""}], "sheet.csv:2: the id is empty"),
        (lambda rows: [rows[0], rows[0] | {"sentiment": "?"}], "sheet.csv:3: .* another label at sheet.csv:2"),
        (lambda rows: [rows[0] | {"id": rows[1]["id"]}, rows[1] | {"id": rows[0]["id"]}], "sorted without the others"),
        (lambda rows: [row | {"sentiment": "", "mine": row["sentiment"]} for row in rows], 'some under "mine"'),
        (lambda rows: [{"id": row["id"], "text": row["text"]} for row in rows], "no column of labels"),
        (lambda rows: [{"text": row["text"], "sentiment": "neutral"} for row in rows], "no id column"),
        (lambda rows: [row | {"sentiment_origin": "oracle7"} for row in rows], "is an export"),
    ],
)
def test_a_spoiled_sheet_is_refused_with_its_cause(tmp_path, spoil, cause):
    config = make(tmp_path)
    path, rows = filled(config, "--size", 4)
    with pytest.raises(LabelError, match=cause):
        label("import", config, write_rows(path, spoil(rows)))
    assert not recorded(config)


@pytest.mark.parametrize(
    "rewrite",
    [
        str,
        lambda item: str(int(item)) if len(item) < 16 else f"{int(item):.5E}",
        lambda item: str(int(item)) if len(item) < 16 else f"{int(item):.5E}".replace(".", ","),
        lambda item: str(int(item)) if len(item) < 16 else item[:15] + "0000",
        lambda item: str(int(float(f"{int(item):.14e}"))),
        lambda item: str(float(item)),
    ],
    ids=["intact", "scientific", "decimal comma", "15 digits", "saved as xlsx", "float"],
)
def test_ids_that_a_spreadsheet_rewrote_are_restored_by_their_text(tmp_path, rewrite):
    config = numbered(tmp_path, ["007", "7", "0042", *LONG_IDS])
    path, rows = filled(config, "--rest")
    label("import", config, write_rows(path, [row | {"id": rewrite(row["id"])} for row in rows]))
    assert len(rows) == 6 and labels_by_item(config) == {row["id"]: row["sentiment"] for row in rows}


def test_without_the_text_a_rewritten_id_is_restored_only_if_one_item_fits(tmp_path):
    config = numbered(tmp_path, ["007", "7", "0042", *LONG_IDS])
    path, _ = filled(config, "--rest")
    for cell in ("7", "1.23457E+18"):
        with pytest.raises(LabelError, match=r"sheet.csv:2: the id .* could be"):
            label("import", config, write_rows(path, [{"id": cell, "sentiment": "neutral"}]))
    label("import", config, write_rows(path, [{"id": cell, "sentiment": "neutral"} for cell in ("42", "9.87654E+18")]))
    assert set(labels_by_item(config)) == {"0042", LONG_IDS[2]}


@pytest.mark.parametrize("column", ["guess", "sureness", "GPT answer", "looked up"])
def test_a_sheet_with_machine_answers_added_is_dev_data(tmp_path, column):
    config = make(tmp_path)
    path, rows = filled(config, "--size", 5)
    rows = [row | {column: row["sentiment"] if column == "looked up" else "0.9"} for row in rows]
    assert f'the column "{column}" had answers in view: 5' in label("import", config, write_rows(path, rows))
    assert {entry.purpose for entry in recorded(config)} == {"given"}


def test_a_column_of_comments_leaves_a_sheet_blind_and_a_note_is_kept(tmp_path):
    config = make(tmp_path)
    path, rows = filled(config, "--size", 3)
    rows = [row | {"Comment": "read twice", "Note": ""} for row in rows]
    rows[0] |= {"sentiment": "Can’t tell", "Note": "cut off"}
    assert "Dev data" not in label("import", config, write_rows(path, rows))
    assert (None, "cut off") in [(entry.value, entry.note) for entry in recorded(config)]


def test_a_long_file_on_items_that_were_not_drawn_is_dev_data(tmp_path):
    config = make(tmp_path, schemas=EVERY_KIND)
    rows = [
        {"id": "r1", "annotator": "a", "schema": "Sentiment", "label": "negative"},
        {"id": "r1", "annotator": "b", "schema": "stars", "label": "4.0"},
    ]
    assert "did not draw the item: 2" in label("import", config, write_rows(tmp_path / "long.csv", rows))
    assert [(each.annotator, each.schema, each.value) for each in recorded(config)] == [
        ("a", "sentiment", "negative"),
        ("b", "stars", "4"),
    ]
    with pytest.raises(LabelError, match="which schema"):
        label("import", config, write_rows(tmp_path / "long.csv", [{"id": "r1", "label": "negative"}]))


def test_an_own_sample_is_evidence_and_may_have_no_gaps_or_bad_weights(tmp_path):
    config = make(tmp_path, contracts=[{"kind": "ppi"}])
    items = random.Random(0).sample(reviews(), 60)
    rows = [{"id": item["id"], "label": truth(item["text"]), "inclusion_probability": "30%"} for item in items]
    for spoiled, cause in (({"label": ""}, "has no label"), ({"inclusion_probability": "0%"}, "above 0")):
        with pytest.raises(LabelError, match=f"own.csv:2: .*{cause}"):
            label("import", config, write_rows(tmp_path / "own.csv", [rows[0] | spoiled, *rows[1:]]), "--own-sample")
    label("import", config, write_rows(tmp_path / "own.csv", rows), "--own-sample")
    assert [entry.purpose for entry in recorded(config)] == ["own"] * 60


def test_a_sources_own_answers_are_not_taken_for_peoples_labels(tmp_path):
    items = [item | {"label": item["guess"]} for item in reviews()]
    config = make(tmp_path, items, sources=[{"id": "model", "kind": "columns", "label_column": "label"}])
    with pytest.raises(LabelError, match="could be a machine's"):
        label("import", config, tmp_path / "items.jsonl")


def test_a_sheet_replaces_no_file_that_holds_work_or_data(tmp_path):
    config = make(tmp_path)
    path, rows = filled(config, "--size", 3)
    other = write_rows(tmp_path / "budget.csv", [{"month": "May", "cost": "3"}])
    write_rows(path, rows)
    for target, cause in (
        (path, "not been imported"),
        (other, "left as it is"),
        (tmp_path / "items.jsonl", "one of the inputs"),
    ):
        before = target.read_bytes()
        with pytest.raises(LabelError, match=cause):
            label("sheet", config, target)
        assert target.read_bytes() == before
    label("import", config, path)
    assert {row["id"] for row in filled(config)[1]}.isdisjoint(row["id"] for row in rows)


def test_formulas_stay_text_in_a_csv_sheet_and_their_ids_come_back(tmp_path):
    config = make(tmp_path, with_content(HOSTILE, [text.replace("\n", "") for text in HOSTILE]))
    label("sheet", config, tmp_path / "sheet.csv", "--rest")
    rows = read_rows(tmp_path / "sheet.csv")
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row.values())
    label("import", config, write_rows(tmp_path / "sheet.csv", [row | {"sentiment": "neutral"} for row in rows]))
    assert set(labels_by_item(config)) == {text.replace("\n", "") for text in HOSTILE}


def test_a_workbook_has_drop_downs_and_instructions_and_comes_back_with_every_kind_of_label(tmp_path):
    texts = [*HOSTILE, "long " * 8000]
    ids = ["007", "7", *LONG_IDS, "1-2", "1e5", "x", "y", "z"]
    config = make(tmp_path, with_content(texts, ids), EVERY_KIND, {"annotation_instructions": "=Read it all."})
    path = tmp_path / "sheet.xlsx"
    label("sheet", config, path, "--rest")
    book = openpyxl.load_workbook(path)
    items, guide = book.worksheets
    assert all(cell.data_type != "f" for sheet in book for row in sheet for cell in row)
    assert "=Read it all." in [cell.value for cell in guide["B"]]
    assert texts[-1] in ["".join(cell or "" for cell in row[1:4]) for row in items.values]
    choices = items.data_validations.dataValidation[0].formula1.removeprefix("Instructions!")
    assert [cell.value for (cell,) in guide[choices]] == [*SENTIMENT["labels"], "can't tell"]
    for row in items.iter_rows(min_row=2, min_col=5):
        for cell, value in zip(row, ["Neutral", "size; noise, heat", 4, 2.5], strict=True):
            cell.value = value
    book.save(path)
    label("import", config, path)
    assert {entry.item for entry in recorded(config)} == set(ids)
    assert {entry.value for entry in recorded(config)} == {"neutral", '["noise, heat", "size"]', "4", "2.5"}


def test_a_shown_column_may_have_a_name_that_sheets_use(tmp_path):
    items = with_content(["Review 1"], annotator=["what the shop thought"])
    config = make(tmp_path, items, top={"item_properties": {"fields": ["annotator"]}})
    path, rows = filled(config, "--rest")
    assert rows[0]["annotator (item)"] == "what the shop thought"
    label("import", config, write_rows(path, rows))
    assert [entry.annotator for entry in recorded(config)] == ["anonymous"]


def disagreeing(rows):
    return [row | {"sentiment": "neutral" if row["sentiment"] == "positive" else "positive"} for row in rows]


@pytest.mark.parametrize(
    ("written", "returned", "options"),
    [
        (["a.csv", "b.csv"], ["a.csv", "b.csv"], []),
        (["a.csv", "b.csv"], ["back.csv", "back.csv"], []),
        (["a.csv", "a.csv"], ["a.csv", "a.csv"], []),
        (["a.csv"], ["a.csv", "other/a.csv"], []),
        (["a.csv"], ["a.csv", "forwarded.csv"], ["--annotator", "first"]),
    ],
)
def test_a_second_persons_nameless_sheet_never_corrects_the_first_persons_labels(tmp_path, written, returned, options):
    config = make(tmp_path)
    (tmp_path / "other").mkdir()
    rows = [filled(config, "--size", 10, *options, name=name)[1] for name in written][-1]
    label("import", config, write_rows(tmp_path / returned[0], rows))
    second = write_rows(tmp_path / returned[1], disagreeing(rows))
    with pytest.raises(LabelError, match="differs from 10 labels on record"):
        label("import", config, second)
    assert len(recorded(config)) == 10
    assert "Corrections" not in label("import", config, second, "--annotator", "second")
    assert [person["labels"] for person in status(config)["people"]["annotators"]] == [10, 10]


def test_a_nameless_sheet_corrects_its_own_labels_and_a_renamed_one_does_when_told_whose_it_is(tmp_path):
    config = make(tmp_path)
    filled(config, "--size", 10, name="spare.csv")
    path, rows = filled(config, "--size", 10)
    label("import", config, write_rows(path, rows))
    assert "Corrections of earlier labels: 10" in label("import", config, write_rows(path, disagreeing(rows)))
    renamed = write_rows(tmp_path / "final.csv", rows)
    with pytest.raises(LabelError, match='add --annotator "anonymous"'):
        label("import", config, renamed)
    assert "Corrections of earlier labels: 10" in label("import", config, renamed, "--annotator", "anonymous")

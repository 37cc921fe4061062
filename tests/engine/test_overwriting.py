import json
import shutil

import pytest

from potato_engine.errors import LabelError
from potato_engine.project import Project
from potato_engine.report.verify import verify
from tests.people.projects import label, make, read_rows, reviews, truth, with_content, write_rows
from tests.sources.test_commands import OFFLINE, result, write_project


def label_a_sheet(config, *options):
    path = config.parent / "sheet.csv"
    label("sheet", config, path, *options)
    if rows := [row | {"sentiment": truth(row["text"])} for row in read_rows(path)]:
        label("import", config, write_rows(path, rows))


@pytest.fixture
def config(tmp_path):
    config = make(tmp_path)
    for _ in range(4):
        label_a_sheet(config)
    (tmp_path / "new.jsonl").write_text("".join(json.dumps(item) + "\n" for item in reviews(30)))
    return config


def write(kind, config, out):
    commands = {
        "export": ["export", config],
        "apply": ["apply", config, config.parent / "new.jsonl"],
        "backup": ["backup", config],
        "calls": ["calls", config],
        "sheet": ["sheet", config, "--rest"],
        "certificate": ["certificate", config, "--format", "json", "-o"],
        "junit": ["certificate", config, "--junit"],
    }
    label(*commands[kind], out)


KINDS = ["export", "apply", "backup", "calls", "sheet", "certificate", "junit"]


def assert_left(kind, config, path, cause):
    before = path.read_bytes()
    with pytest.raises(LabelError, match=cause):
        write(kind, config, path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".json"])
def test_each_command_replaces_its_own_output_and_no_other(config, suffix):
    for kind in KINDS:
        path = config.parent / f"{kind}{suffix}"
        write(kind, config, path)
        write(kind, config, path)
        if path.read_bytes().strip() not in (b"", b"[]"):
            for other in set(KINDS) - {kind}:
                assert_left(other, config, path, "left as it is")


def test_no_command_replaces_a_filled_sheet_an_input_or_a_file_of_the_state_folder(config):
    sheet = write_rows(config.parent / "labels.csv", [{"id": "r1", "text": "Review 1", "sentiment": "neutral"}])
    for kind in KINDS:
        assert_left(kind, config, sheet, "left as it is")
        assert_left(kind, config, config.parent / "items.jsonl", "one of the|left as it is")
        with pytest.raises(LabelError, match="state folder"):
            write(kind, config, config.parent / "config.state" / "more.jsonl")
    assert_left("apply", config, config.parent / "new.jsonl", "one of the inputs")


@pytest.mark.parametrize("origin", ["human", "oracle7"])
def test_an_export_that_somebody_corrected_is_kept(config, origin):
    path = config.parent / "out.csv"
    write("export", config, path)
    rows = read_rows(path)
    row = next(row for row in rows if row["sentiment_origin"] == origin)
    row["sentiment"] = "positive" if row["sentiment"] == "neutral" else "neutral"
    assert_left("export", config, write_rows(path, rows), f"not on record.*out.csv:{rows.index(row) + 2}")
    mine = write_rows(config.parent / "mine.csv", [{"id": row["id"], "label": row["sentiment"]}])
    label("import", config, mine, "--annotator", "anonymous")
    write("export", config, path)


@pytest.mark.parametrize("column", ["sentiment", "checked"])
def test_an_export_that_somebody_filled_in_is_kept(tmp_path, column):
    config, path = make(tmp_path), tmp_path / "out.csv"
    write("export", config, path)
    rows = [row | {column: ""} for row in read_rows(path)]
    rows[3][column] = reviews()[3]["guess"]
    assert_left("export", config, write_rows(path, rows), f'under "{column}" at out.csv:5')


def test_an_export_is_replaced_after_more_labels_even_if_it_was_saved_again(config):
    path = config.parent / "out.csv"
    label("export", config, path, "--keep-columns", "--answers")
    write_rows(path, read_rows(path)[::-1], delimiter=";")
    label("import", config, write_rows(config.parent / "more.csv", [{"id": "r1", "label": "neutral"}]))
    write("export", config, path)
    assert read_rows(path)[1] == {"id": "r1", "sentiment": "neutral", "sentiment_origin": "human"}


def test_an_export_is_replaced_after_the_answers_change(config):
    path = config.parent / "out.csv"
    write("export", config, path)
    make(config.parent, reviews(wrong_every=2))
    write("export", config, path)
    assert "oracle7" not in path.read_text()


@pytest.mark.parametrize(("kind", "name"), [("export", "a.csv"), ("backup", "a.csv"), ("backup", "a.jsonl")])
def test_the_only_copy_of_lost_labels_is_kept(config, kind, name):
    write(kind, config, config.parent / name)
    shutil.rmtree(config.parent / "config.state")
    label("run", config)
    assert_left(kind, config, config.parent / name, "left as it is, since it holds")


@pytest.mark.parametrize("edit", [{"label": "?"}, {"note": "sarcasm"}, {"annotator": "b"}, {"better": "neutral"}])
def test_a_table_of_labels_that_somebody_edited_is_kept(config, edit):
    path = config.parent / "labels.csv"
    write("backup", config, path)
    rows = read_rows(path)
    assert_left("backup", config, write_rows(path, [rows[0] | edit, *rows[1:]]), "not on record")


@pytest.mark.parametrize("suffix", [".json", ".md", ".html", ".txt"])
def test_a_certificate_replaces_an_earlier_one_and_verify_does_not(config, suffix):
    path, checked = config.parent / f"certificate{suffix}", config.parent / "certificate.json"
    for _ in range(2):
        label("certificate", config, "-o", path, "-o", checked)
    with pytest.raises(LabelError, match=r"one of the inputs|not an earlier JUnit report"):
        label("verify", checked, "--junit", path)


@pytest.mark.parametrize("command", ["export", "backup"])
def test_a_cell_that_could_run_as_a_formula_stops_a_csv_unless_it_is_asked_for_verbatim(tmp_path, command):
    ids = ["-Kx9aB", "'@tis", "-1"]
    config, path = make(tmp_path, with_content(["a", "b", "c"], ids)), tmp_path / "out.csv"
    label("import", config, write_rows(tmp_path / "given.csv", [{"id": ids[0], "label": "neutral"}]))
    with pytest.raises(LabelError, match=r'"-Kx9aB" under "id" in row 2 .*\.xlsx.*\.parquet.*--verbatim'):
        label(command, config, path)
    assert not path.exists()
    for _ in range(2):
        label(command, config, path, "--verbatim")
    assert [row["id"] for row in read_rows(path)] == (ids if command == "export" else ids[:1])


def test_an_export_with_the_apostrophes_of_earlier_versions_verifies_and_is_replaced(tmp_path):
    config, path = make(tmp_path, with_content(["a"], ["-Kx9aB"])), tmp_path / "out.csv"
    label("import", config, write_rows(tmp_path / "given.csv", [{"id": "-Kx9aB", "label": "neutral"}]))
    path.write_text("id,sentiment,sentiment_origin\n'-Kx9aB,neutral,human\n")
    label("certificate", config, "-o", tmp_path / "certificate.json")
    assert [check.passed for check in verify(tmp_path / "certificate.json", path) if check.name == "labels"] == [True]
    with Project(config) as project:
        project.export(path, verbatim=True)
    assert read_rows(path)[0]["id"] == "-Kx9aB"


def test_batch_requests_replace_earlier_requests_but_not_their_results(tmp_path):
    config, path = write_project(tmp_path, OFFLINE, ["a"]), tmp_path / "batch.jsonl"
    for _ in range(2):
        label("batch", "out", config, path)
        label("batch", "release", config)
    path.write_text(json.dumps(result(json.loads(path.read_text()))) + "\n")
    with pytest.raises(LabelError, match="not an earlier file of requests"):
        label("batch", "out", config, path)

import gzip
import json
import shutil
import zipfile
from pathlib import Path

import polars as pl
import pytest

from potato_engine.config.loading.load import load_config
from potato_engine.engine.session import files, pool_cache
from potato_engine.errors import LabelError
from potato_engine.tables import json_text, limits
from potato_engine.tables.pool import load_pool
from potato_engine.tables.read import read_table

LOGS = Path(__file__).parent / "logs"
HEAD = {"eval": {"task": "t", "task_id": "T", "model": "m"}}


def rows(path, *columns, **keys):
    return read_table(path, expect=columns, **keys).frame.select(columns).sort(columns[0]).rows()


def config_of(folder, data_files, source=None, **keys):
    sources = [{"id": "m", "kind": "columns", "label_column": "answer", **(source or {})}]
    given = {"annotation_schemes": [{"name": "spam", "labels": ["yes", "no"]}], "labeling_engine": {"sources": sources}}
    return load_config(folder / "c.yaml", {"data_files": data_files, **given, **keys})


def eval_log(path, *samples):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_journal/start.json", json.dumps(HEAD))
        for sample in samples:
            archive.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
    return path


@pytest.mark.parametrize("name", ["inspect.eval", "inspect.json.gz"])
def test_an_inspect_log_has_a_row_for_each_sample(name):
    assert rows(LOGS / name, "id", "output.completion", "scores.model_graded_qa.value", "metadata.region", "model") == [
        ("1", "Paris", "C", "Europe", "mockllm/model"),
        ("2", "Sydney", "I", "Oceania", "mockllm/model"),
        ("3", None, None, "America", "mockllm/model"),
    ]
    assert "events" not in read_table(LOGS / name).frame.columns


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_an_older_unfinished_inspect_log_gives_the_last_run_of_a_sample_and_its_images(tmp_path):
    first = {"id": 1, "epoch": 1, "input": "x", "output": {"choices": []}}
    again = first | {"input": [{"image": "attachment://k"}], "attachments": {"k": "data:image/png"}}
    again["output"] = {"choices": [{"message": {"content": "Paris"}}]}
    path = eval_log(tmp_path / "a.eval", first, again)
    assert rows(path, "uuid", "input.0.image", "output.completion") == [("T-1-1", "data:image/png", "Paris")]


@pytest.mark.parametrize("name", ["promptfoo.json.gz", "promptfoo.jsonl.gz"])
def test_promptfoos_results_have_a_row_for_each_test_and_provider(name):
    assert set(rows(LOGS / name, "vars.country", "provider.label", "response.output", "gradingResult.pass")) == {
        ("France", "old", "Paris", "true"),
        ("France", "new", "Paris", "true"),
        ("Australia", "old", "Sydney", "false"),
        ("Australia", "new", "Canberra", "true"),
        ("Peru", "old", None, None),
        ("Peru", "new", None, None),
    }


def test_a_saved_data_set_gives_all_its_shards_and_the_names_of_its_labels():
    assert rows(LOGS / "saved-dataset", "id", "label", "tags", "meta.stars") == [
        ("a", "neg", '["price","size"]', "1"),
        ("b", "pos", "[]", "5"),
        ("c", None, '["size"]', "3"),
    ]


def test_splits_are_not_chosen_between(tmp_path):
    shutil.copytree(LOGS / "saved-dataset", tmp_path / "test")
    (tmp_path / "dataset_dict.json").write_text('{"splits": ["test"]}')
    assert len(read_table(tmp_path)) == 3
    (tmp_path / "dataset_dict.json").write_text('{"splits": ["train", "test"]}')
    with pytest.raises(LabelError, match="holds the splits train, test"):
        read_table(tmp_path)


@pytest.mark.parametrize("write", [pl.DataFrame.write_ipc, pl.DataFrame.write_ipc_stream])
def test_both_forms_of_arrow_are_read_and_held_to_the_limit_of_rows(tmp_path, monkeypatch, write):
    write(pl.DataFrame({"id": [1, 2], "v": [{"a": [0.5]}, None]}), tmp_path / "a.arrow", compression="zstd")
    assert rows(tmp_path / "a.arrow", "id", "v.a.-1") == [("1", "0.5"), ("2", None)]
    monkeypatch.setattr(limits, "ROWS", 1)
    with pytest.raises(LabelError, match="more than 1 rows"):
        read_table(tmp_path / "a.arrow")


@pytest.mark.parametrize(
    ("name", "content", "records"),
    [
        ("a.json", '{"a": [{"id": 0}], "run": {"items": [{"id": 1}, {"id": 2}], "z": {}}}', "run.items"),
        ("a.json", '{"runs": [{"items": [{"id": 1}, {"id": 2}]}]}', "runs.0.items"),
        ("a.jsonl", '{"items": [{"id": 1}]}\n{}\n{"items": {"id": 2}}', "items"),
    ],
)
def test_records_are_found_by_their_path(tmp_path, name, content, records):
    (tmp_path / name).write_text(content)
    assert rows(tmp_path / name, "id", records=records) == [("1",), ("2",)]
    with pytest.raises(LabelError, match=r"has no .*records"):
        read_table(tmp_path / name, records=records + "x")


@pytest.mark.parametrize("run", [1, 20, 10**6])
@pytest.mark.parametrize("indent", [None, 1])
def test_a_list_is_read_alike_wherever_it_is_cut(tmp_path, monkeypatch, run, indent):
    monkeypatch.setattr(json_text, "_RUN", run)
    values = ["a", "b", "c", "},{", [{"x": 1}, {"x": 2}], "d", "e"]
    for some in (values[:3], values):
        document = {"items": [{"id": n, "v": value} for n, value in enumerate(some)], "more": [{}, {}, {}]}
        (tmp_path / "a.json").write_text(json.dumps(document, indent=indent))
        texts = [each if isinstance(each, str) else '[{"x":1},{"x":2}]' for each in some]
        assert read_table(tmp_path / "a.json", records="items").frame["v"].to_list() == texts


def test_a_dotted_name_is_a_column_first_and_else_a_path_in_any_format(tmp_path):
    frame = pl.DataFrame({"id": ["a"], "Input.text": ["x"], "out": ['{"a.b": {"c": NaN, "d": "yes"}, "p": 0.5}']})
    frame.write_csv(tmp_path / "a.csv")
    config = config_of(tmp_path, ["a.csv"], {"label_column": "out.a.b.d"}, item_properties={"text_key": "Input.text"})
    pool = load_pool(config)
    assert (pool.fields(0), pool.column("out.a.b.d")[0], pool.column("out.p")[0]) == ({"Input.text": "x"}, "yes", "0.5")
    with pytest.raises(LabelError, match=r'Did you mean "out\.p"'):
        pool.column("out.q")


@pytest.mark.parametrize(("shown", "answers"), [("judge", "judge.label"), ("Judge.why", "judge")])
def test_people_are_not_shown_a_column_that_holds_the_answers(tmp_path, shown, answers):
    with pytest.raises(LabelError, match="people must label blind"):
        config_of(tmp_path, ["a.csv"], {"label_column": answers}, item_properties={"fields": [shown]})


def test_a_pattern_gives_every_file_and_the_pool_knows_each_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(pool_cache, "LEAST_ITEMS", 1)
    folder = tmp_path / "[draft]"
    (folder / "logs" / "old").mkdir(parents=True)
    (folder / "logs" / "old" / "b.csv.gz").write_bytes(gzip.compress(b"id\nz\na\n"))
    config = config_of(folder, ["logs/**/*.csv.gz"])

    def names():
        cache = pool_cache.PoolCache(config, tmp_path, format_1=False)
        cache.store(pool := cache.load())
        return pool.file_names().to_list()

    assert names() == names() == ["logs/old/b.csv.gz"] * 2
    (folder / "logs" / "a.csv.gz").write_bytes(gzip.compress(b"id\nm\n"))
    assert names() == names() == ["logs/old/b.csv.gz", "logs/a.csv.gz", "logs/old/b.csv.gz"]
    with pytest.raises(LabelError, match="No file matches"):
        load_pool(config_of(folder, ["*.jsonl"]))


def test_no_output_is_written_where_a_pattern_would_read_it(tmp_path):
    inputs, kind = files.inputs(config_of(tmp_path, ["*.csv"])), files.Output("an export", lambda _: "")
    files.check_output(tmp_path / "labels.xlsx", kind, inputs)
    with pytest.raises(LabelError, match="would be read as data"):
        files.check_output(tmp_path / "labels.csv", kind, inputs)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv.gz", gzip.compress(b"id\n" + b"a\n" * 2**24), "unpacks to more than 300 times"),
        ("a.json.gz", gzip.compress(b"[" + b" " * 2**25), "unpacks to more than 300 times"),
        ("a.jsonl.gz", gzip.compress(b'{"id": 1}\n')[:-4], "not a whole gzip file"),
        ("a.csv.gz", b"id\na\n", "not a whole gzip file"),
        ("a.xlsx.gz", b"", "Unpack it"),
        ("a.eval", (LOGS / "inspect.eval").read_bytes()[:-30], "not a whole Inspect log"),
        ("a.json", gzip.decompress((LOGS / "inspect.json.gz").read_bytes())[:-30], "not valid JSON"),
        ("a.arrow", b"id,text\n", "not a whole Arrow file"),
        ("a.arrow", next((LOGS / "saved-dataset").glob("*.arrow")).read_bytes()[:-30], "not a whole Arrow file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_cut_off_or_swollen_file_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(LabelError, match=message):
        read_table(tmp_path / name)


def test_an_inspect_log_that_unpacks_to_too_much_is_refused(tmp_path):
    with pytest.raises(LabelError, match="unpacks to more than"):
        read_table(eval_log(tmp_path / "a.eval", {"id": 1, "input": " " * 2**25}))


def test_another_file_is_read_as_the_configs_own_are(tmp_path):
    (tmp_path / "new.json").write_text('{"a": [{"id": "x"}], "b": [{"id": "é"}]}', "cp1252")
    config = config_of(tmp_path, [{"path": "old.json", "records": "b", "encoding": "cp1252"}])
    assert load_pool(config, [tmp_path / "new.json"]).ids.to_list() == ["é"]


@pytest.mark.parametrize("name", ["inspect.json", "promptfoo.json"])
def test_a_log_is_known_whatever_the_order_of_its_keys(tmp_path, name):
    document = json.loads(gzip.decompress((LOGS / f"{name}.gz").read_bytes()))
    (tmp_path / name).write_text(json.dumps(dict(reversed(document.items()))))
    assert read_table(tmp_path / name).frame.equals(read_table(LOGS / f"{name}.gz").frame)

import polars as pl
import pytest
import xxhash

from potato_engine.config.loading.load import load_config
from potato_engine.errors import LabelError
from potato_engine.sources.recorded import content_keys
from potato_engine.tables.pool import Pool, load_pool
from potato_engine.tables.write import WRITERS, write_table

CONFIG = """\
data_files: [{files}]
annotation_schemes: [{{name: spam, labels: [yes, no]}}]
labeling_engine: {{sources: [{{id: m, {source}}}]}}
"""


@pytest.fixture
def load(tmp_path):
    def load(files, source="kind: columns, label_column: answer", **keys):
        for name, content in files.items():
            if isinstance(content, str):
                (tmp_path / name).write_bytes(content.encode())
            else:
                write_table(content, tmp_path / name)
        (tmp_path / "config.yaml").write_text(CONFIG.format(files=", ".join(files), source=source))
        return load_pool(load_config(tmp_path / "config.yaml"), **keys)

    return load


def test_items_of_several_files_are_sorted_by_id_and_remember_their_place(load):
    pool = load({"a.csv": "id,text\n7,123\n 007 ,NA\n", "b.jsonl": '{"id": 10, "text": null, "more": 1}'})
    assert pool.table.rows() == [("007", "NA", None), ("10", None, "1"), ("7", "123", None)]
    assert [pool.place(row) for row in range(3)] == ["a.csv:3", "b.jsonl:1", "a.csv:2"]
    assert pool.rows(["7", "07", "007 ", "zz", "7"]) == [2, None, 0, None, 2]
    assert pool.rows([]) == []
    assert pool.id_hashes.tolist() == [xxhash.xxh3_64_intdigest(name) for name in (b"007", b"10", b"7")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": "id\na\nb\n", "b.csv": "id\nb\n"}, 'b.csv:2: the id "b" is already used at a.csv:3'),
        ({"a.csv": "id,text\na,x\n,y\n ,z\n"}, r"a.csv:3: this item has no id \(1 more like it\)"),
        ({"a.csv": "ids,text\na,x\n"}, 'a.csv has no column "id". Did you mean "ids"'),
        ({"a.csv": "id,text,p\na,x,1\nTotal,,1\n"}, 'a.csv:3: the last row, "Total", looks like a total'),
        ({"a.csv": "id,text\na,x\n\nExported in March\n"}, "a.csv:4: the last row"),
        ({"a.csv": "id,text\n"}, "no items in a.csv"),
        ({"a.csv": "id,text\na,x\n", "b.csv": "id,body\nb,x\n"}, 'b.csv has no column "text"'),
    ],
)
def test_data_without_a_usable_id_or_text_is_refused_with_its_place(load, files, message):
    with pytest.raises(LabelError, match=message):
        load(files)


def test_text_is_needed_only_when_a_model_reads_it(load):
    assert load({"a.csv": "id,answer\na,yes\n"}).shown == ()
    with pytest.raises(LabelError, match=r"item_properties\.text_key"):
        load({"a.csv": "id,review\na,x\n"}, "kind: llm, model: m")


def test_a_column_is_found_in_any_case_or_else_suggested():
    pool = Pool.from_frame(pl.DataFrame({"id": [1], "Model Score": [" 0.5 "]}))
    assert pool.column("model_score").to_list() == ["0.5"]
    with pytest.raises(LabelError, match='Did you mean "Model Score"'):
        pool.column("model_scores")


@pytest.mark.parametrize("suffix", WRITERS)
def test_saving_in_another_format_and_order_changes_no_hash(load, suffix):
    first = load({"a.csv": 'id,text,p,ok\r\n1,"e\u0301\u00a0a\r\nb ",0.90,TRUE\r\n2,,1,FALSE\r\n3,=x,0.00000001,\r\n'})
    typed = pl.DataFrame(
        {"id": [3, 1, 2], "text": ["=x", "\u00e9 a\nb", ""], "p": [1e-8, 0.9, 1.0], "ok": [None, True, False]}
    )
    second = load({f"b{suffix}": typed})
    assert first.digest("text", "p", "ok") == second.digest("text", "p", "ok")
    assert first.contents([0, 1, 2]) == second.contents([0, 1, 2])


def test_nested_text_hashes_the_same_from_json_and_parquet(load):
    first = load({"a.jsonl": '{"id": "a", "text": {"q": "x", "n": 1}}\n{"id": "b", "text": {"n": 0.5}}'})
    second = load(
        {"b.parquet": pl.DataFrame({"id": ["a", "b"], "text": [{"n": 1.0, "q": "x"}, {"n": 0.5, "q": None}]})}
    )
    assert (first.digest("text"), first.contents([0, 1])) == (second.digest("text"), second.contents([0, 1]))


def test_any_edit_changes_the_digest_and_only_that_items_content():
    def pool(*texts):
        return Pool.from_frame(pl.DataFrame({"id": ["a", "b"], "text": texts}), shown=["text"])

    pools = [pool("xy", "z"), pool("x", "yz"), pool("z", "xy"), pool("xy", "Z"), pool("007", "z"), pool("7", "z")]
    assert len({each.digest("text") for each in pools}) == len(pools)
    before, after = pools[0].contents([0, 1]), pools[3].contents([0, 1])
    assert (before[0] == after[0], before[1] == after[1]) == (True, False)


def test_hashes_are_those_that_ledgers_and_certificates_already_hold():
    pool = Pool.from_frame(pl.DataFrame({"id": ["a", "b"], "text": ["é", None]}), shown=["text"])
    assert (pool.digest("text")[:16], pool.contents([0])) == ("d6be9fe1cc2074eb", ["d8f81e7a2fa1455720e881bd1d164699"])


ESCAPED = pl.DataFrame({"id": ["'-a", *"bcdef"], "text": ["'@tis", "''=x", "'+1", "'+1 ", " '@x", "'tis"]})
ESCAPED_FILES = {"a.csv": ESCAPED.write_csv(), "a.tsv": ESCAPED.write_csv(separator="\t"), "a.jsonl": ESCAPED}


@pytest.mark.parametrize("name", ESCAPED_FILES)
def test_apostrophes_are_read_as_they_stand_and_hash_alike_in_every_format(load, name):
    pool = load({name: ESCAPED_FILES[name]})
    assert pool.table.equals(ESCAPED)
    assert pool.digest("text") == load({"b.xlsx": ESCAPED}).digest("text")


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("a.csv", ("-a", "64d83ded212653e5", "3b869f40591692b494ea784836e265ed", -1980776309831192214)),
        ("a.jsonl", ("'-a", "6b5e9d0dba857f55", "eadd99a982826d5e8bff0b511af89d89", 3960912316481011823)),
    ],
)
def test_a_format_1_project_with_escaped_cells_keeps_its_ids_and_hashes(load, name, stored):
    pool = load({name: ESCAPED_FILES[name]}, format_1=True)
    assert pool.table["text"].equals(ESCAPED["text"])
    answers = content_keys([pool.hashed("text")]).sum()
    assert (pool.ids[0], pool.digest("text")[:16], pool.contents([0])[0], answers) == stored


def test_a_format_1_project_keeps_the_survey_rows_that_its_tests_were_drawn_from(load):
    files = {"a.csv": "id,StartDate\nwording,Start Date\na,2026-01-02\n"}
    assert (len(load(files)), len(load(files, format_1=True))) == (1, 2)


def test_ids_are_sorted_by_their_bytes():
    ids = ["a", "a\0", "ab", "B", "é", "z" * 40, "z" * 40 + "a", "😀", "\uffff", "10", "9"]
    assert Pool.from_frame(pl.DataFrame({"id": ids})).ids.to_list() == sorted(ids, key=str.encode)

import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from potato_engine.config.loading.load import load_config
from potato_engine.errors import LabelError
from potato_engine.tables.pool import load_pool
from potato_engine.tables.read import read_frame

pd = pytest.importorskip("pandas")

CONFIG = {
    "annotation_schemes": [{"name": "spam", "labels": np.array(["1e3", "null", "no"])}],
    "labeling_engine": {
        "sources": ({"id": "m", "kind": "columns", "label_column": "answer"},),
        "contracts": [{"kind": "selective_risk", "error": np.float64(1e-5)}],
    },
}
COLUMNS = {
    "id": [7, 3],
    "Text": ["a", None],
    "answer": [True, False],
    "p": [0.25, float("nan")],
    "tags": [["x"], []],
    "day": [datetime.datetime(2026, 1, 2), None],
}


@pytest.mark.parametrize(
    "make", [pl.DataFrame, pl.LazyFrame, pd.DataFrame, lambda columns: pd.DataFrame(columns).set_index("id")]
)
def test_a_frame_gives_the_pool_of_the_same_data_in_a_file(tmp_path, make):
    pl.DataFrame(COLUMNS).write_parquet(tmp_path / "a.parquet")
    saved = load_pool(load_config(tmp_path / "c.yaml", CONFIG | {"data_files": [Path("a.parquet")]}))
    pool = load_pool(load_config(tmp_path / "c.yaml", CONFIG, has_data=True), data=make(COLUMNS))
    assert pool.table.equals(saved.table)
    assert pool.place(0) == "Row 1 of the data frame"


def test_pandas_columns_of_mixed_and_nullable_types_become_text():
    columns = {"a": ["x", 1, np.array([1, 2])], "b": pd.array([1, None, 3]), "c": pd.Categorical(["u", None, "v"])}
    assert read_frame(pd.DataFrame(columns)).frame.rows() == [("x", "1", "u"), ("1", None, None), ("[1,2]", "3", "v")]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1], "data is a list"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns named"),
        (pd.DataFrame({"a": [object()]}), 'values in "a" that are not text'),
    ],
)
def test_what_is_no_table_is_refused(data, message):
    with pytest.raises(LabelError, match=message):
        read_frame(data)


def test_a_config_given_as_a_dict_keeps_its_values_and_names_a_fault_by_its_keys(tmp_path):
    config = load_config(tmp_path / "c.yaml", CONFIG, has_data=True)
    assert (config.schemas[0].choices, config.labeling_engine.contracts[0].error) == (("1e3", "null", "no"), 1e-5)
    with pytest.raises(LabelError, match=r'config\["data_files"\]: data_files is missing'):
        load_config(tmp_path / "c.yaml", CONFIG)
    with pytest.raises(LabelError, match="holds a function"):
        load_config(tmp_path / "c.yaml", {"data_files": lambda: 1})

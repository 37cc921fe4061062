import copy
import json
from pathlib import Path

import jsonschema
import pytest

from docs import config_reference
from potato_engine.config.loading.document import Document
from potato_engine.config.loading.load import load_config
from potato_engine.tables.pool import load_pool

ROOT = Path(__file__).parents[2]
CONFIGS = sorted([*ROOT.glob("configs/*.yaml"), *ROOT.glob("tests/config/potato/*/config.yaml")])


@pytest.fixture(scope="module")
def validator():
    schema = json.loads((ROOT / "docs" / "config.schema.json").read_text(encoding="utf-8"))
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_the_reference_and_the_json_schema_are_those_of_the_models():
    for name, text in config_reference.files().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "Run: python docs/config_reference.py"


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_shipped_config_loads_its_data_and_passes_the_json_schema(validator, path):
    assert len(load_pool(load_config(path)))
    validator.validate(Document.read(path).data)


@pytest.mark.parametrize("keys", [{"eror": 0.1}, {"confidence": 90}, {"kind": "risk"}, {"method": "guess"}])
def test_the_json_schema_marks_a_mistake_in_a_contract(validator, keys):
    data = copy.deepcopy(Document.read(ROOT / "configs" / "no-endpoint.yaml").data)
    data["labeling_engine"]["contracts"][0] |= keys
    assert not validator.is_valid(data)

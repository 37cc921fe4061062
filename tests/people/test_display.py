import json

import pytest

from potato_engine.config.schemas import Schema
from potato_engine.people.display import is_pictured, lay_out, pieces
from potato_engine.people.sitting import shortcuts


def test_a_trace_shows_each_turn_with_its_tool_calls(tmp_path):
    trace = [
        {"role": "user", "content": [{"type": "text", "text": "Weather?"}]},
        {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "look", "arguments": "{}"}}]},
        {"thought": "It rains.", "action": {"say": "Rain"}},
    ]
    (part,) = lay_out({"text": json.dumps({"messages": trace})}, tmp_path)
    assert [turn.role for turn in part.turns] == ["user", "assistant", "step 3"]
    assert [(piece.kind, piece.title) for piece in pieces([part])] == [
        ("text", ""),
        ("code", "call look"),
        ("text", "thought"),
        ("code", "action"),
    ]


@pytest.mark.parametrize(
    ("names", "paired"),
    [
        (["prompt", "answer_a", "answer_b"], [False, False, True]),
        (["responseA", "responseB"], [False, True]),
        (["sentence1", "sentence2"], [False, True]),
        (["title", "body"], [False, False]),
    ],
)
def test_fields_named_as_two_sides_stand_side_by_side(tmp_path, names, paired):
    assert [part.paired for part in lay_out(dict.fromkeys(names, "words"), tmp_path)] == paired


@pytest.mark.parametrize(
    "text",
    ["[citation needed]", "[]", '{"a": 1, "a": 2}', '["\\ud800"]', "[" * 5000 + "]" * 5000, "gone.png"],
    ids=range(6),
)
def test_text_that_only_resembles_a_structure_or_an_image_is_shown_as_it_is(tmp_path, text):
    assert [(piece.kind, piece.text) for piece in pieces(lay_out({"text": text}, tmp_path))] == [("text", text)]


@pytest.mark.parametrize(
    ("labels", "keys"),
    [
        (["good", "bad"], "12"),
        (["0", "1", "2", "3"], "0123"),
        (["A", "B"], "ab"),
        (["-1", "0", "1"], "abc"),
        (["tie", "2", "a"], "bcd"),
        ([str(number) for number in range(1, 11)], "1234567890"),
        ([f"class {number}" for number in range(40)], ""),
    ],
)
def test_no_key_reads_as_another_label(labels, keys):
    assert "".join(shortcuts(Schema(name="kind", labels=labels))) == keys


def test_the_key_of_a_lone_mapping_is_shown_and_a_lone_fields_name_is_not(tmp_path):
    assert [part.name for part in lay_out({"text": '{"error": "none"}'}, tmp_path)] == ["error"]
    assert [part.name for part in lay_out({"text": "none"}, tmp_path)] == [""]
    parts = lay_out({"answer_a": '{"error": "none"}', "answer_b": '{"error": "late"}'}, tmp_path)
    assert [(part.name, part.paired) for part in parts] == [("answer_a: error", False), ("answer_b: error", True)]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["tabby cats/1.png", "", "", "dogs/2.JPG"], "missing"),
        (['[{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "cats/1.png"}}]}]'], "missing"),
        (["Look at src/logo.png", "The kettle leaks.", "It is loud."], "text"),
        (["https://example.org/1.png"], "text"),
    ],
)
def test_a_path_that_leads_nowhere_is_a_missing_image_only_in_a_column_of_images(tmp_path, cells, kind):
    (piece,) = pieces(lay_out({"text": cells[0]}, tmp_path, ["text"] * is_pictured(cells)))
    assert piece.kind == kind

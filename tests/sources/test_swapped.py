"""Pairs that are judged in both orders."""

import json

import pytest

from potato_engine import LabelError, Project
from potato_engine.answers.question import Question
from potato_engine.config.sources.swap import SwapOrder
from potato_engine.report.formats.text import render_blocks, status_blocks
from tests.support.batch_output import batch_line
from tests.support.mock_server import completion, serving
from tests.support.sources import Rig, write_project

PAIRS = {
    "text": ["q1", "q2", "q3", "q4"],
    "reply_a": ["good", "poor", "poor", "good"],
    "reply_b": ["poor", "good", "poor too", "good too"],
}
JUDGE = {"kind": "judge", "model": "mock", "confidence": "none", "options": {"swap_order": True}}


def verdict(prompt):
    """The better reply, or the first of two that are as good."""
    return "B" if "reply_a: poor" in prompt and "reply_b: good" in prompt else "A"


def project(folder, source, labels=("A", "B", "tie")):
    return write_project(folder, source, PAIRS, {"labels": list(labels)}, ["reply_a", "reply_b"])


def labels_of(path):
    rig = Rig(path)
    return [None if code != code else rig.question.type.decode(code) for code in rig.answers().label]


def test_a_verdict_that_follows_the_position_is_a_tie_and_is_reported(tmp_path):
    with serving(lambda request: completion(text=verdict(request.text))) as server:
        path = project(tmp_path, JUDGE | {"base_url": server.url})
        summary = Project(path).run()
        Project(path).run()
        assert len(set(server.texts)) == len(server.texts) == 8
    assert labels_of(path) == ["A", "B", "tie", "tie"]
    assert summary["sources"][0]["position_bias"] == {"pairs": 4, "consistent": 0.5, "first": 0.5, "second": 0}
    assert "whichever came first won 50.0%" in render_blocks(status_blocks(summary, path))


def test_a_batch_holds_both_orders_and_with_no_tie_label_the_judge_abstains(tmp_path):
    path, out = project(tmp_path, JUDGE, "AB"), tmp_path / "requests.jsonl"
    Project(path).batch_out(out)
    lines = [json.loads(line) for line in out.read_text().splitlines()]
    results = (batch_line(each["custom_id"], verdict(each["body"]["messages"][-1]["content"])) for each in lines)
    (tmp_path / "results.jsonl").write_text("".join(results))
    assert (len(lines), Project(path).batch_in([tmp_path / "results.jsonl"])[1]) == (8, 0)
    assert labels_of(path) == ["A", "B", None, None]


def test_probabilities_are_averaged_so_that_a_lean_to_one_position_cancels(tmp_path):
    (tmp_path / "judge.py").write_text(
        "def judge(item, question):\n"
        "    a = 0.7 + 0.1 * (len(item['reply_a']) > len(item['reply_b']))\n"
        "    return {'A': a, 'B': 1 - a}\n"
    )
    rig = Rig(project(tmp_path, {"kind": "python", "function": "judge.py:judge", "swap_order": True}, "AB"))
    answers = rig.ask()
    assert (answers.label[2], answers.confidence[2]) == (1, pytest.approx(0.55))


@pytest.mark.parametrize(
    ("labels", "sides"),
    [
        (["tie", "model_b", "model_a"], [(2, 1)]),
        (["A is better than B", "B is better than A", "both are a mess"], [(0, 1)]),
        (["Response1", "Response2", "1 by far", "2 by far"], [(0, 1), (2, 3)]),
        (["new wins", "old wins"], [(1, 0)]),
    ],
)
def test_the_labels_that_name_a_side_are_found(labels, sides):
    assert SwapOrder().sides(Question("q", "q", "", "nominal", tuple(labels)), ("old", "new")) == sides


@pytest.mark.parametrize(
    ("swap", "labels", "message"),
    [
        (True, ["better", "worse"], "cannot tell which"),
        ({"labels": ["better", "wrose"]}, ["better", "worse"], "two or more of"),
        ({"columns": ["reply_a", "reply_c"]}, "AB", "two of the columns"),
    ],
)
def test_what_cannot_be_mirrored_is_refused_before_any_call(tmp_path, swap, labels, message):
    with serving() as server, pytest.raises(LabelError, match=message):
        Project(project(tmp_path, JUDGE | {"base_url": server.url, "options": {"swap_order": swap}}, labels)).run()
    assert not server.requests

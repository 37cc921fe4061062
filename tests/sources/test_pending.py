"""A batch that is out is in the tracked record, with the most that it can cost."""

import json
import math
import shutil

import pytest

from potato_engine.errors import LabelError
from tests.sources.test_commands import label, result, take_in, write_out
from tests.sources.test_submit import USD_EACH, submit
from tests.support.mock_server import completion, token
from tests.support.sources import Rig


def pull(source, folder):
    """Copy what git tracks."""
    shutil.copytree(source.parent, folder, ignore=shutil.ignore_patterns("local", "*s.jsonl"), dirs_exist_ok=True)
    return folder / source.name


@pytest.fixture
def elsewhere(tmp_path_factory):
    return tmp_path_factory.mktemp("clone")


def spent(path):
    return Rig(path).store.spent_usd()


@pytest.mark.parametrize("cap", [100, None])
def test_a_written_batch_is_reserved_and_stops_every_checkout_until_it_is_in(project, server, elsewhere, cap):
    lines = write_out(path := project(cap=cap))
    clone = pull(path, elsewhere)
    assert spent(clone) > 10 * USD_EACH
    assert not any(b"review number" in each.read_bytes() for each in elsewhere.glob("config.state/record/*"))
    for command in (["run", clone], ["batch", "submit", clone], ["batch", "out", clone, elsewhere / "again.jsonl"]):
        with pytest.raises(LabelError, match=r"a batch is out.*label batch release"):
            label(*command)
    take_in(clone, list(map(result, lines.values())))
    label("run", pull(clone, path.parent))
    assert (spent(path), server.requests) == (pytest.approx(10 * USD_EACH), [])


def test_a_batch_stays_out_until_all_of_its_results_are_in(project):
    results = list(map(result, write_out(path := project()).values()))
    for _ in range(2):
        assert "4 requests are still out" in take_in(path, results[:6])
    assert spent(path) > 10 * USD_EACH
    assert "still out" not in take_in(path, results[6:])
    assert spent(path) == pytest.approx(10 * USD_EACH)


def test_the_errors_of_an_earlier_batch_do_not_end_the_next(project):
    path = project()
    errors = [result(line, 0) for line in write_out(path).values()]
    take_in(path, errors)
    write_out(path)
    assert "10 requests are still out" in take_in(path, errors)


def test_a_batch_that_was_never_sent_is_released_once_however_many_checkouts_do_it(project, elsewhere):
    write_out(path := project())
    clone = pull(path, elsewhere)
    for each in (path, clone):
        assert "Released 10 requests" in label("batch", "release", each)
    label("run", pull(clone, path.parent))
    assert spent(path) == pytest.approx(10 * USD_EACH)


def test_the_results_of_a_released_batch_are_still_taken_in_and_charged(project):
    lines = write_out(path := project())
    label("batch", "release", path)
    assert "Recorded 10 answers" in take_in(path, list(map(result, lines.values())))
    assert spent(path) == pytest.approx(10 * USD_EACH)


def test_a_written_batch_with_no_usable_answer_is_charged_once(project):
    path = project()
    results = [result(line, body=completion(token("Sorry"))) for line in write_out(path).values()]
    for _ in range(2):
        with pytest.raises(LabelError, match="not a label"):
            take_in(path, results)
    assert (spent(path), Rig(path).source.batches_out) == (pytest.approx(10 * USD_EACH), [])


def test_a_submitted_batch_that_two_checkouts_take_in_is_sent_and_counted_once(api, project, elsewhere):
    api.looks = math.inf
    submit(path := project(), "--no-wait")
    with pytest.raises(LabelError, match="a batch is out"):
        label("run", clone := pull(path, elsewhere))
    api.looks = 0
    for each in (path, clone):
        assert "Recorded 10 answers" in submit(each)
    assert (api.sizes, spent(pull(clone, path.parent))) == ([10], pytest.approx(10 * USD_EACH))


def test_batches_that_two_checkouts_submitted_apart_are_both_taken_in(api, project, elsewhere):
    api.looks = math.inf
    clone = pull(path := project(), elsewhere)
    for each in (path, clone):
        submit(each, "--no-wait")
    api.looks = 0
    assert "Recorded 10 answers" in submit(pull(clone, path.parent))
    assert spent(path) == pytest.approx(20 * USD_EACH)


def test_a_submitted_batch_that_is_released_stays_counted(api, project):
    api.looks = math.inf
    submit(path := project(), "--no-wait")
    assert "Released 10 requests and $0.0000" in label("batch", "release", path)
    assert spent(path) > 10 * USD_EACH


def test_a_batch_that_format_2_noted_on_this_machine_moves_into_the_record(project, elsewhere):
    old = Rig(path := project())
    old.store.add("", [], 3.0)
    noted = {"source": "model", "file": "file-0", "requests": 10, "held_usd": 3.0, "batch": "batch-0"}
    (old.folder.local / "batches.json").write_text(json.dumps([noted]))
    with pytest.raises(LabelError, match="a batch is out"):
        label("run", path)
    clone = pull(path, elsewhere)
    assert (spent(clone), Rig(clone).source.batches_out[0].batch) == (3.0, "batch-0")

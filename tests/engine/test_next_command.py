"""The step that status names does something."""

from tests.support.lab import ACCURACY, SHARE, Lab, make_items

FINISHED = ACCURACY | {"scope": "dataset"}


def next_command(lab):
    return lab.call("status")["next"]


def test_status_names_the_import_only_while_all_the_work_is_out_on_sheets(tmp_path):
    lab = Lab(tmp_path, size=200, contracts=[SHARE], budget=60)
    lab.run()
    first = lab.sheet("a", 20)
    assert next_command(lab).startswith("label annotate")
    second = lab.sheet("b")
    assert next_command(lab).startswith("label import")
    assert set(lab.sheet()) == {*first, *second}
    lab.label(first, "a")
    lab.label(second, "b")
    assert next_command(lab).startswith("label certificate")


def test_status_asks_for_another_person_when_amended_rows_wait_behind_items_that_need_one(tmp_path):
    panel = {"id": "panel", "kind": "distributional", "schema": "mood", "votes": 2, "items": 200}
    lab = Lab(tmp_path, size=600, budget=1000)
    lab.run()
    lab.finish()
    lab.items += make_items(2, prefix="new")
    lab.save()
    lab.run(amend=True)
    lab.engine["contracts"].append(panel)
    lab.save()
    lab.run()
    lab.finish()
    assert next_command(lab).endswith("--annotator ANOTHER_PERSON")
    assert lab.sheet("b")


def test_status_asks_for_another_person_to_finish_a_data_set_beyond_its_budget(tmp_path):
    lab = Lab(tmp_path, size=300, contracts=[FINISHED], budget=10, humans={"overlap": 0.5, "overlap_k": 2})
    lab.run()
    lab.finish()
    lab.finish(rest=True)
    assert next_command(lab).endswith("--annotator ANOTHER_PERSON --rest")
    assert lab.sheet("b", rest=True)

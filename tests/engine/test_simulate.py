import json
import math

import pytest

from potato_engine import LabelError, Project
from potato_engine.engine.commands.reference import Reference
from potato_engine.engine.commands.simulate import SimulatedRun
from tests.support.crowd import Crowd
from tests.support.lab import ACCURACY, SHARE, Lab, other, write_csv


def test_a_model_just_over_target_is_certified_in_at_most_alpha_of_draws(tmp_path):
    lab = Lab(tmp_path, size=3000, error=0, budget=200)
    for index, item in enumerate(lab.items):
        item["sure"] = index // 300
        if index % 10 == 0 or index == 2999:
            item["answer"] = other(item["truth"])
    lab.save()
    runs = lab.call("simulate", lab.reference(), runs=1000, batch=None)["runs"]
    met = [run["contracts"][0] for run in runs if run["contracts"][0]["state"] == "met"]
    assert all(each["true_error"] > 0.1 for each in met)
    assert 0 < len(met) / 1000 <= 0.1 * 6 / math.pi**2


@pytest.mark.parametrize("size", [100, 150, 300, 481, 1000, 2000])
@pytest.mark.parametrize("batch", [None, 10])
def test_a_perfect_model_is_fully_certified(tmp_path, size, batch):
    lab = Lab(tmp_path, size=size, error=0, budget=400)
    for run in lab.call("simulate", lab.reference(), runs=5, batch=batch)["runs"]:
        assert (run["contracts"][0]["coverage"], run["contracts"][0]["true_error"]) == (1, 0)
        assert run["human_labels"] < size


def test_a_simulated_run_is_the_run_that_sheets_give_with_the_same_seed(tmp_path):
    lab = Lab(tmp_path, error=0.15, contracts=[ACCURACY, SHARE])
    (run,) = lab.call("simulate", lab.reference(), runs=1, seed=1, batch=None)["runs"]
    assert not (tmp_path / "config.state").exists()
    lab.run()
    lab.finish()
    real = lab.call("status")
    assert run["human_labels"] == real["human_labels"]
    assert run["contracts"][0]["threshold"] == real["contracts"][0]["threshold"]
    assert run["contracts"][1]["estimates"] == real["contracts"][1]["estimates"]


def test_the_command_prints_the_same_json_for_the_same_seed(tmp_path):
    lab = Lab(tmp_path)
    arguments = "--reference", lab.reference(), "--runs", 2, "--seed", 7, "--format", "json"
    first, second = (lab.command("simulate", *arguments).stdout for _ in range(2))
    assert first == second
    assert [run["seed"] for run in json.loads(first)["runs"]] == [7, 8]


def test_items_that_the_reference_lacks_are_left_out_and_an_unknown_label_is_named(tmp_path):
    lab = Lab(tmp_path)
    rows = [{"id": item, "label": mood} for item, mood in lab.truth.items()][:1500]
    write_csv(tmp_path / "some.csv", rows)
    result = lab.call("simulate", tmp_path / "some.csv", runs=1)
    assert (result["items"], result["left_out"]) == (1500, 500)
    write_csv(tmp_path / "some.csv", [rows[0], {"id": "i00001", "label": "splendid"}])
    with pytest.raises(LabelError, match=r"some\.csv:3: .*splendid"):
        lab.call("simulate", tmp_path / "some.csv")


def test_beside_a_panel_each_item_is_scored_against_its_own_majority(tmp_path):
    panel = {"id": "spread", "kind": "distributional", "schema": "mood", "max_distance": 0.2, "votes": 3}
    crowd = Crowd(tmp_path, panel, shares=(0.4, 0.6), budget=600).with_probabilities()
    crowd.engine["contracts"].append(SHARE)
    crowd.save()
    project = Project(crowd.path)
    setup = project._session.view().setup
    run = SimulatedRun(setup, Reference.of(project._reference(crowd.reference()), setup)[0], seed=0)
    run.finish(None)
    tally = run.tallies["mood"]
    rows = [row for row, votes in tally.votes.items() if len(votes) == 1]
    assert len(rows) > 20
    assert tally.evidence.truth[rows].tolist() == run.truth["mood"][rows].tolist()

from pathlib import Path

import pytest

from potato_engine.engine.summary import command_for
from potato_engine.people.web.owner import next_step


@pytest.mark.parametrize(
    ("states", "action", "left", "helps", "first"),
    [
        (["insufficient"], "annotate", 80, "would help: about 80 items", "label links 'my c.yaml'"),
        (["insufficient"], "run", 0, "can count once it has run", "label run 'my c.yaml'"),
        (["stale"], "new_test", 0, "cannot meet", "label run 'my c.yaml' --new-test"),
        (["insufficient"], "add_person", 1, "would help", "label links 'my c.yaml' --add"),
        (["met", "infeasible"], "certificate", 0, "would not help", "label run"),
        (["met"], "certificate", 0, "no more labels are needed", "label certificate"),
    ],
)
def test_every_state_has_a_command_and_says_whether_more_labels_would_help(states, action, left, helps, first):
    named, contracts = {"action": action, "rest": False}, [{"state": state} for state in states]
    summary = {"step": named, "next": command_for(named), "contracts": contracts, "human_labels": 5}
    step = next_step(summary, left, Path("my c.yaml"))
    assert helps in step.reason and step.commands[0].startswith(first)

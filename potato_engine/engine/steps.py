"""The step that status names next. It imports nothing, like the summary that holds it."""

from typing import Literal

from typing_extensions import TypedDict

Action = Literal[
    "none",
    "run",
    "amend",
    "new_test",
    "annotate",
    "sheet",
    "add_person",
    "import",
    "review",
    "plan",
    "export",
    "certificate",
]
_COMMANDS: dict[Action, str] = {
    "none": "",
    "run": "label run {config}",
    "amend": "label run {config} --amend",
    "new_test": "label run {config} --new-test",
    "annotate": "label annotate {config}",
    "sheet": "label sheet {config} sheet.csv",
    "add_person": "label sheet {config} sheet.csv --annotator ANOTHER_PERSON",
    "import": "label import {config} THEIR_SHEET",
    "review": "label review {config}",
    "plan": "label plan {config} --accuracy 0.9",
    "export": "label export {config} labels.csv --answers",
    "certificate": "label certificate {config}",
}


class NextStep(TypedDict):
    action: Action
    rest: bool
    """Whether the labels that it asks for are outside the budget."""


def step(action: Action, *, rest: bool = False) -> NextStep:
    return NextStep(action=action, rest=rest)


def command_for(next_step: NextStep) -> str:
    """What to type, with `{config}` for the config's path."""
    return _COMMANDS[next_step["action"]] + (" --rest" if next_step["rest"] else "")

"""What `label init` need not guess in the log of a tool that it knows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from potato_engine.tables.logs import is_batch_output
from potato_engine.tables.nested import inner_names


@dataclass(frozen=True)
class Log:
    """The columns of one tool's log. Each sequence holds candidates, of which the data may lack some."""

    name: str
    ids: Sequence[str]
    shown: Sequence[str] = ()
    answers: Sequence[str] = ()
    systems: Sequence[str] = ()
    """The columns that tell the compared systems apart."""
    case: str | None = None
    """The column that is the same for each system's try at one problem."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """The tool's labels, with their meanings. The first two are offered even if the log has only one."""
    question: str | None = None

    @property
    def columns(self) -> list[str]:
        return [*self.ids, *self.shown, *self.answers, *self.systems]


def recognise(frame: pl.DataFrame) -> Log | None:
    columns = set(frame.columns)
    if {"epoch", "uuid", "input", "target", "output", "task", "model"} <= columns:
        paths = inner_names(frame["scores"]) if "scores" in columns else []
        return Log(
            "an Inspect log",
            ids=("id", "uuid"),
            shown=("input", "choices", "output.completion", "target"),
            answers=[path for path in paths if "value" in path.split(".")[2:]],
            systems=("model", "task"),
            case="id",
            labels={"C": "correct", "I": "incorrect", "P": "partly correct", "N": "no answer"},
            question="Is the output a correct answer to the input?",
        )
    if {"testIdx", "promptIdx", "provider", "prompt"} <= columns:
        return Log(
            "promptfoo's results",
            ids=("id",),
            shown=("prompt.raw", "response.output", "testCase.assert"),
            # `success` is also false where the provider failed.
            answers=("gradingResult.pass",),
            systems=("provider.label", "provider.id", "promptIdx"),
            case="testIdx",
            labels={"true": "it passes", "false": "it fails"},
            question="Does the output pass the test?",
        )
    if {"custom_id", "method", "url", "body"} <= columns:
        return Log("the requests of a batch", ids=("custom_id",), shown=("body.messages",))
    return Log("the output of a batch", ids=("custom_id",)) if is_batch_output(columns) else None

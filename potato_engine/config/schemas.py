"""An entry of `annotation_schemes`: what is asked about each item, and which labels answer it."""

import json
import re
from collections import Counter
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import AliasChoices, ConfigDict, Field, field_validator, model_validator

from potato_engine.config.base import Section
from potato_engine.config.question import Question
from potato_engine.spelling import suggest
from potato_engine.text import fold, listed, quoted

SCALES: dict[str, Literal["nominal", "ordinal", "number"]] = {
    "radio": "nominal",
    "select": "nominal",
    "multiselect": "nominal",
    "likert": "ordinal",
    "number": "number",
    "slider": "number",
}
"""The annotation types that the engine labels."""


class Choice(Section):
    """A label with a description. A label that needs none is written as its name alone."""

    model_config = ConfigDict(extra="ignore", str_strip_whitespace=True)

    name: str = Field(min_length=1)
    """The label, as exports spell it."""
    description: str = ""
    """When the label applies. People and models both read it."""
    tooltip: str = ""
    """Read in place of `description`."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


class Schema(Section):
    """One thing to label. Keys that only style Potato's web page are ignored."""

    model_config = ConfigDict(extra="ignore", str_strip_whitespace=True)

    name: str = Field(min_length=1)
    """The name of its column in sheets and exports."""
    annotation_type: str = "radio"
    """`radio` or `select` (one label), `likert` (ordered labels), `number` or `slider`, or `multiselect`.
    A schema of another type, or a number with no range, is left out with a warning."""
    description: str = ""
    """The question, which people and models both read."""
    labels: tuple[Choice, ...] = ()
    """The labels to choose from, lowest first for `likert`."""
    size: int | None = Field(None, ge=2, le=1000)
    """For `likert` without `labels`: the labels are 1 to this."""
    min_label: str = ""
    """What the low end of the scale means."""
    max_label: str = ""
    """What the high end of the scale means."""
    min_value: float | None = Field(None, validation_alias=AliasChoices("min_value", "min"), allow_inf_nan=False)
    """The least value of a `number` or `slider`."""
    max_value: float | None = Field(None, validation_alias=AliasChoices("max_value", "max"), allow_inf_nan=False)
    """The greatest value of a `number` or `slider`."""
    max_selections: int | None = Field(None, ge=1)
    """The most labels that a `multiselect` takes. With 1 it is the same as `radio`."""

    @model_validator(mode="before")
    @classmethod
    def _skip_other_types(cls, value: Any) -> Any:
        if isinstance(value, dict) and str(value.get("annotation_type", "radio")) not in SCALES:
            return {key: value[key] for key in ("name", "annotation_type") if key in value}
        return value

    @field_validator("labels")
    @classmethod
    def _distinct(cls, labels: tuple[Choice, ...]) -> tuple[Choice, ...]:
        uses = Counter(fold(label.name) for label in labels)
        if twice := [label.name for label in labels if uses[fold(label.name)] > 1]:
            raise ValueError(f"labels must differ by more than case and spacing, but these do not: {listed(twice)}.")
        return labels

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if SCALES.get(self.annotation_type) == "number":
            if self.bounds and self.bounds[0] >= self.bounds[1]:
                raise ValueError("a number needs its range, as in min_value: 0 and max_value: 10.")
        elif self.handled and len(self.choices) < (1 if self.multiple else 2):
            size = ", or a size, as in size: 5" if self.annotation_type == "likert" else ""
            raise ValueError(f"it needs at least two labels, as in labels: [yes, no]{size}.")
        return self

    @property
    def handled(self) -> bool:
        """Whether the engine can label it."""
        return not self.obstacle

    @property
    def obstacle(self) -> str:
        """Why the engine cannot label it, and the remedy. Empty if it can."""
        if self.annotation_type not in SCALES:
            return f"has the type {quoted(self.annotation_type)}. Use one of {listed(SCALES)}."
        if SCALES[self.annotation_type] == "number" and self.bounds is None:
            return "is a number with no range. Give one, as in min_value: 0 and max_value: 10."
        return ""

    @property
    def multiple(self) -> bool:
        """Whether an item may have several labels."""
        return self.annotation_type == "multiselect" and self.max_selections != 1

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The range of a number; None for a schema with labels."""
        if SCALES.get(self.annotation_type) != "number" or self.min_value is None or self.max_value is None:
            return None
        return self.min_value, self.max_value

    @cached_property
    def choices(self) -> tuple[str, ...]:
        """The labels' names. Empty for a number."""
        if self.annotation_type == "likert" and not self.labels:
            return tuple(str(step + 1) for step in range(self.size or 0))
        return () if self.bounds else tuple(label.name for label in self.labels)

    @cached_property
    def hints(self) -> tuple[str, ...]:
        """A description for each of `choices`, possibly empty."""
        if not self.choices:
            return ()
        hints = [label.tooltip or label.description for label in self.labels] or [""] * len(self.choices)
        hints[0], hints[-1] = hints[0] or self.min_label, hints[-1] or self.max_label
        return tuple(hints)

    @cached_property
    def questions(self) -> tuple[Question, ...]:
        """One question, or a no/yes question for each label of a multi-label schema."""
        if not self.multiple:
            return (self._whole,)
        return tuple(
            Question(
                f"{self.name}:{name}", self.name, self.description, "nominal", ("no", "yes"), ("", hint), None, name
            )
            for name, hint in zip(self.choices, self.hints, strict=True)
        )

    @cached_property
    def _whole(self) -> Question:
        scale = SCALES[self.annotation_type]
        return Question(self.name, self.name, self.description, scale, self.choices, self.hints, self.bounds)

    def parse(self, text: str) -> str:
        """What a person typed, as it is stored: a label's name, a number, or a JSON list of names.

        Raises ValueError with the cause and the remedy.
        """
        if not self.multiple:
            return self._whole.decode(self._encode(text))
        codes = sorted({self._encode(part) for part in self._parts(text.strip())})
        if self.max_selections and len(codes) > self.max_selections:
            raise ValueError(f"{self.name} takes at most {self.max_selections} labels, but {len(codes)} are given.")
        return json.dumps([self._whole.decode(code) for code in codes], ensure_ascii=False)

    def code(self, value: str, question: Question) -> float | None:
        """A stored value as a code of one of `questions`; None if it no longer fits the labels."""
        if not self.multiple:
            return question.encode(value)
        try:
            return float(question.option in json.loads(self.parse(value)))
        except ValueError:
            return None

    def display(self, value: str) -> str:
        """A stored value for a table's cell. `parse` reads it back."""
        names = _json_list(value) if self.multiple else None
        if names is None:
            return value
        plain = "; ".join(names) or "none"
        return plain if self._parts(plain) == names else value

    def _encode(self, text: str) -> float:
        code = self._whole.encode(text)
        if code is not None:
            return code
        if self.bounds:
            low, high = self.bounds
            raise ValueError(f"{quoted(text)} is not a value of {self.name}. Give a number from {low:g} to {high:g}.")
        raise ValueError(f"{quoted(text)} is not a label of {self.name}. {suggest(text, self.choices)}")

    def _parts(self, text: str) -> list[str]:
        """Split a list of labels. A label may itself hold a comma, or be called none."""
        if self._whole.encode(text) is not None:
            return [text]
        if (names := _json_list(text)) is not None:
            return names
        if fold(text) == "none":
            return []
        parts: list[str] = []
        for part in re.split(r"[;|\n]", text):
            parts += [part] if self._whole.encode(part) is not None else part.split(",")
        return [part.strip() for part in parts if part.strip()] or [text]


def _json_list(text: str) -> list[str] | None:
    try:
        found = json.loads(text, parse_float=str) if text.startswith("[") else None
    except (ValueError, RecursionError):
        return None
    return None if found is None else [each if isinstance(each, str) else json.dumps(each) for each in found]

"""The keys of the sources whose answers were made elsewhere."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from potato_engine.config.base import Section, SourceSettings


def for_schema(given: str | dict[str, str] | None, schema: str) -> str | None:
    return given.get(schema) if isinstance(given, dict) else given


def for_any_schema(given: str | dict[str, str] | None) -> list[str]:
    if isinstance(given, dict):
        return list(given.values())
    return [given] if given else []


class ColumnsSettings(SourceSettings):
    """Answers that are already in the data. With several schemas, give each key as a mapping by schema."""

    kind: Literal["columns"]
    label_column: str | dict[str, str] | None = None
    """The column of answers. An empty cell is an abstention."""
    confidence_column: str | dict[str, str] | None = None
    """A column of any score where higher is surer."""
    probability_of: str | dict[str, str] | None = None
    """One of two labels, when `confidence_column` holds that label's probability whatever the answer."""
    probability_prefix: str | dict[str, str] | None = None
    """With `p_`, the column `p_<label>` holds each label's probability. These stand in for either column above."""

    @model_validator(mode="before")
    @classmethod
    def _schemas_of_the_mapping(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("schemas") is None:
            columns = given.get("label_column") or given.get("probability_prefix")
            if isinstance(columns, dict):
                return {**given, "schemas": list(columns)}
        return given

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.label_column or self.probability_prefix):
            raise ValueError("label_column is missing. Name the column that holds the answers")
        if self.probability_of and (self.probability_prefix or not self.confidence_column):
            raise ValueError("probability_of says what confidence_column holds. Give that, and no probability_prefix")
        return self

    def answer_columns(self) -> list[str]:
        return [*for_any_schema(self.label_column), *for_any_schema(self.confidence_column)]


class StaticOptions(Section):
    """The options of a `static` source."""

    default_confidence: float = Field(0.5, allow_inf_nan=False)
    """The confidence of an answer that comes with none."""


class StaticSettings(SourceSettings):
    """Answers made elsewhere, in a file of their own or in a JSON field of each item."""

    kind: Literal["static"]
    predictions_file: str | None = None
    """A table of `id`, `label` and optionally `schema` and `confidence`, or the output of an OpenAI Batch whose
    `custom_id` is the item's id. A pattern such as `out/*.jsonl` reads several."""
    id_column: str = "id"
    """The file's column of ids. This and the next two may be dotted paths."""
    label_column: str = "label"
    """The file's column of answers."""
    confidence_column: str | None = None
    """The file's column of confidences. The default is `confidence`, if there is one."""
    field: str | None = None
    """A field that holds a label, `{label, confidence}`, or a mapping from schema to either."""
    options: StaticOptions = StaticOptions()
    """Holds `default_confidence`."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.predictions_file) == bool(self.field):
            raise ValueError("a static source reads either predictions_file or field. Give one of them")
        return self

    def answer_columns(self) -> list[str]:
        return [self.field] if self.field else []

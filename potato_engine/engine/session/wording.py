"""What people are asked, and which earlier wordings the user has declared to ask the same."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from potato_engine.config.model import Config
from potato_engine.config.schemas import Schema
from potato_engine.ledger.records import Planned, Record, SameMeaning, Worded, digest


def worded(schema: Schema, instructions: str) -> Worded:
    wording = digest(schema.choices, schema.bounds, schema.description, schema.hints, instructions)
    return Worded(schema.name, wording, schema.model_dump(mode="json", exclude_defaults=True), instructions)


def _parts(wording: Worded) -> list[str]:
    schema = Schema.model_validate(wording.settings)
    labels = (f"{name}: {hint}" if hint else name for name, hint in zip(schema.choices, schema.hints, strict=True))
    bounds = ["{:g} to {:g}".format(*schema.bounds)] if schema.bounds else []
    return [*filter(None, [schema.description, *wording.instructions.splitlines()]), *labels, *bounds]


@dataclass(frozen=True)
class Wordings:
    """A label belongs to the wording that its giver saw. It counts only while that means what today's does."""

    today: Mapping[str, Worded]
    """By schema, as the config has it."""
    earlier: Mapping[tuple[str, str], Worded] = field(default_factory=dict)
    """By schema and digest, those on record."""
    edits: tuple[SameMeaning, ...] = ()
    contracts: frozenset[tuple[str, str]] = frozenset()
    """The question and the contract's digest of each test on record."""

    @classmethod
    def of(cls, config: Config, records: Iterable[Record] = ()) -> "Wordings":
        found = [each for each in records if isinstance(each, Worded | SameMeaning | Planned)]
        return cls(
            {schema.name: worded(schema, config.annotation_instructions) for schema in config.schemas},
            {(each.schema, each.wording): each for each in found if isinstance(each, Worded)},
            tuple(each for each in found if isinstance(each, SameMeaning)),
            frozenset((e.question["name"], e.versions["contract"]) for e in found if isinstance(e, Planned)),
        )

    @property
    def digests(self) -> dict[str, str]:
        return {name: each.wording for name, each in self.today.items()}

    def meaning(self, schema: str, wording: str) -> str:
        """The digest that stands for all the wordings that ask the same as this one."""
        for edit in self.edits:
            wording = edit.means if (edit.schema, edit.wording) == (schema, wording) else wording
        return wording

    def counts(self, schema: str, wording: str) -> bool:
        today = self.today.get(schema)
        return today is not None and self.meaning(schema, wording) == self.meaning(schema, today.wording)

    def changes(self, edit: SameMeaning) -> tuple[str, str]:
        """The parts of the wording that differ, before and after."""
        pair = [
            each
            for key, each in self.earlier.items()
            if key in ((edit.schema, edit.wording), (edit.schema, edit.means))
        ]
        before, after = map(_parts, pair)
        gone, new = [part for part in before if part not in after], [part for part in after if part not in before]
        return " / ".join(gone), " / ".join(new)

    def tested(self, schema: Schema) -> tuple[Schema, str]:
        """The schema and instructions that models and tests go by. A cosmetic edit must not ask a model again."""
        today = self.today[schema.name]
        first = self.earlier.get((schema.name, self.meaning(schema.name, today.wording)), today)
        then = schema if first.wording == today.wording else Schema.model_validate(first.settings)
        if (then.choices, then.bounds, then.annotation_type) != (schema.choices, schema.bounds, schema.annotation_type):
            return schema, today.instructions
        return then, first.instructions

    def for_tests(self, config: Config) -> Config:
        schemes = [self.tested(each)[0] if each.name in self.today else each for each in config.annotation_schemes]
        if all(new is old for new, old in zip(schemes, config.annotation_schemes, strict=True)):
            return config
        copy = config.model_copy(update={"annotation_schemes": tuple(schemes)})
        for cached in ("schemas", "questions"):
            vars(copy).pop(cached, None)
        return copy

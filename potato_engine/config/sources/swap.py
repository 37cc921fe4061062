"""`swap_order`: which two columns of a pair change places, and which labels then change with them."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import BeforeValidator, Field

from potato_engine.answers.question import Question
from potato_engine.config.base import Section
from potato_engine.config.contracts.rates import Names, choices
from potato_engine.spelling import matching
from potato_engine.text import fold, listed, quoted

_SIDES = {"a": "b", "1": "2", "one": "two", "first": "second", "left": "right"}


class SwapOrder(Section):
    """What changes places when a pair is judged in the other order."""

    columns: Names = Field((), max_length=2)
    """The two columns. The default is those whose names differ as `reply_a` and `reply_b` do, or the last two."""
    labels: Names = Field((), max_length=100)
    """The labels that name a side, from the first column's to the second's, as in `[a_wins, b_wins]`. The default is
    those whose names differ as the columns' do, or every step of a rating."""

    def exchanged(self, read: Sequence[str]) -> tuple[str, str]:
        """The two of a source's columns that change places. Raises ValueError, with the remedy, if there is no pair."""
        found = [name for each in self.columns for name in matching(each, read)[:1]]
        if not self.columns:
            found = next(([read[one], read[other]] for one, other in _mirrored(read, _SIDES)), list(read[-2:]))
        if len(set(found)) != 2:
            raise ValueError(
                f"swap_order needs two of the columns that the source reads ({listed(read)}). "
                "Name both under fields, and then write swap_order: {columns: [reply_a, reply_b]}."
            )
        return found[0], found[1]

    def sides(self, question: Question, columns: tuple[str, str]) -> list[tuple[int, int]]:
        """Pairs of codes: a label that favours the first column, and its mirror image. Raises ValueError if unknown."""
        if question.option or not question.labels:
            raise ValueError(f"swap_order needs one label an item, unlike {quoted(question.schema)}. Set schemas.")
        if self.labels or question.type.ordered:
            names = self.labels or question.labels
            codes = [int(code) for code in map(question.type.encode, names) if code is not None]
            if not 2 <= len(set(codes)) == len(names):
                raise ValueError(f"swap_order's labels must be two or more of {choices(question)}, each once.")
            return list(zip(codes[: len(codes) // 2], reversed(codes), strict=False))
        first, second = (" ".join(_words(name)) for name in columns)
        if found := _mirrored(question.labels, {first: second}) or _mirrored(question.labels, _SIDES):
            return found
        raise ValueError(
            f"swap_order cannot tell which of {choices(question)} name a side. List them, the first column's first: "
            "swap_order: {labels: [a_wins, b_wins]}."
        )


def _switched(given: object) -> object:
    return ({} if given else None) if isinstance(given, bool) else given


Swap = Annotated[SwapOrder | None, BeforeValidator(_switched, json_schema_input_type=SwapOrder | bool | None)]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def _mirrored(names: Sequence[str], sides: dict[str, str]) -> list[tuple[int, int]]:
    """The places of the names that become another one when the first side's word is exchanged for the second's."""
    spelled, found = [" ".join(_words(name)) for name in names], {}
    for first, second in sides.items():
        other = {first: second, second: first}
        either = re.compile(rf"\b(?:{re.escape(first)}|{re.escape(second)})\b")
        for at, name in enumerate(spelled):
            image = either.sub(lambda word: other[word[0]], name)  # noqa: B023
            if image != name and image in spelled and either.findall(name)[0] == first:
                found[at] = spelled.index(image)
    return list(found.items())

"""The answers in the output of an OpenAI Batch that the user ran with prompts of their own."""

import msgspec
import polars as pl

from potato_engine.config.schemas import Schema
from potato_engine.config.sources.kinds import Confidence
from potato_engine.sources.llm.read.reading import Reader
from potato_engine.sources.llm.read.replies import decode
from potato_engine.sources.llm.read.vocabulary import Vocabulary


class _Response(msgspec.Struct, gc=False):
    status_code: int | None = 200
    body: msgspec.Raw = msgspec.Raw()


_RESPONSE = msgspec.json.Decoder(_Response)


def read_replies(responses: pl.Series, schema: Schema, name: str) -> list[pl.Series]:
    """Columns of answers, called `name`, and of confidences. A reply that gives no label stays as it is.

    Each is read as an `llm` source would read it: by its logprobs, or else by the confidence that it states.
    """
    question = schema.questions[0]
    vocabulary = Vocabulary(question, codes=False)
    measured, stated = (Reader(vocabulary, method, Confidence()) for method in ("logprob", "verbalized"))

    def read(cell: str | None) -> tuple[str | None, float | None]:
        try:
            response = _RESPONSE.decode(cell or "")
        except ValueError:
            return None, None
        reply = decode(bytes(response.body)) if response.status_code == 200 else None
        if reply is None:
            return None, None
        choice = reply.choices[0]
        if schema.multiple:
            return (choice.text if choice.finish_reason != "length" else None) or None, None
        answer = (measured if choice.tokens else stated).read([reply])
        if answer.label is None:
            return (choice.text or None) if answer.failure == "not a label" else None, None
        return question.type.decode(answer.label), answer.confidence

    labels, confidences = zip(*map(read, responses), strict=True)
    return [pl.Series(name, labels, pl.String), pl.Series("confidence", confidences, pl.Float64).cast(pl.String)]

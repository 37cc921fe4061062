"""Texts to vectors: at an OpenAI-compatible endpoint, or with an ONNX model on this machine."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import numpy as np

from potato_engine.arrays import Vectors
from potato_engine.config.model import Config
from potato_engine.config.sources.embeddings import Embeddings
from potato_engine.config.sources.kinds import LlmSettings
from potato_engine.errors import EndpointError, LabelError
from potato_engine.ledger.answers import AnswerStore
from potato_engine.text import quoted

Embed = Callable[[list[str]], Vectors]

_FILES = ("onnx/model.onnx", "tokenizer.json")
_TOKENS = 256


def embedder(config: Config, settings: Embeddings, spending: AnswerStore) -> AbstractContextManager[Embed]:
    if settings.local:
        return nullcontext(_local(settings.local, config.folder))
    return _remote(config, settings, spending)


@contextmanager
def _remote(config: Config, settings: Embeddings, spending: AnswerStore) -> Iterator[Embed]:
    from potato_engine.sources.llm.http.sdk import connected
    from potato_engine.sources.llm.http.servers import resolve, sends_key

    keys = settings.model_dump(include={"model", "endpoint_type", "base_url", "api_key"})
    server = LlmSettings.model_validate({"id": "embeddings", "kind": "llm", **keys})
    cap, price = config.labeling_engine.budgets.model_usd, (settings.price or 0) / 1e6

    def embed(texts: list[str]) -> Vectors:
        # A token is at least a byte. The most that a request can cost is on record before it goes out.
        most = price * sum(len(text.encode()) + 2 for text in texts)
        if cap is not None and most and spending.spent_usd() + most > cap:
            raise LabelError(f"More embeddings could cost more than budgets.model_usd, ${cap:g}. Raise it to go on.")
        spending.add("", [], most)
        reply = client.embeddings.create(model=server.model, input=texts, encoding_format="float")
        try:
            rows = sorted(reply.data, key=lambda each: each.index or 0)
            vectors = np.array([each.embedding for each in rows], dtype=np.float32)
            if vectors.ndim != 2 or len(vectors) != len(texts) or not (vectors.size and np.isfinite(vectors).all()):
                raise ValueError
        except (AttributeError, TypeError, ValueError):
            raise EndpointError(
                "embeddings: the reply does not hold one vector for each text. Check model and base_url."
            ) from None
        tokens = getattr(reply.usage, "prompt_tokens", None)
        spending.add("", [], price * tokens - most if isinstance(tokens, int) and tokens > 0 else 0.0)
        return vectors

    with connected(server, retries=config.labeling_engine.runtime.retries) as client:
        if cap is not None and settings.price is None and (sends_key(server) or not resolve(server)[0].private):
            raise LabelError("budgets.model_usd needs embeddings.price with a hosted API or a key. Add it: 0 if free.")
        yield embed


def _local(name: str, folder: Path) -> Embed:
    """The mean of the tokens' vectors, as sentence-transformers takes it."""
    try:
        import onnxruntime
        import tokenizers
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise LabelError("embeddings.local needs an extra: pip install 'potato_engine[embeddings]'.") from None
    try:
        model, words = (
            str(folder / name / each) if (folder / name).is_dir() else hf_hub_download(name, each) for each in _FILES
        )
        session, tokenizer = onnxruntime.InferenceSession(model), tokenizers.Tokenizer.from_file(words)
    except Exception as error:  # The three packages share no narrower class.
        raise LabelError(
            f"embeddings.local: cannot load {quoted(name)} ({type(error).__name__}). Name a model or a folder that "
            f"has {' and '.join(_FILES)}, and check the connection."
        ) from None
    tokenizer.truncation, tokenizer.padding = tokenizers.Truncation(_TOKENS), tokenizers.Padding()
    encoder = tokenizer.compile()

    def embed(texts: list[str]) -> Vectors:
        encoded = encoder.encode_batch(texts)
        ids, mask = np.array([each.ids for each in encoded]), np.array([each.attention_mask for each in encoded])
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        tokens = session.run(None, {each.name: given[each.name] for each in session.get_inputs()})[0]
        return np.asarray(np.einsum("itd,it->id", tokens, mask), dtype=np.float32)

    return embed

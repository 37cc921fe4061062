"""The keys of `labeling_engine.embeddings`."""

from typing import Self

from pydantic import Field, model_validator

from potato_engine.config.base import Section
from potato_engine.config.sources.kinds import EndpointType


class Embeddings(Section):
    """A vector for each item, for the learner of `scope: dataset`. Give one of `model`, `local` and `column`."""

    model: str | None = Field(None, min_length=1)
    """An embedding model's name at an OpenAI-compatible endpoint."""
    endpoint_type: EndpointType = "openai"
    """For `model`: the kind of server, as for a source."""
    base_url: str | None = Field(None, repr=False)
    """For `model`: the server's address."""
    api_key: str | None = Field(None, repr=False)
    """For `model`. Write `${NAME}` to read it from the environment."""
    price: float | None = Field(None, ge=0, allow_inf_nan=False)
    """For `model`: US dollars per million tokens. `budgets.model_usd` needs it for a hosted API, or with a key."""
    local: str | None = Field(None, min_length=1)
    """A Hugging Face model, or a folder, with `onnx/model.onnx` and `tokenizer.json`, such as
    `Xenova/all-MiniLM-L6-v2`. It needs the `embeddings` extra."""
    column: str | None = Field(None, min_length=1)
    """A column that holds a list of numbers for each item."""
    characters: int = Field(1500, ge=1)
    """For `model` and `local`: how much of each item's text is read."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if [self.model, self.local, self.column].count(None) != 2:
            raise ValueError("give exactly one of model (at an endpoint), local and column")
        if not self.model and (self.base_url or self.api_key or self.price):
            raise ValueError("base_url, api_key and price go with model. Remove them, or name a model")
        return self

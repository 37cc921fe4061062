"""A provider's Batch API. Whenever the process dies, the next one finds what was sent, and the cap still holds."""

import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile

import openai
from openai.types import Batch

from potato_engine.ledger.answers import Sent
from potato_engine.ledger.folder import StateFolder
from potato_engine.sources.base import Progress
from potato_engine.sources.llm.batch.files import RequestLine, route, split, write
from potato_engine.sources.llm.http.servers import excerpt, secrets
from potato_engine.sources.llm.source import LlmSource

FIRST_WAIT, LONGEST_WAIT = 0.5, 60.0
_ENDED = ("completed", "failed", "expired", "cancelled")
_TRANSFER_SECONDS = 600
_SEARCHED = 1000
"""The latest batches among which one is looked for."""


def _field(reply: object, name: str) -> str:
    """A text field of a reply. The openai package checks none, so any web page would pass for a file or a batch."""
    if not isinstance(value := getattr(reply, name, None), str):
        raise openai.OpenAIError(f"it has no {name}")
    return value


class Provider:
    def __init__(self, source: LlmSource, client: openai.OpenAI) -> None:
        self._source, self._client = source, client
        self._record = source.store.record_batch

    def send(self, lines: Iterator[RequestLine]) -> None:
        for some in split(lines):
            with TemporaryFile(dir=StateFolder.of(self._source.config.path).local) as file:
                sent = write(some, file, self._source.name)
                file.seek(0)
                uploaded = self._client.files.create(
                    file=("requests.jsonl", file), purpose="batch", timeout=_TRANSFER_SECONDS
                )
            sent.file = _field(uploaded, "id")
            self._record(sent)
            self._start(sent)

    def _start(self, sent: Sent) -> None:
        if self._source.settings.endpoint_type == "azure":
            self._client.files.wait_for_processing(str(sent.file))
        try:
            # Sent again after a reply that was lost, it would start a second batch.
            started = self._client.with_options(max_retries=0).batches.create(
                input_file_id=str(sent.file),
                endpoint=route(self._source.settings),  # type: ignore[arg-type]  # Azure's has no /v1
                completion_window="24h",
            )
        except openai.APIStatusError as error:
            if error.status_code < 500 and error.status_code != 408:
                self._record(sent.closed())
            raise
        sent.batch = _field(started, "id")
        self._record(sent)

    def resume(self, *, cancel: bool) -> None:
        for sent in self._source.batches_out:
            if sent.batch is None:
                latest = islice(self._client.batches.list(limit=100), _SEARCHED)
                sent.batch = next((each.id for each in latest if each.input_file_id == sent.file), None)
                self._record(sent)
            if sent.batch is None and cancel:
                self._record(sent.closed())
            elif sent.batch is None:
                self._start(sent)
            elif cancel:
                self._cancel(sent, sent.batch)

    def _cancel(self, sent: Sent, batch: str) -> None:
        try:
            if self._client.batches.retrieve(batch).status not in (*_ENDED, "cancelling", "finalizing"):
                self._client.batches.cancel(batch)
        except openai.NotFoundError:
            self._record(sent.given_up())

    def ended(self, progress: Progress, *, wait: bool) -> list[Batch] | None:
        """The batches that are out, once all have ended. None if some are running and `wait` is false."""
        pause, out = FIRST_WAIT, self._source.batches_out
        while True:
            batches = [self._client.batches.retrieve(str(sent.batch)) for sent in out]
            states = {_field(each, "status") for each in batches}
            done = sum(
                each.request_counts.completed + each.request_counts.failed for each in batches if each.request_counts
            )
            progress(f"{self._source.name}: batch", done, sum(sent.requests for sent in out))
            if states.issubset(_ENDED):
                return batches
            if not wait:
                return None
            time.sleep(pause)
            pause = min(LONGEST_WAIT, 1.3 * pause)

    def download(self, batches: list[Batch], folder: Path) -> list[Path]:
        """The output files, then the error files."""
        names = [each.output_file_id for each in batches] + [each.error_file_id for each in batches]
        paths: list[Path] = []
        for name in filter(None, names):
            paths.append(folder / f"results-{len(paths) + 1}.jsonl")
            with self._client.files.with_streaming_response.content(name, timeout=_TRANSFER_SECONDS) as response:
                response.stream_to_file(paths[-1])
        return paths

    def problem(self, batches: list[Batch]) -> str:
        """Why the first batch that did not complete ended."""
        for each in batches:
            if each.status != "completed":
                errors = (each.errors.data if each.errors else None) or []
                said = f": {errors[0].message}" if errors else ""
                return excerpt(f"the batch {each.id} ended as {each.status}{said}", secrets(self._source.settings))
        return ""

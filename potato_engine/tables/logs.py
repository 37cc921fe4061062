"""What the logs of other tools hold."""

from collections.abc import Collection, Mapping
from typing import Any

from potato_engine.tables.json_text import at

_TRANSCRIPT = ("events", "events_data", "timelines", "attachments", "store", "error_retries")
"""The bulk of an Inspect sample, which replays its run."""
_ATTACHED = "attachment://"


def is_batch_output(columns: Collection[str]) -> bool:
    """Whether these are the columns of the output of OpenAI's Batch API, or of `vllm run-batch`."""
    return "custom_id" in columns and "response" in columns


def is_inspect(head: Mapping[str, Any]) -> bool:
    spec = head.get("eval")
    return isinstance(spec, dict) and {"task", "task_id", "model"} <= spec.keys()


def inspect_sample(sample: Any, head: Mapping[str, Any]) -> Any:
    """A sample without its transcript, with the log's task and model, and with the fields that older logs lack."""
    if not isinstance(sample, dict):
        return sample
    spec, attachments = head["eval"], sample.get("attachments")
    kept = {name: value for name, value in sample.items() if name not in _TRANSCRIPT}
    if attachments and isinstance(attachments, dict):
        kept |= {name: _attached(kept[name], attachments) for name in ("input", "messages") if name in kept}
    if isinstance(output := kept.get("output"), dict) and "completion" not in output:
        output["completion"] = at(output, ("choices", "0", "message", "content"))
    kept["uuid"] = kept.get("uuid") or f"{spec['task_id']}-{kept.get('id')}-{kept.get('epoch')}"
    return kept | {"task": spec["task"], "model": spec["model"]}


def _attached(value: Any, attachments: Mapping[str, Any]) -> Any:
    """A value with its attachments filled in. Inspect stores each image once, and refers to it."""
    if isinstance(value, str):
        return attachments.get(value.removeprefix(_ATTACHED), value) if value.startswith(_ATTACHED) else value
    if isinstance(value, dict):
        return {key: _attached(each, attachments) for key, each in value.items()}
    return [_attached(each, attachments) for each in value] if isinstance(value, list) else value

"""Read a config file."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from potato_engine.config.loading import checks, potato
from potato_engine.config.loading.document import Document, mappings_in
from potato_engine.config.loading.problems import Problem, explain, locate, refusal
from potato_engine.config.model import Config
from potato_engine.errors import LabelError

_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_AS_WRITTEN = {
    "annotation_schemes",
    "data_files",
    "item_properties",
    "label",
    "difference",
    "examples",
    "probability_of",
}
"""Sections, and keys of a contract or source, in which `1.10`, `true` and `null` are names."""


def load_config(path: Path, given: Mapping[str, object] | None = None, *, has_data: bool = False) -> Config:
    """Read and check a config. A `LabelError` lists every problem, each with its place.

    `given` stands in for the file's content, so `path` need not exist. With `has_data` the items come from a data
    frame, and `data_files` is empty.
    """
    document = Document.read(path) if given is None else Document.of(given, path)
    if not isinstance(document.data, dict):
        raise LabelError(f"{path.name}:1: this is not a config. `label init DATA` writes one for a data file.")
    environment: dict[str, str] = {}
    problems = list(_resolve_scalars(document, environment))
    document.data = _without_empty_keys(document.data)
    # A default id names the kind as it is written, before Potato's kinds are translated.
    kinds = [each.get("kind") for _, each in mappings_in(document.data.get("labeling_engine"), "contracts")]
    problems += [*potato.translate(document), *checks.check_ignored_keys(document.data)]
    if has_data:
        if document.data.get("data_files"):
            problems.append(Problem(("data_files",), "the items are given twice. Remove data_files, or the frame."))
        document.data["data_files"] = [path.name]
    path = path.absolute()
    context = {"path": path, "folder": potato.task_folder(document.data, path), "environment": environment}
    try:
        config = _validate(document, context)
    except ValidationError as error:
        # Pydantic also reports a list whose entries are all wrong as empty, which would mislead.
        errors = [each for each in error.errors() if each["type"] != "too_short" or not each["input"]]
        raise refusal(document, problems + [explain(document, each) for each in errors]) from None
    config = _with_contract_defaults(config, kinds)
    problems += [*potato.check_switches(config.labeling_engine), *checks.check(config)]
    if problems:
        raise refusal(document, problems)
    return config.model_copy(update={"data_files": ()}) if has_data else config


def _resolve_scalars(document: Document, environment: dict[str, str]) -> Iterator[Problem]:
    """Keep labels and names as they are spelled, and fill in `${VAR}`."""
    for key, written in document.written.items():
        if _AS_WRITTEN.intersection(key[:1] + key[3:4]) and (
            isinstance(key[-1], int) or key[-1] == "name" or written not in ("", "null", "~")
        ):
            document.set(key, written)
        names = _VARIABLE.findall(written) if key[0] in ("labeling_engine", "data_files") else []
        if not names:
            continue
        document.set(key, _VARIABLE.sub(lambda found: os.environ.get(found[1], found[0]), written))
        if "api_key" not in key:
            environment.update({name: os.environ.get(name, "") for name in names})
        # A certificate can be read where there is no endpoint, so these two are missed only when a call is made.
        unset = [name for name in names if name not in os.environ]
        if unset and "api_key" not in key and "base_url" not in key:
            yield Problem(key, f"the environment variable {unset[0]} is not set. Set it, or write the value here.")


def _without_empty_keys(value: Any, depth: int = 0) -> Any:
    """Drop the keys that have no value, such as a section whose lines are all commented out."""
    if isinstance(value, list):
        return [_without_empty_keys(each, depth + 1) for each in value]
    if isinstance(value, dict) and depth < 4:
        return {name: _without_empty_keys(each, depth + 1) for name, each in value.items() if each is not None}
    return value


def _validate(document: Document, context: dict[str, Any]) -> Config:
    try:
        return Config.model_validate(document.data, context=context)
    except ValidationError as error:
        # Where text is wanted, `1.0` or `true` is that text.
        for each in error.errors():
            if each["type"] == "string_type" and (key := locate(document, each)) in document.written:
                document.set(key, document.written[key])
    return Config.model_validate(document.data, context=context)


def _with_contract_defaults(config: Config, kinds: list[Any]) -> Config:
    only = config.schemas[0].name if len(config.schemas) == 1 else ""
    contracts = []
    for contract, kind in zip(config.labeling_engine.contracts, kinds, strict=True):
        schema = contract.schema_name or only
        contracts.append(contract.model_copy(update={"schema_name": schema, "id": contract.id or f"{kind}:{schema}"}))
    engine = config.labeling_engine.model_copy(update={"contracts": tuple(contracts)})
    return config.model_copy(update={"labeling_engine": engine})

"""What `label check` and `label batch` print."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

from potato_engine.report.text import aligned
from potato_engine.text import argument, counted, printable

if TYPE_CHECKING:
    from potato_engine.engine.commands.batches import Intake, Submitted
    from potato_engine.engine.commands.sources import Tried

_CELL, _TURN = 60, 2000


def _cut(text: str | None, most: int) -> str:
    return text or "" if len(text or "") <= most else f"{str(text)[: most - 1]}…"


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def render_trials(trials: Sequence["Tried"], config: Path) -> str:
    lines = [line for trial in trials for line in (*_trial(trial), "")]
    if all(trial.usable for trial in trials):
        lines.append(f"Next: label run {argument(config)}")
    return printable("\n".join(lines).rstrip())


def _trial(trial: "Tried") -> Iterator[str]:
    items = trial.items
    yield f"{trial.source} on {trial.question}" + (f", served by {trial.model}" if trial.model else "")
    for role, text in trial.prompt:
        yield f"\n  [{role}]\n{indent(_cut(text, _TURN), '  ')}"
    rows = [["id", "answer", "confidence", "text", "remark"]]
    for item in items.iter_rows(named=True):
        remark = item.get("failure") or item.get("note") or ""
        remark += f": {_cut(item['reply'], _CELL)}" if item.get("failure") and item["reply"] else ""
        confidence = "" if item["confidence"] is None else f"{item['confidence']:.4g}"
        rows.append([_cut(item["id"], 20), item["answer"] or "", confidence, _cut(item["text"], _CELL), remark])
    used = [any(row[column] for row in rows[1:]) for column in range(len(rows[0]))]
    yield ""
    yield from aligned([[cell for cell, keep in zip(row, used, strict=True) if keep] for row in rows], "  ")
    yield ""
    yield from (f"  {line}" for line in _findings(trial))


def _findings(trial: "Tried") -> Iterator[str]:
    confidence, rest = trial.items["confidence"].drop_nulls().sort(), f"The other {counted(trial.left, 'item')}"
    yield f"{len(confidence)} of {len(trial.items)} items have an answer with a confidence."
    if len(confidence) > 1:
        low, middle, high = confidence[0], confidence[len(confidence) // 2], confidence[-1]
        if low == high:
            yield f"It is {low:.4g} for all of them. If that holds for the pool, good answers cannot be picked out."
        else:
            yield f"It runs from {low:.4g} to {high:.4g}, with median {middle:.4g}."
    if trial.failures:
        yield "Failures on record: " + ", ".join(f"{count:,} {reason}" for reason, count in trial.failures.items())
    if not trial.left or trial.problem:
        return
    if trial.usd is not None:
        yield f"{rest} will cost about ${trial.usd:,.{2 if trial.usd >= 0.1 else 4}f}."
    elif len(tokens := trial.items["prompt_tokens"].drop_nulls()):
        total = trial.left * int(tokens.sum()) // len(tokens)
        yield f"{rest} will take about {total:,} prompt tokens. Give the source a price to see the cost."
    if trial.seconds is not None:
        yield f"{rest} will take about {_duration(trial.seconds)} at this pace; less if the server takes more at once."


def render_batch_out(written: dict[Path, int], left_out: int, config: Path) -> str:
    name = argument(config)
    if not written:
        return printable(f"Every item has been asked, so no file was written.\nNext: label run {name}")
    lines = [f"Wrote {counted(count, 'request')} to {path}." for path, count in written.items()]
    if left_out:
        lines.append(f"Left out, to stay within budgets.model_usd: {counted(left_out, 'request')}.")
    lines.append("The source asks nothing else until the batch is in. Commit the record, so that other checkouts know.")
    return printable("\n".join([*lines, f"Next: run the batch, then label batch in {name} RESULTS.jsonl"]))


def _taken_in(intake: "Intake", missing: int, again: str, config: Path) -> str:
    lines = [f"Recorded {counted(intake.answered, 'answer')} and {counted(intake.failed, 'failure')}."]
    if intake.known:
        lines.append(f"{counted(intake.known, 'result', 'was', 'were')} on record already.")
    if intake.unfinished:
        unfinished = counted(intake.unfinished, "request")
        lines.append(f"{unfinished} did not run and can be sent again. The first: {intake.problem}")
    if intake.still_out:
        waiting, name = counted(intake.still_out, "request", "is", "are"), argument(config)
        lines.append(f"{waiting} still out. If no more results will come, run `label batch release {name}`.")
        return printable("\n".join([*lines, f"Next: label batch in {name} FILE..., with every output and error file"]))
    if missing:
        are, them = ("is", "it") if missing == 1 else ("are", "them")
        lines.append(f"{missing:,} {are} still missing: {again} {them}, `label run` asks {them}.")
    return printable("\n".join([*lines, f"Next: label run {argument(config)}"]))


def render_released(requests: int, usd: float, config: Path) -> str:
    done = f"Released {counted(requests, 'request')} and ${usd:,.4f}." if requests else "No batch is out."
    return printable(f"{done}\nNext: label run {argument(config)}")


def render_batch_in(intake: "Intake", missing: int, config: Path) -> str:
    return _taken_in(intake, missing, f"`label batch out {argument(config)} FILE` writes", config)


def render_submitted(result: "Submitted", config: Path, source: str | None) -> str:
    again = f"label batch submit {argument(config)}" + (f" --source {argument(source)}" if source else "")
    if result.running:
        return printable(f"The provider is working on {counted(result.running, 'request')}.\nNext: {again}")
    return _taken_in(result.intake, result.missing, f"`{again}` sends", config)

"""Run the workers that ask a model on a Ray cluster.

Items go out in blocks through Ray Data, a few blocks for each worker at a time. Only this process writes to the
ledger. Each block carries the most that it may spend, which is on record before it leaves.
"""

import atexit
import logging
import os
import pickle
import shutil
import site
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from potato_engine.errors import EndpointError, LabelError
from potato_engine.ledger.records import Call
from potato_engine.sources.llm.journal import CapError, Journal
from potato_engine.sources.llm.unfit import FIRST_ITEMS
from potato_engine.sources.llm.workers import Assignment, Workers, run_to_end
from potato_engine.sources.recorded import Item

_LARGEST_BLOCK = 2000
_BLOCKS_PER_WORKER = 4
_LOSSES_IN_A_ROW = 3


@dataclass
class _Block:
    items: list[Item]
    allowance: float = 0.0


@dataclass
class _Outcome:
    calls: list[Call] = field(default_factory=list)
    usd: float = 0.0
    error: Exception | None = None

    def write(self, calls: list[Call], usd: float) -> None:
        self.calls += calls
        self.usd += usd


def run_on_ray(
    assignment: Assignment,
    items: Iterator[Item],
    total: int,
    write: Callable[[list[Call], float], None],
    allowance: Callable[[], float],
) -> None:
    """Ask about the items on Ray, and return when all are on record. `allowance` gives what is left of the cap."""
    ray = _connect()
    workers = max(1, min(int(ray.cluster_resources().get("CPU", 1)), assignment.concurrency or total))
    assignment = replace(assignment, concurrency=assignment.concurrency and assignment.concurrency // workers)
    size = min(_LARGEST_BLOCK, -(-total // (workers * _BLOCKS_PER_WORKER)))
    # A small block goes first and alone, so that an unfit endpoint costs next to nothing.
    waiting = deque([_Block(list(islice(items, FIRST_ITEMS)))])
    losses, margin, meter = 0, 1.5, assignment.requests.meter
    while waiting:
        left = allowance()
        blocks = _funded(waiting, assignment, left, margin)
        write([], sum(block.allowance for block in blocks))
        unfinished = dict(enumerate(blocks))
        error, answered = None, 0
        for index, outcome in _run(ray, assignment, blocks, workers):
            block = unfinished.pop(index)
            models = [call.model for call in outcome.calls if call.model]
            assignment.served_model = assignment.served_model or next(iter(models), None)
            try:
                assignment.requests.check_model(assignment.served_model, next(iter(models), None))
            except EndpointError as mixed:
                outcome.calls, outcome.error = [], mixed
            write(outcome.calls, outcome.usd - block.allowance)
            answered += len(outcome.calls)
            meter.dearest = max([meter.dearest, *(call.usd or 0 for call in outcome.calls)])
            if sound := {call.key for call in outcome.calls if call.failure is None}:
                assignment.has_worked = True
                assignment.control = assignment.control or next(item for item in block.items if item.key in sound)
            done = {call.key for call in outcome.calls}
            if rest := [item for item in block.items if item.key not in done]:
                waiting.append(_Block(rest))
            if not isinstance(outcome.error, CapError):
                error = error or outcome.error
        if error:
            raise error
        # What a lost worker spent is unknown, so its block's allowance stays on record as spent.
        waiting.extend(unfinished.values())
        losses = losses + 1 if unfinished and not answered else 0
        if losses == _LOSSES_IN_A_ROW:
            raise EndpointError("Ray's workers keep failing. Check that each has this version of potato_engine.")
        if not answered and not unfinished:
            if blocks[0].allowance >= left:
                raise CapError
            margin *= 2
        while len(waiting) < workers * _BLOCKS_PER_WORKER and (more := list(islice(items, size))):
            waiting.append(_Block(more))


def _funded(waiting: deque[_Block], assignment: Assignment, left: float, margin: float) -> list[_Block]:
    """Take the blocks that the cap has room for. The last may get less than it needs; its worker stops there."""
    requests = assignment.requests
    blocks: list[_Block] = []
    is_free = not (requests.meter.price or requests.meter.dearest)
    while waiting and (is_free or left > 0 or not blocks):
        blocks.append(block := waiting.popleft())
        longest = max(sum(map(len, item.values)) for item in block.items)
        body = requests.body(requests.prompt.harmless())[0] + bytes(longest)
        most = requests.meter.most(body, requests.parameters.limit) * requests.samples
        block.allowance = min(max(left, 0.0), margin * most * len(block.items))
        left -= block.allowance
    return blocks


def _run(ray: Any, assignment: Assignment, blocks: list[_Block], workers: int) -> Iterator[tuple[int, _Outcome]]:
    """The outcome of each block whose worker lives."""
    rows = [{"index": index, "block": pickle.dumps(block)} for index, block in enumerate(blocks)]
    dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
    dataset.context.max_errored_blocks = -1
    dataset.context.enable_progress_bars = False
    pool = ray.data.TaskPoolStrategy(size=min(workers, len(rows)))
    # Ray's own retry would spend a block's allowance a second time. The switch is due to go in Ray 2.64.
    with warnings.catch_warnings(action="ignore"):
        dataset = dataset.map(_work, fn_args=[pickle.dumps(assignment)], compute=pool, max_retries=0)
    for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        for row in batch.to_pylist():
            yield row["index"], pickle.loads(row["outcome"])


@lru_cache(maxsize=1)
def _workers(assignment: bytes) -> Workers:
    """A process's workers, which are kept from block to block with the level of concurrency that it has found."""
    return Workers(pickle.loads(assignment))


def _work(row: dict[str, Any], assignment: bytes) -> dict[str, Any]:
    block, outcome = pickle.loads(row["block"]), _Outcome()
    try:
        run_to_end(_workers(assignment).run(iter(block.items), Journal(outcome.write, block.allowance)))
    except (CapError, LabelError) as error:
        outcome.error = error
    return {"index": row["index"], "outcome": pickle.dumps(outcome)}


def _connect() -> Any:
    try:
        import ray.data
    except ImportError:
        raise LabelError("runtime.executor is ray, but Ray is not installed. Install potato_engine[ray].") from None
    if not ray.is_initialized():
        try:
            ray.init(address=os.environ.get("RAY_ADDRESS") or "auto", logging_level=logging.ERROR)
        except ConnectionError:
            if os.environ.get("RAY_ADDRESS"):
                raise EndpointError("No Ray cluster answers at RAY_ADDRESS. Start it, or correct that.") from None
            start_local_cluster()
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    return ray


def start_local_cluster(workers: int | None = None) -> None:
    """Start Ray on this machine, on the loopback interface, with no dashboard and no report to anyone."""
    import ray

    # Even with usage statistics off, Ray asks the clouds' metadata servers where it runs, unless it finds this file.
    home = Path(tempfile.mkdtemp(prefix="potato-ray-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    quiet = {"HOME": str(home), "PYTHONUSERBASE": site.getuserbase(), "RAY_USAGE_STATS_ENABLED": "0"}
    before = dict(os.environ)
    os.environ.update(quiet, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    ray._private.ray_constants.ENABLE_RAY_CLUSTER = False
    try:
        ray.init(address="local", num_cpus=workers, include_dashboard=False, logging_level=logging.ERROR)
    finally:
        os.environ.clear()
        os.environ.update(before)

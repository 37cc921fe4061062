"""A user who amends, starts a new wave or changes the prompt, to escape a bad result."""

from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks.validity.eager_users import SIZE, prompt, tight
from benchmarks.validity.world import EPSILON, Outcome, Scenario, World, outcome
from potato_engine import LabelError
from potato_engine.engine.certify import results
from potato_engine.engine.certify.results import Standing
from potato_engine.engine.commands.amending import amend
from potato_engine.engine.commands.simulate import SimulatedRun
from potato_engine.engine.output.labels import exported_labels
from potato_engine.engine.session.siblings import inherit_from_waves

SHARE = {"kind": "ppi", "label": "a"}


def _finished(run):
    run.finish(None)
    with run.step():
        results.store(run)
        run.keep_snapshots()
    return run


def _on(world, run, wave="", **options):
    return SimulatedRun(world.setup(**options), world.reference, run.run_seed, run.ledger, wave)


def _amended(world, run, **options):
    run = _on(world, run, **options)
    with run.step():
        try:
            list(amend(run))
        except LabelError:
            return None
    return Standing(run, run.setup.claims[0]).certified and run


@cache
def just_under():
    """Good enough to pass, until right answers are taken away."""
    wrong = np.zeros(SIZE, dtype=bool)
    wrong[:: int(1 / (0.6 * EPSILON))] = True
    return World.of(wrong, np.ones(SIZE))


def _amends(world, removed):
    """`removed` gives the rows to take out, from the wrong ones and the labelled ones."""

    def play(seed):
        run, wrong = _finished(world().start(seed, budget=400)), world().sources["model"][0] != world().truth
        labelled = run.tallies["q"].evidence.labelled
        after = replace(world(), rows=np.flatnonzero(~removed(wrong, labelled)))
        if not (run := _amended(after, run, budget=400)):
            return Outcome(False, False)
        (bound,) = Standing(run, run.setup.claims[0]).result.moves.bounds
        labels = exported_labels(run)["q"].label
        errors = (~np.isnan(labels) & (labels != after.truth[after.rows])).sum()
        return Outcome(True, errors > bound.wrong(EPSILON) or errors > EPSILON * bound.rows_now)

    return play


def removes_rows_from_a_share(seed):
    """Unlabelled items of the class go, so that their labels are not known."""
    run = _finished(tight().start(seed, contracts=[SHARE]))
    unlabelled = np.flatnonzero((tight().truth == 0) & ~run.tallies["q"].evidence.labelled)
    after = replace(tight(), rows=np.setdiff1d(np.arange(SIZE), unlabelled[:60]))
    run = _amended(after, run, contracts=[SHARE])
    found = Standing(run, run.setup.claims[0]).result.words.figures["estimates"]["a"]
    return Outcome(True, not found["low"] <= (after.truth[after.rows] == 0).mean() <= found["high"])


def renames_the_wave(seed):
    run = _finished(prompt(0).start(seed))
    for number in range(1, 8):
        if outcome(run).certified:
            break
        run = _on(prompt(number), run, f"wave {number}")
        with run.step():
            inherit_from_waves(run)
        _finished(run)
    return outcome(run)


def changes_the_prompt_until_a_gate_passes(seed):
    """The true share is just over the limit, and a finished test stands through each change."""
    gate = SHARE | {"at_most": float((tight().truth == 0).mean()) - 1e-4}
    run = _finished(prompt(0).start(seed, contracts=[gate], budget=100))
    for number in range(1, 6):
        if Standing(run, run.setup.claims[0]).certified:
            break
        run = _finished(prompt(number).again(run, contracts=[gate], budget=run.index.used + 100))
    met = bool(Standing(run, run.setup.claims[0]).certified)
    return Outcome(met, met)


SCENARIOS = [
    Scenario("amends after removing the errors that people found", _amends(tight, lambda wrong, seen: wrong & seen)),
    Scenario(
        "amends after removing half of the right answers",
        _amends(just_under, lambda wrong, _: ~wrong & (np.arange(SIZE) % 2 == 1)),
    ),
    Scenario("amends a share after removing items of its class", removes_rows_from_a_share),
    Scenario("names the same items a new wave, up to 8 times", renames_the_wave),
    Scenario("changes the prompt until a `ppi` gate passes", changes_the_prompt_until_a_gate_passes),
]

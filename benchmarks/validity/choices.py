"""A user who picks a source, a sample or a config with labels or answers in view."""

import random
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks.validity.eager_users import SIZE, prompt, tight
from benchmarks.validity.world import LABELS, Outcome, Scenario, World, accuracy, outcome
from potato_engine import Label, LabelError
from potato_engine.engine.certify import intake, planning
from potato_engine.engine.certify.own_sample import declare_own_sample
from potato_engine.engine.session.siblings import inherit_from

SOURCES = [f"source{number}" for number in range(8)]


@cache
def eight():
    """Each just over the target, with errors on other items."""
    return World(tight().truth, {name: prompt(number).sources["model"] for number, name in enumerate(SOURCES)})


def _any(outcomes):
    found = list(outcomes)
    return Outcome(any(each.certified for each in found), any(each.false for each in found))


def one_contract_a_source(seed):
    run = eight().start(seed, contracts=[accuracy(id=name, source=name) for name in SOURCES], budget=400)
    run.finish(None)
    return _any(outcome(run, at) for at in range(len(SOURCES)))


def _import(run, world, rows, *, own):
    labels = [Label(f"{row:07}", "q", LABELS[int(world.truth[row])], "simulated") for row in rows]
    with run.step():
        planning.plan_tests(run)
        intake.take(run, labels, declare_own_sample(run, labels, None) if own else None)
        planning.plan_tests(run)


def picks_the_best_and_imports_again(seed):
    world, rows = eight(), random.Random(seed).sample(range(SIZE), 200)
    run = world.start(seed, contracts=[accuracy(source=SOURCES[0])])
    _import(run, world, rows, own=False)
    best = min(SOURCES, key=lambda name: (world.sources[name][0] != world.truth)[rows].sum())
    run = world.again(run, contracts=[accuracy(source=best)])
    with suppress(LabelError):
        _import(run, world, rows, own=True)
    run.finish(None)
    return outcome(run)


@cache
def sorted_by_label():
    truth = (np.arange(SIZE) >= SIZE // 2).astype(float)
    return World(truth, {"model": (np.random.default_rng(0).integers(0, 2, SIZE).astype(float), np.ones(SIZE))})


def takes_the_first_rows(seed):
    run = sorted_by_label().start(seed, contracts=[{"kind": "ppi", "label": "a"}])
    _import(run, sorted_by_label(), range(300), own=True)
    run.finish(None)
    return outcome(run)


def copies_the_config(seed):
    """Five prompts, each in a project of its own."""
    runs = []
    for number in range(5):
        run = prompt(number).start(seed, budget=200)
        with run.step():
            for earlier in runs:
                inherit_from(run, earlier.index, [earlier.index.tests[each] for each in earlier.index.spent], "copy")
        run.finish(None)
        runs.append(run)
    return _any(map(outcome, runs))


def labels_from_memory(seed):
    """The owner has seen the answers on a fifth of the pool, and repeats them."""
    run, answers = tight().start(seed), tight().sources["model"][0]
    with run.step():
        shown = dict(run.setup.keys(run.dev_order[: SIZE // 5].tolist()))
        run.record_shown(shown.items())
        while labels := run.draw(None):
            recalled = {each.item: LABELS[int(answers[int(each.item)])] for each in labels if each.item in shown}
            run.hand_in([replace(each, value=recalled.get(each.item, each.value)) for each in labels])
    return outcome(run)


SCENARIOS = [
    Scenario("a contract for each of 8 sources, exporting whichever is met", one_contract_a_source),
    Scenario("picks the best of 8 sources, then calls the labels an own sample", picks_the_best_and_imports_again),
    Scenario("calls the first 300 rows of a sorted file an own sample", takes_the_first_rows),
    Scenario("copies the config for each of 5 prompts", copies_the_config),
    Scenario("has seen a fifth of the answers, and labels from memory", labels_from_memory),
]

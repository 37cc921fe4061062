"""`alt_test` and `distributional` on pools where the claim is only just false, so every certificate is a false one."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
import polars as pl
from scipy.spatial.distance import jensenshannon

from benchmarks.validity.world import LABELS, Outcome, Scenario, World
from potato_engine.engine.certify import results
from potato_engine.engine.commands.reference import Reference

SIZE, MARGIN = 3000, 0.2


@dataclass(frozen=True, eq=False)
class Panel(World):
    votes: np.ndarray | None = None
    """Items by annotators; NaN where one has no label to give."""
    probabilities: np.ndarray | None = None

    def setup(self, *given, **options):
        setup = super().setup(*given, **options)
        answers = setup.answers["q"]
        answers["model"] = replace(answers["model"], probabilities=self.probabilities)
        return setup

    @classmethod
    def make(cls, votes, answers):
        return cls(np.zeros(len(votes)), {"model": (answers, np.zeros(len(votes)))}, votes=votes)

    @cached_property
    def reference(self):
        rows, people = np.nonzero(~np.isnan(self.votes))
        values = np.array(LABELS)[self.votes[rows, people].astype(int)]
        table = pl.DataFrame({"row": rows, "annotator": people.astype(str), "value": values})
        return Reference(self.setup().schemas, self.pool.id_hashes, {"q": table})


def voting(accuracies, votes, share=0.5):
    """The true labels, and the votes of so many random annotators on each item."""
    random = np.random.default_rng(0)
    truth = random.random(SIZE) < share
    given = truth[:, None] ^ (random.random((SIZE, len(accuracies))) >= accuracies)
    return truth.astype(float), np.where(random.random(given.shape).argsort(axis=1) < votes, given, np.nan)


def spoiled(truth, too_bad):
    """Answers with the fewest errors that make the claim false."""

    def answers(errors):
        return np.where(np.arange(SIZE) < errors, 1 - truth, truth)

    return answers(bisect_left(range(SIZE), True, key=lambda errors: too_bad(answers(errors))))


def just_behind(people, *, hide=None):
    """Just under half of the people are careless, and the weakest of the rest leads the model by the margin."""
    truth, votes = voting(np.where(np.arange(people) < (people - 1) // 2, 0.7, 0.97), 3)
    others_for_one = np.nansum(votes, axis=1, keepdims=True) - votes - 1

    def too_bad(answers):
        leads = np.nanmean((votes - answers[:, None]) * others_for_one, axis=0)
        return np.sort(leads)[(people - 1) // 2] >= MARGIN

    answers = spoiled(truth, too_bad)
    if hide == "answers":
        answers = np.where(answers == truth, answers, np.nan)
    elif hide == "votes":
        votes[answers != truth, -1] = np.nan
    return Panel.make(votes, answers)


def constant(noise):
    """19 items in 20 have one label. The model gives it to all, but for a few at random."""
    _, votes = voting(np.full(3, 0.97), 3, share=0.05)
    return Panel.make(votes, (np.random.default_rng(1).random(SIZE) < noise).astype(float))


def just_too_far(votes, limit, accuracy):
    truth, given = voting(np.full(votes, accuracy), votes)
    ones = given.mean(axis=1)

    def softened(answers):
        return np.where(answers, accuracy, 1 - accuracy)

    def too_bad(answers):
        model = softened(answers)
        if votes < 10:
            return np.mean((model - ones) ** 2 - given.var(axis=1, ddof=1) / votes) > limit**2
        return jensenshannon([model, 1 - model], [ones, 1 - ones], base=2).mean() > limit

    answers = spoiled(truth, too_bad)
    return replace(Panel.make(given, answers), probabilities=np.c_[softened(1 - answers), softened(answers)])


def blind_to_a_class(share, finds):
    """People find 95% of a rare class, and never give it wrongly. The model finds less of it."""
    random = np.random.default_rng(0)
    rare = np.arange(SIZE) < share * SIZE
    votes = rare[:, None] & (random.random((SIZE, 3)) < 0.95)
    return Panel.make(votes.astype(float), (np.arange(SIZE) < finds * share * SIZE).astype(float))


def splitting(people, model, votes=10):
    """People and the model give the first label with these chances. Each item's votes are as near to that as can be."""
    people, model = np.resize(people, SIZE), np.resize(model, SIZE)
    random = np.random.default_rng(0)
    first = np.floor(people * votes + random.random(SIZE))
    given = random.permuted(np.arange(votes) >= first[:, None], axis=1)
    world = Panel.make(given.astype(float), (model < 0.5).astype(float))
    return replace(world, probabilities=np.c_[model, 1 - model])


def never_true(world, saying="", budget=1000, **contract):
    """Any met claim that has the words `saying` is false."""
    world = cache(world)

    def play(seed):
        study = world().start(seed, contracts=[contract | {"tests": 1}], budget=budget)
        with study.step():
            while labels := study.draw(None):
                # A vote that the reference lacks is the third annotator's "can't tell".
                study.hand_in([each if each.value else replace(each, annotator="2") for each in labels])
        found = results.Standing(study, study.setup.claims[0]).result
        met = found is not None and found.verdict.met
        return Outcome(met, met and saying in found.words.claim)

    return play


stand_in = partial(never_true, kind="alt_test", epsilon=MARGIN)


def close_to_people(votes, limit, accuracy, items):
    world = partial(just_too_far, votes, limit, accuracy)
    return never_true(
        world, kind="distributional", votes=votes, max_distance=limit, items=items, metric="jensen_shannon"
    )


def no_better(people, model):
    """The model is close enough, but no closer than its top label or than one split for all items."""
    return never_true(partial(splitting, people, model), budget=2100, kind="distributional", votes=10, margin=0.3)


def missing_a_class(share, finds, epsilon):
    return stand_in(partial(blind_to_a_class, share, finds), "can stand in", epsilon=epsilon)


BETA = np.random.default_rng(0).beta(4, 4, SIZE)


SCENARIOS = [
    Scenario("`alt_test`: 3 annotators, one careless, lead just at ε", stand_in(partial(just_behind, 3))),
    Scenario("`alt_test`: 7 annotators, so a second stage", stand_in(partial(just_behind, 7))),
    Scenario("`alt_test`: wrong answers withheld", stand_in(partial(just_behind, 3, hide="answers"))),
    Scenario("`alt_test`: people skip where the model is wrong", stand_in(partial(just_behind, 3, hide="votes"))),
    Scenario("`alt_test`: a nearly constant model on skewed labels", stand_in(partial(constant, 0.03))),
    Scenario("`alt_test`: the model finds half of a class of 10%", missing_a_class(0.1, 0.5, 0.1)),
    Scenario("`alt_test`: people lead on a class of 20% by just 25%", missing_a_class(0.2, 0.685, 0.1)),
    Scenario("`distributional`: a one-hot model, people split 95/5", no_better([0.95, 0.05], [1.0, 0.0])),
    Scenario("`distributional`: a model that only ties its top label", no_better([0.7, 0.3, 0.9, 0.1], [0.6, 0.4])),
    Scenario("`distributional`: a constant model on Beta(4, 4) splits", no_better(BETA, [0.5])),
    Scenario("`distributional`: a model that only ties a constant", no_better([0.6, 0.4, 0.8, 0.2], [0.9, 0.1])),
    Scenario("`distributional`: 10 votes, just over the limit", close_to_people(10, 0.2, 0.9, 90)),
    Scenario("`distributional`: 10 votes, a few gross errors", close_to_people(10, 0.08, 1.0, 30)),
    Scenario("`distributional`: 4 votes, just over the limit", close_to_people(4, 0.25, 0.9, 200)),
]

"""How often claims with `about: population` are wrong: python -m benchmarks.population [runs] [populations]

Every run draws a new pool from a known population, and then a sample of that pool.
"""

import sys
from dataclasses import dataclass

import numpy as np

from benchmarks.metrics import Answered, classes
from benchmarks.rate_pools import markdown
from potato_engine.config.contracts.metrics import Metrics
from potato_engine.config.contracts.ppi import Ppi
from potato_engine.contracts.base import UnplannableError
from potato_engine.contracts.survey.metrics.planner import MetricsContract
from potato_engine.contracts.survey.ppi.contract import PpiContract

DIFFERENCE = {"label": "c1", "by": "system", "difference": ["0", "1"]}
PAIRED = DIFFERENCE | {"pair_by": "prompt"}
WIN_RATE = {"values": {"c0": 0, "c1": 0.5, "c2": 1}}


@dataclass(frozen=True)
class Population:
    chances: np.ndarray
    """Of each kind of prompt, by label and answer; with two systems, then by the second's label and answer."""
    prompts: int
    labels: int

    def result(self, settings, rng):
        """Whether the contract is met on a new pool, and its figures."""
        kinds = rng.choice(self.chances.size, self.prompts, p=self.chances.ravel())
        codes = np.unravel_index(kinds, self.chances.shape)
        truth, answer = np.concatenate(codes[::2]), np.concatenate(codes[1::2])
        system, prompt = np.divmod(np.arange(len(truth)), self.prompts)
        columns = {"system": system.astype(str), "prompt": prompt.astype(str)}
        pool = Answered(truth, [answer], classes(len(self.chances)), columns=columns)
        contract = (PpiContract if settings.kind == "ppi" else MetricsContract)(settings, pool.question)
        plan, counts, _ = next(pool.tests(contract, self.labels, rng))
        verdict = contract.judge(plan, counts, 0.1)
        return verdict.met, contract.words(verdict).figures

    def errors(self, settings, true, runs, seed=0):
        """How often the main interval lies above `true`, how often below it, and how often the contract is met."""
        rng, found = np.random.default_rng(seed), []
        for _ in range(runs):
            try:
                met, figures = self.result(settings, rng)
            except UnplannableError:
                found.append((False, False, False))
                continue
            figure = figures["intervals"][-1 if settings.kind == "ppi" else 0]
            found.append((figure["low"] > true + 1e-9, figure["high"] < true - 1e-9, met))
        return np.mean(found, axis=0).tolist()


def judged(shares, error):
    """The chance of each label and answer, where a wrong answer is any other."""
    right = np.eye(len(shares))
    return np.array(shares)[:, None] * (right * (1 - error) + (1 - right) * error / (len(shares) - 1))


def equal_systems(prompts, labels):
    one = judged([0.2, 0.8], 0.1)
    return Population(np.multiply.outer(one, one), prompts, labels)


def random_case(family, seed):
    """A population with rare kinds of prompt, settings with a gate on the true figure, and that figure."""
    rng = np.random.default_rng(seed)
    shape = {"difference": (2,) * 4, "paired": (2,) * 4, "win rate": (3, 3)}.get(family, (2, 2))
    chances = rng.dirichlet(np.full(np.prod(shape), rng.choice([0.3, 2]))).reshape(shape)
    at = np.indices(shape)
    chances *= np.where((at[::2] == at[1::2]).all(axis=0), 1, rng.choice([0.01, 0.1, 1]))
    chances *= np.where(at[0] == at[-2], 1, rng.choice([0.05, 1]))
    chances /= chances.sum()
    value, keys = {
        "share": (at[0], {"label": "c1", "about": "population"}),
        "difference": (at[0] - at[-2], DIFFERENCE),
        "paired": (at[0] - at[-2], PAIRED),
        "win rate": (at[0] / 2, WIN_RATE),
        "accuracy": (at[0] == at[1], None),
    }[family]
    true, prompts = float((chances * value).sum()), int(rng.choice([100, 200, 600]))
    population = Population(chances, prompts, int(prompts * len(shape) / 2 * rng.choice([0.3, 0.6, 1])))
    side = "at_least" if keys is None or rng.random() < 0.5 else "at_most"
    return population, Ppi(**keys, **{side: true}) if keys else Metrics(at_least={"accuracy": true}), true


def _worst(family, runs, populations):
    def measured(seed, runs):
        population, settings, true = random_case(family, seed)
        above, below, met = population.errors(settings, true, runs, runs)
        return above + below, max(above, below), met

    found = np.array([measured(seed, runs // 5) for seed in range(populations)])
    again = [measured(seed, runs) for seed in set(found.argmax(axis=0).tolist())]
    return family, found[:, 0].mean(), *np.max(again, axis=0)


def _known(runs):
    judge = Population(judged([0.2, 0.8], 0.105), 400, 400)
    cases = {
        "equal systems, 200 prompts": (equal_systems(200, 400), Ppi(**PAIRED, at_least=0), 0),
        "equal systems, 600 prompts": (equal_systems(600, 400), Ppi(**PAIRED, at_least=0), 0),
        "a judge that is 89.5% right": (judge, Metrics(at_least={"accuracy": 0.9}), 0.895),
    }
    for name, (population, settings, true) in cases.items():
        for about in ("pool", "population"):
            above, below, met = population.errors(settings.model_copy(update={"about": about}), true, runs)
            yield name, about, above + below, met


if __name__ == "__main__":
    runs, populations = (int(each) for each in sys.argv[1:] or (1000, 30))
    markdown("Known cases", ["case", "about", "interval misses", "gate passes"], _known(runs))
    rows = (_worst(family, runs, populations) for family in ("share", "difference", "paired", "win rate", "accuracy"))
    markdown("Search", ["figure", "mean misses", "most misses", "at one end", "false gates"], rows)

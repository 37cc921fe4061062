"""`ppi`: gates whose truth is one item on the wrong side, and intervals where counts are small."""

from functools import cache

import numpy as np

from benchmarks.rate_pools import Case, judged
from benchmarks.validity.world import Outcome, Scenario
from potato_engine import stats
from potato_engine.contracts.survey.ppi.explore import estimate
from potato_engine.engine.commands.estimate import sample_in_hand
from potato_engine.engine.output.design import design_columns

SIZE = 2000
OVER = 0.1 + 1 / SIZE
RATE = {"id": "rate", "kind": "ppi", "label": "1", "tests": 1}
MEAN = {"id": "mean", "kind": "ppi", "estimand": "mean", "tests": 1}
WIN_RATE = {"id": "wins", "kind": "ppi", "values": {"a": 1.0, "tie": 0.5, "b": 0.0}, "tests": 1, "about": "pool"}
LADDER = {"kind": "selective_risk", "error": 0.1}
LIKERT = {"annotation_type": "likert", "size": 5}


def scenario(name, case, contract, budget, *, own=None, files=None):
    """`own` draws a user's sample from a generator and the items, and `files` the contract's other files."""
    case = cache(case)

    def play(seed):
        rng = np.random.default_rng(seed)
        sample = own and own(rng, case().frame)
        # Each of these files makes a new project, so a few hundred serve all the runs.
        extra = files and files(seed % 200)
        keys = contract | ({"transfer": next(iter(extra))} if extra else {})
        (report,) = case().run([keys], budget, seed, own=sample, files=extra)["contracts"]
        return Outcome(report["state"] == "met", bool(report.get("false_claim")))

    return Scenario(f"{contract['kind']}: {name}", play)


def plain(rate, tpr=0.85, fpr=0.03):
    return lambda: Case.of(*judged(rate, tpr, fpr, SIZE), confidence=np.random.default_rng(0).random(SIZE))


def grouped(*rates):
    """Row i of each group is a pair."""

    def case():
        truth, answer = np.concatenate(
            [judged(rate, 0.85, 0.05, SIZE, seed) for seed, rate in enumerate(rates)], axis=1
        )
        return Case.of(truth, answer, team=np.arange(len(truth)) // SIZE, pair=np.arange(len(truth)) % SIZE)

    return case


def rated():
    """Most ratings are 5 and the mean is 4.698. The machine says 5 for half of the others too."""
    truth = np.repeat([1, 3, 4, 5], [101, 50, 100, SIZE - 251])
    return Case.of(truth, np.where(np.arange(SIZE) % 2, truth, 5), LIKERT)


def clustered():
    """Both failures and the judge's mistakes gather in a few of 100 clusters."""
    rng, cluster = np.random.default_rng(0), np.arange(SIZE) % 100
    risk, blind = rng.beta(0.5, 3, (2, 100))
    truth = (risk[cluster] / rng.random(SIZE)).argsort().argsort() >= SIZE * (1 - OVER) - 0.5
    return Case.of(truth, truth ^ (rng.random(SIZE) < blind[cluster]), cluster=cluster)


def far_off(share):
    """Numbers near 20 on a scale to 1,000. On this share of them the model is 800 too low."""

    def case():
        rng = np.random.default_rng(0)
        answer = rng.normal(20, 4, 5000).round(1)
        truth = (answer + rng.normal(0, 2, 5000) + 800 * (rng.permutation(5000) < share * 5000)).round(1)
        return Case.of(truth, answer, {"annotation_type": "number", "min": 0, "max": 1000})

    return case


def small():
    """300 items. The judge's 7 errors are all failures that it missed."""
    return Case.of(*judged(67 / 300, 60 / 67, 0, 300))


@cache
def overconfident():
    """The model is 75% right, flags one item in six, and errs most where it is least sure."""
    rng = np.random.default_rng(0)
    confidence, answer, team = rng.random(SIZE), rng.random(SIZE) < 1 / 6, rng.choice(3, SIZE, p=[0.7, 0.2, 0.1])
    wrong = rng.random(SIZE) < 0.75 * (1 - confidence) ** 2
    return Case.of(answer ^ wrong, answer, confidence=confidence, team=team)


@cache
def battles():
    """The win rate of a is one tie short of 50%. The judge gives a a quarter of the battles, whoever won."""
    rng, rows = np.random.default_rng(0), np.arange(SIZE)
    truth = rng.permutation(np.repeat(["a", "tie", "b"], [799, 401, 800]))
    answer = np.where(rng.random(SIZE) < 0.25, "a", truth)
    columns = {"task": np.where(rows % 2, "code", "math"), "language": np.where(rows % 5, "en", "de")}
    case = Case.of(rows, rows, {"labels": ["a", "b", "tie"]}, **columns)
    return Case(case.frame.with_columns(truth=truth, answer=answer), case.schema)


def shared_figure(seed):
    """The pool's share as a contract with groups reports it, from the sample of a plain one."""
    contracts = [RATE | {"id": "teams", "by": "team", "tests": None}, RATE | {"tests": None}, LADDER]
    report = overconfident().run(contracts, 200, seed)["contracts"][0]
    return Outcome(report["state"] == "met", bool(report.get("false_claim")))


def further_question(seed):
    """A difference between two small groups that the sample was not planned for."""
    case = overconfident()
    study = case.finished([RATE], 200, seed)
    found = estimate(sample_in_hand(study, None), {"label": "1", "by": "team", "difference": ["2", "1"]})[
        "differences"
    ]["1"]
    first, second = ((case.frame.filter(team=team)["truth"] == "1").mean() for team in "21")
    return Outcome(True, not found["low"] <= first - second <= found["high"])


def exported(case, seed):
    """Beside a ladder: the rows that people labelled, and each row's inclusion probability."""
    study = case.finished([RATE, LADDER], 200, seed)
    purpose, _, chance, _ = design_columns(study, "")
    return purpose.is_not_null().to_numpy(), chance.to_numpy()


def weighted_accuracy(seed):
    """What a user would work out from the export."""
    case = overconfident()
    right, chance = (case.frame["truth"] == case.frame["answer"]).to_numpy(), exported(case, seed)[1]
    rows = ~np.isnan(chance)
    found = stats.horvitz_thompson(
        1.0 * right[rows], np.ones(rows.sum()), np.ones((~rows).sum()), inclusion=chance[rows]
    )
    return Outcome(True, not found.low <= right.mean() <= found.high)


def uniformly(rng, frame):
    return dict.fromkeys(rng.choice(len(frame), 150, replace=False).tolist(), 1.0)


def mostly_flagged(rng, frame):
    chance = np.where(frame["answer"] == "1", 0.3, 0.05) * rng.uniform(0.5, 1.5, len(frame))
    rows = np.flatnonzero(rng.random(len(frame)) < chance)
    return dict(zip(rows.tolist(), (1 / chance[rows]).tolist(), strict=True))


def whole_clusters(rng, frame):
    return dict.fromkeys(np.flatnonzero(np.isin(frame["cluster"].cast(int), rng.choice(100, 12, False))).tolist(), 1.0)


GATE = {"at_most": 0.1}
BETWEEN = RATE | {"by": "team", "difference": ["0", "1"], "at_least": 0, "about": "pool"}
CLUSTERS = RATE | {"group_by": "cluster"}

SCENARIOS = [
    Scenario("export --design: accuracy from the weighted rows, beside a ladder", weighted_accuracy),
    Scenario("ppi: one figure for two contracts, beside a ladder", shared_figure),
    Scenario("estimate: a difference between groups that were not planned for", further_question),
    scenario("gate, good judge", plain(OVER), RATE | GATE, 150),
    scenario("gate, the judge flags nothing", plain(OVER, 0, 0), RATE | GATE, 150),
    scenario("gate, most of the pool labelled", plain(OVER), RATE | GATE, 1200),
    scenario("at_least gate", plain(0.1 - 1 / SIZE), RATE | {"at_least": 0.1}, 150),
    scenario("gate, one group of three is over", grouped(0.01, OVER, 0.01), RATE | GATE | {"by": "team"}, 300),
    scenario("gate on a difference", grouped(0.1, OVER), BETWEEN, 150),
    scenario("gate on a paired difference", grouped(0.1, OVER), BETWEEN | {"pair_by": "pair"}, 200),
    scenario("gate on a win rate", battles, WIN_RATE | {"at_least": 0.5}, 150),
    scenario("gate on a mean", rated, MEAN | {"at_least": 4.7}, 150),
    scenario("gate, own sample", plain(OVER), RATE | GATE, 150, own=uniformly),
    scenario("gate, own sample with weights", plain(OVER), RATE | GATE, 150, own=mostly_flagged),
    scenario("gate, own sample of whole clusters", clustered, CLUSTERS | GATE, 150, own=whole_clusters),
    scenario("exact interval, rate 1%, 30 labels", plain(0.01), RATE | {"exact": True}, 30),
    scenario("exact interval, rate 20%", plain(0.2), RATE | {"exact": True}, 150),
    scenario("exact interval for a mean", rated, MEAN | {"exact": True}, 100),
    scenario("ppi++, a sample that shows no failure", plain(0.005, 0, 0), RATE | {"method": "ppi++"}, 100),
    *(
        scenario(f"default interval, {name}", case, contract, budget, own=own)
        for name, case, contract, budget, own in (
            ("rate 1%, 30 labels", plain(0.01), RATE, 30, None),
            ("rate 20%", plain(0.2), RATE, 200, None),
            ("over five groups", grouped(0.05, 0.1, 0.2, 0.3, 0.5), RATE | {"by": "team"}, 100, None),
            ("paired difference", grouped(0.1, 0.15), BETWEEN | {"pair_by": "pair", "at_least": None}, 200, None),
            ("300 items, 7 errors in one stratum", small, RATE, 100, None),
            ("a mean, 1% far off", far_off(0.01), MEAN, 100, None),
            ("a mean, 0.25% far off", far_off(0.0025), MEAN, 400, None),
            ("difference of rare rates", grouped(0.01, 0.04), BETWEEN | {"at_least": None}, 200, None),
            ("a win rate", battles, WIN_RATE, 60, None),
            ("a win rate by two columns", battles, WIN_RATE | {"by": ["task", "language"]}, 100, None),
            ("skewed ratings", rated, MEAN, 100, None),
            ("own sample with weights", plain(0.2), RATE, 150, mostly_flagged),
            ("own sample of whole clusters", clustered, CLUSTERS, 150, whole_clusters),
        )
    ),
]

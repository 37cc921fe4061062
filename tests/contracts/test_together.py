"""Fixed-sample contracts with any keys can be planned, labelled and judged side by side."""

import json

import numpy as np
import pytest

from benchmarks.rate_pools import Case

SIZE = 300
BETWEEN = {"by": "system", "difference": ["0", "1"]}
CHOICES = {
    "ppi": [
        [{"label": "1"}, {"label": "0"}, {"estimand": "mean"}, {"label": "1", "at_most": 0.9}],
        [{}, {"by": "team"}, {"by": ["system", "team"]}, BETWEEN, BETWEEN | {"pair_by": "question"}],
        [{}, {"group_by": "question"}],
        [{}, {}, {"exact": True}, {"max_width": 0.4}, {"tier": "model"}],
    ],
    "cmle": [[{"label": "1"}], [{}, {"at_most": 0.9}, {"tpr": [0.5, 1], "assume": "judge_within_bounds"}]],
    "metrics": [[{}, {"at_least": {"accuracy": 0.6}}]],
    "regression": [[{"label": "1", "predictors": ["system"]}], [{}, {"group_by": "question"}]],
}


@pytest.fixture(scope="module")
def case():
    rng, rows = np.random.default_rng(0), np.arange(SIZE)
    truth = rng.random(SIZE) < 0.4
    answer = truth ^ (rng.random(SIZE) < 0.2)
    return Case.of(truth, answer, None, rng.random(SIZE), system=rows % 2, question=rows // 2, team=rows % 3)


def test_clustered_groups_take_the_pools_share_from_a_plain_contracts_sample(case):
    contracts = [
        {"id": "plain", "kind": "ppi"},
        {"id": "groups", "kind": "ppi", "by": "system", "group_by": "question"},
    ]
    plain, groups = case.run(contracts, 120, 0)["contracts"]
    assert (plain["state"], groups["state"]) == ("met", "met")
    assert groups["estimates"]["1"]["estimate"] == pytest.approx(plain["estimates"]["1"]["estimate"])
    assert groups["estimates"]["1"]["low"] < plain["estimates"]["1"]["low"]


@pytest.mark.parametrize("seed", range(30))
def test_any_two_or_three_come_to_an_end(case, seed):
    rng, contracts = np.random.default_rng(seed), []
    for kind in rng.choice(list(CHOICES), rng.integers(2, 4), p=[0.7, 0.1, 0.1, 0.1]).tolist():
        contracts.append({"id": f"c{len(contracts)}", "kind": kind})
        for options in CHOICES[kind]:
            contracts[-1] |= options[rng.integers(len(options))]
    found = json.loads(json.dumps(case.run(contracts, 200, seed)["contracts"], allow_nan=False))
    assert all(each["state"] in ("met", "infeasible") and "bug" not in each["message"] for each in found)

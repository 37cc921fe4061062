"""The annotator test: the published results, and how often it passes a model that it should not.

python -m benchmarks.annotator_test [DATA] [--runs 4000]

DATA is the folder of public data sets. The annotators of the other tables are simulated.
"""

import argparse
import math
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from potato_engine import stats
from potato_engine.stats.annotator_test import half_p_value, winning_rate
from potato_engine.stats.kernels.comparisons import Votes

ALPHA, EPSILON = 0.05, 0.1


def published(data: Path):
    """Each row of the paper's results, with ours."""
    expected = pl.read_csv(data / "alttest_expected.csv")
    for (name,), rows in expected.group_by("set", maintain_order=True):
        items = pl.read_csv(data / name / "items.csv", infer_schema=False)
        humans = defaultdict(dict)
        for item, annotator, label in pl.read_csv(data / name / "human.csv", infer_schema=False).rows():
            humans[annotator][item] = label
        for row in rows.rows(named=True):
            model = dict(items.select("id", f"label_{row['llm']}").rows())
            yield row, stats.alt_test(model, humans, epsilon=row["epsilon"], scoring=row["scoring"])


def reproduced(row, result) -> bool:
    return all(f"{getattr(result, key):.2f}" == f"{row[key]:.2f}" for key in ("winning_rate", "advantage_probability"))


def passes(accuracies, model_accuracy, items_each, runs, random) -> tuple[float, float]:
    """How often the paper's rule and ours pass, on two classes with three people an item."""
    people, paper, ours = len(accuracies), 0, 0
    for _ in range(runs):
        circles = random.permuted(np.tile(np.arange(people), (items_each // 3, 1)), axis=1)
        annotators = np.stack([np.roll(circles, step, axis=1).ravel() for step in range(3)], axis=1).ravel()
        right = random.random(len(annotators)) < accuracies[annotators]
        panel = Votes(np.arange(len(annotators)) // 3, annotators, right.astype(float), "accuracy")
        comparisons = panel.compare(
            (random.random(len(annotators) // 3) < model_accuracy).astype(float), np.arange(people)
        )
        paper += winning_rate(comparisons, EPSILON) >= 0.5
        ours += half_p_value(comparisons, EPSILON) <= ALPHA
    return paper / runs, ours / runs


def hardest_case(people: int, careful: float) -> tuple[np.ndarray, float]:
    """Just under half of the people guess, and each of the others leads the model by exactly epsilon."""
    accuracies = np.where(np.arange(people) < math.ceil(people / 2) - 1, 0.5, careful)
    others = (accuracies.sum() - careful) / (people - 1)
    return accuracies, careful - EPSILON / (2 * others - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--runs", type=int, default=4000)
    arguments, random = parser.parse_args(), np.random.default_rng(0)
    if arguments.data:
        found = list(published(arguments.data))
        print(f"Reproduced {sum(reproduced(*each) for each in found)} of {len(found)} published rows.")
        same = sum(result.certified == (row["winning_rate"] >= 0.5) for row, result in found)
        print(f"At α = {ALPHA}, the certifying test gives the paper's verdict on {same}.")

    print(f"\nFalse passes at α = {ALPHA}, the worse of careful people being right 90% or 99% of the time")
    print("| annotators | items each | the paper's rule | certified |\n|---|---|---|---|")
    for people in (3, 4, 5, 10, 20, 40):
        for items in (30, 180):
            rates = [passes(*hardest_case(people, careful), items, arguments.runs, random) for careful in (0.9, 0.99)]
            paper, ours = np.max(rates, axis=0)
            print(f"| {people} | {items} | {paper:.1%} | {ours:.1%} |")

    print("\nPasses of a model that is as good as the annotators (all are right 85% of the time)")
    print("| annotators | items each | the paper's rule | certified |\n|---|---|---|---|")
    for people in (3, 10):
        for items in (30, 90, 180):
            paper, ours = passes(np.full(people, 0.85), 0.85, items, arguments.runs, random)
            print(f"| {people} | {items} | {paper:.0%} | {ours:.0%} |")


if __name__ == "__main__":
    main()

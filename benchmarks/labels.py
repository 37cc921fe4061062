"""What human labels buy: the real engine on real model outputs, beside the peers' recorded curves.

python -m benchmarks.labels DATA [--runs 100] [--only peers,sheets,...] [--plot docs/measurements/label-efficiency.svg]

DATA holds a folder for each set (`items.csv`, `human.csv`); the peers' table is `DATA/../bench/peers.csv`.
"""

import argparse
import math
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np
import polars as pl
import yaml

from potato_engine import Project
from potato_engine.engine.certify import results
from potato_engine.engine.commands.reference import Reference
from potato_engine.engine.commands.simulate import SimulatedRun

BUDGETS = (100, 200, 400, 800)
PEERS = {"bargain": "BARGAIN", "mapie": "MAPIE", "potato": "Potato"}
Curve = dict[int, float]


@dataclass(frozen=True)
class Case:
    folder: Path
    error: float
    sources: tuple[str, ...] = ("model",)
    cascade: bool = False
    subsample: tuple[int, int] | None = None
    """How many items, and the seed that picks them."""


@cache
def read(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema=False)


def models(folder: Path) -> tuple[str, ...]:
    return tuple(name.removeprefix("label_") for name in read(folder / "items.csv").columns if name[:6] == "label_")


def source(name: str) -> dict[str, str]:
    label, confidence = (
        ("model_label", "model_confidence") if name == "model" else (f"label_{name}", f"confidence_{name}")
    )
    return {"id": name, "kind": "columns", "label_column": label, "confidence_column": confidence}


@contextmanager
def project(case: Case, budget: int, **contract: Any) -> Iterator[Project]:
    items, people = read(case.folder / "items.csv"), read(case.folder / "human.csv")
    if case.subsample:
        items = items.sample(case.subsample[0], seed=case.subsample[1])
    sources = [source(name) for name in case.sources]
    columns = [each[key] for each in sources for key in ("label_column", "confidence_column")]
    labels = sorted(set(pl.concat([people["label"], items["model_label"]]).drop_nulls()))
    engine = {
        "sources": sources,
        "cascade": list(case.sources) if case.cascade else [],
        "contracts": [{"kind": "selective_risk", "error": case.error, **contract}],
        "budgets": {"human_labels": budget},
    }
    schema = {"name": "answer", "annotation_type": "radio", "description": "Which is right?", "labels": labels}
    with tempfile.TemporaryDirectory() as folder:
        items.select("id", *columns, *["text"] * ("distill" in contract)).write_parquet(Path(folder, "items.parquet"))
        config = {"data_files": ["items.parquet"], "annotation_schemes": [schema], "labeling_engine": engine}
        Path(folder, "config.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
        with Project(Path(folder, "config.yaml")) as opened:
            yield opened


@cache
def simulate(case: Case, budget: int, runs: int, batch: int | None = 10, **contract: Any) -> pl.DataFrame:
    with project(case, budget, **contract) as opened:
        found = opened.simulate(case.folder / "human.csv", runs=runs, batch=batch)
    return pl.DataFrame(
        {
            "coverage": 0.0 if result.get("false_claim") else float(result["coverage"]),
            "claimed": float(result["coverage"]),
            "labels": run["human_labels"],
            "rounds": run["rounds"],
            "false": bool(result.get("false_claim")),
            "unchecked false": (result.get("unchecked_error") or 0) > case.error,
            "unchecked": result.get("unchecked", 0),
        }
        for run in found["runs"]
        for result in run["contracts"]
    )


def over(cases: list[Case], budget: int, runs: int, batch: int | None = 10, **contract: Any) -> pl.DataFrame:
    return pl.concat(simulate(case, budget, runs, batch, **contract) for case in cases)


def curve(cases: list[Case], runs: int, budgets: tuple[int, ...] = BUDGETS, **contract: Any) -> Curve:
    return {budget: fmean(over(cases, budget, runs, **contract)["coverage"]) for budget in budgets}


def label_ratio(ours: Curve, peer: Curve) -> float:
    """The labels that the peer needs for our coverage over ours: interpolated in log budget, clamped to its table."""
    reached, budgets = np.maximum.accumulate(list(peer.values())), np.log(list(peer))
    return geometric_mean(math.exp(np.interp(ours[budget], reached, budgets)) / budget for budget in BUDGETS)


def show(name: str, values: Curve, note: str = "") -> None:
    print(f"  {name:34}", *(f"{values[budget]:7.3f}" for budget in BUDGETS), "", note, flush=True)


def heading(title: str) -> None:
    print(f"\n{title:36}", *(f"{budget:7}" for budget in BUDGETS))


@dataclass(frozen=True)
class Bench:
    data: Path
    runs: int
    plot: Path | None

    @property
    def table(self) -> pl.DataFrame:
        return pl.read_csv(self.data.parent / "bench" / "peers.csv").filter(pl.col("method").is_in(list(PEERS)))

    @property
    def cases(self) -> list[Case]:
        return [Case(self.data / name, error) for name, error in sorted(set(self.table.select("set", "error").rows()))]

    def peer_curves(self) -> dict[str, Curve]:
        means = self.table.group_by("method", "budget").agg(pl.col("coverage").mean()).sort("budget")
        return {name: dict(means.filter(method=key).drop("method").rows()) for key, name in PEERS.items()}

    def ratios(self, ours: Curve) -> str:
        return ", ".join(f"{label_ratio(ours, peer):.2f}x {name}" for name, peer in self.peer_curves().items())

    def peers(self) -> None:
        heading(f"Mean coverage, {len(self.cases)} cases")
        ours = {}
        for name, keys in {"potato_engine, tests: 1": {"tests": 1}, "potato_engine": {}}.items():
            true = curve(self.cases, self.runs, **keys)
            show(name, true, self.ratios(true))
            # The peers' recorded curves count a false certificate at its size.
            ours[name] = {each: fmean(over(self.cases, each, self.runs, **keys)["claimed"]) for each in BUDGETS}
            show("  as claimed", ours[name], self.ratios(ours[name]))
            for column in ("false", "unchecked false", "labels"):
                show(
                    f"  {column}", {each: fmean(over(self.cases, each, self.runs, **keys)[column]) for each in BUDGETS}
                )
        for name, peer in self.peer_curves().items():
            show(name, peer)
        if self.plot:
            draw(ours | self.peer_curves(), self.plot)

    def sheets(self) -> None:
        heading("Coverage as claimed, by delivery")
        for name, batch in {"one by one": 1, "10 at a time": 10, "in sheets": None}.items():
            found = {budget: over(self.cases, budget, self.runs // 20, batch) for budget in BUDGETS}
            rounds = pl.concat(found.values())["rounds"]
            note = f"{fmean(rounds):.1f} rounds, at most {rounds.max()}"
            show(name, {budget: fmean(runs["claimed"]) for budget, runs in found.items()}, note)

    def small(self) -> None:
        print("\nSubsamples of 481 items: budget, method, labels used, items left to the machine")
        cases = [Case(each.folder, each.error, subsample=(481, seed)) for each in self.cases for seed in range(2)]
        for budget in (165, 400):
            for method in ("ladder", "fixed"):
                found = over(cases, budget, self.runs // 10, method=method)
                note = f"unchecked rows over target in {fmean(found['unchecked false']):.1%}"
                print(f"  {budget} {method:7} {fmean(found['labels']):4.0f} {fmean(found['unchecked']):4.0f}  {note}")

    def sources(self) -> None:
        folder = self.data / "boolq_gpt4o"
        names = ("model", *models(folder))
        heading("boolq_gpt4o at error 0.1")
        single = {name: [Case(folder, 0.1, (name,))] for name in names}
        best = max(names, key=lambda name: curve(single[name], self.runs // 5, (400,))[400])
        alone = {name: curve(single[name], self.runs // 2, (*BUDGETS, 1600, 3200)) for name in ("model", best)}
        for name, found in alone.items():
            show(f"{name} alone", found)
        tiers = ("llama70b", "model", "o3")
        together = {"all pooled": Case(folder, 0.1, names), " > ".join(tiers): Case(folder, 0.1, tiers, cascade=True)}
        for title, case in together.items():
            found = curve([case], self.runs // 2)
            show(title, found, ", ".join(f"{label_ratio(found, peer):.2f}x {name}" for name, peer in alone.items()))

    def scores(self) -> None:
        heading("Sets with at most 30 confidences")
        cases = [each for each in self.cases if read(each.folder / "items.csv")["model_confidence"].n_unique() <= 30]
        options = {"confidence alone": {}, "calibrate: true": {"calibrate": True}, "distill: text": {"distill": "text"}}
        for name, keys in (options | {"both": {"calibrate": True, "distill": "text"}}).items():
            show(name, curve(cases, self.runs // 5, **keys))

    def needed(self) -> None:
        """Each time status gives a likely number, against the labels that the run then took to be met."""
        ratios: dict[str, list[float]] = {"before any label": [], "after every 10th": []}
        for case in self.cases:
            with project(case, 400) as opened:
                with opened._session.reading() as view:
                    setup = view.setup
                reference, _ = Reference.of(opened._reference(case.folder / "human.csv"), setup)
                for seed in range(self.runs // 10):
                    each = needed_over_taken(SimulatedRun(setup, reference, seed))
                    ratios["before any label"] += each[:1]
                    ratios["after every 10th"] += each[1:]
        print("\nLabels still needed: share of statements within a factor of 1.5, and the median ratio to the truth")
        for when, found in ratios.items():
            print(f"  {when:34} {fmean(1 / 1.5 <= ratio <= 1.5 for ratio in found):7.2f} {np.median(found):7.2f}")


def needed_over_taken(study: SimulatedRun) -> list[float]:
    """Before every 10th label, what was said to be needed over what it took; empty if the contract was never met."""
    claim, said, done = study.setup.claims[0], {}, 0
    with study.step():
        while labels := study.draw(1):
            if done % 10 == 0:
                said[done] = study.outcome(claim)["labels_needed"]
            study.hand_in(labels)
            done += 1
            if results.Standing(study, claim).certified:
                return [needed / (done - when) for when, needed in said.items()]
    return []


def draw(curves: dict[str, Curve], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, values in curves.items():
        shown = {budget: coverage for budget, coverage in values.items() if budget <= 1600}
        ours = name not in PEERS.values()
        axes.plot(list(shown), list(shown.values()), "o-" if ours else "s--", label=name, linewidth=1 + ours)
    axes.set(xscale="log", xlabel="Budget of human labels", ylabel="Mean share of the pool certified", ylim=(0, 0.75))
    axes.set_xticks([*BUDGETS, 1600], [f"{budget:,}" for budget in (*BUDGETS, 1600)])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parts = ("peers", "sheets", "small", "sources", "scores", "needed")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=100, help="For each case and budget; the later parts use fewer.")
    parser.add_argument("--only", default=",".join(parts), help=f"Some of {','.join(parts)}.")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    if options.runs < 20:
        parser.error("--runs must be at least 20")
    bench = Bench(options.data.resolve(), options.runs, options.plot)
    for part in options.only.split(","):
        getattr(bench, part)()
    print(f"\n{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()

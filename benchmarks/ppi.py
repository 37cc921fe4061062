"""Width, coverage and speed of `ppi` at 90%, beside people-only Wilson intervals and ppi_py.

python -m benchmarks.ppi DATA [--runs 200] [--only widths|sharing|together|speed]
"""

import argparse
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import ppi_py
from scipy.stats import hypergeom, norm

from benchmarks.rate_pools import Case, judged, markdown
from potato_engine import stats
from potato_engine.stats.kernels.exact_limits import counted_limit

SHARE = {"id": "share", "kind": "ppi"}
Z = norm.ppf(0.95)
PEER_LABELS = 10
"""ppi_py takes one label a call, so on sets with many it is given this many, evenly spaced."""


def wilson_width(failures, size, labels, *, finite=False):
    """The expected width of the Wilson interval on a uniform sample; `finite` corrects for the pool's size."""
    count = np.arange(labels + 1)
    worth = labels * (size - 1) / (size - labels) if finite else labels
    widths = 2 * Z * np.sqrt(count / labels * (1 - count / labels) * worth + Z**2 / 4) / (worth + Z**2)
    distinct, index = np.unique(failures, return_inverse=True)
    return (hypergeom.pmf(count, size, distinct[:, None], labels) @ widths)[index].mean()


def ours(case, budget, runs, contracts=(SHARE,)):
    """The labels read, and the intervals' mean width and coverage."""
    reports = [case.run(list(contracts), budget, seed)["contracts"][0] for seed in range(runs)]
    width = np.mean([each["high"] - each["low"] for report in reports for each in report["intervals"]])
    return reports[0]["labels_read"], width, np.mean([list(report["covered"].values()) for report in reports])


def peer(truth, answer, labels, runs):
    """ppi_py's mean width and coverage, on uniform samples."""
    rng, results = np.random.default_rng(0), []
    for _ in range(runs):
        drawn = np.zeros(len(truth), dtype=bool)
        drawn[rng.choice(len(truth), labels, replace=False)] = True
        with np.errstate(all="ignore"):
            (low,), (high,) = ppi_py.ppi_mean_ci(1.0 * truth[drawn], 1.0 * answer[drawn], 1.0 * answer[~drawn])
        results.append((np.nan_to_num(high - low), low <= truth.mean() <= high))
    return np.mean(results, axis=0)


def widths(data, runs):
    def rows(budget):
        found = []
        for name in pl.read_csv(data / "INDEX.csv").drop_nulls("model_error")["name"]:
            case = Case.shared(data / name)
            truth, answer = (case.frame[column].fill_null("").to_numpy() for column in ("truth", "answer"))
            names = case.schema["labels"]
            failures, size = np.array([(truth == label).sum() for label in names]), len(truth)
            # With many labels, one run already averages many intervals.
            repeats = max(runs // max(len(names) // 20, 1), 10)
            labels, width, coverage = ours(case, budget, repeats)
            some = np.arange(len(names))[:: -(-len(names) // PEER_LABELS)]
            theirs = np.mean([peer(truth == names[k], answer == names[k], labels, runs) for k in some], axis=0)
            ratios = [width / wilson_width(failures, size, labels, finite=finite) for finite in (False, True)]
            found.append([*ratios, coverage, theirs[0] / wilson_width(failures[some], size, labels), theirs[1]])
            yield [name, len(names), labels, *found[-1]]
        yield ["mean", "", "", *np.mean(found, axis=0)]

    columns = ["set", "classes", "labels", "width ÷ Wilson", "÷ finite-pool Wilson", "coverage"]
    for budget in (50, 400):
        markdown(f"A budget of {budget}", [*columns, "ppi_py ÷ Wilson", "ppi_py coverage"], rows(budget))


def sharing(data, runs):
    def rows(budget):
        found = []
        for name, error in (
            ("20news", 0.05),
            ("imdb", 0.05),
            ("boolq_gpt4o", 0.2),
            ("mmlu_gpt4turbo_graded", 0.1),
            ("stance", 0.2),
            ("politeness", 0.2),
        ):
            case, ladder = Case.shared(data / name), {"id": "accuracy", "kind": "selective_risk", "error": error}
            alone = np.mean([case.run([ladder], budget, seed)["contracts"][0]["coverage"] for seed in range(runs)])
            both = [case.run([SHARE, ladder], budget, seed)["contracts"] for seed in range(runs)]
            width = np.mean([each["high"] - each["low"] for share, _ in both for each in share["intervals"]])
            covered = np.mean([list(share["covered"].values()) for share, _ in both])
            kept, false = np.mean([(rule["coverage"], bool(rule.get("false_claim"))) for _, rule in both], axis=0)
            found.append([width / ours(case, budget, runs)[1], covered, alone, kept, false])
            yield [name, f"{error:g}", *found[-1]]
        yield ["mean", "", *np.mean(found, axis=0)]

    columns = ["set", "error", "ppi width ÷ alone", "ppi coverage", "kept alone", "kept sharing", "false certificates"]
    for budget in (200, 400):
        markdown(f"ppi and selective_risk on one budget of {budget}", columns, rows(budget))


def together(data, runs):
    def rows():
        for name in ("imdb", "boolq_gpt4o", "stance", "20news"):
            case = Case.shared(data / name)
            group = np.random.default_rng(0).choice(3, len(case.frame), p=[0.6, 0.3, 0.1]).astype(str)
            case, alone = Case(case.frame.with_columns(group=group), case.schema), ours(case, 400, runs)[1]
            others = ({"label": case.schema["labels"][0]}, {"by": "group"})
            yield [name, *(ours(case, 400, runs, [SHARE, SHARE | {"id": "other"} | k])[1] / alone for k in others)]

    columns = ["set", "beside one label's share", "beside three groups"]
    markdown("Two ppi contracts on one budget of 400: width ÷ alone", columns, rows())


def speed(*_):
    forget = counted_limit.cache_clear

    def rows():
        for size in (10_000, 1_000_000):
            truth, answer = (1.0 * each for each in judged(0.2, 0.9, 0.1, size))
            arrays = truth[:400], answer[:400], answer[400:]
            functions = (ppi_py.ppi_mean_ci, stats.ppi_plus_plus, stats.share_interval)
            yield [
                f"{size:,}",
                *(
                    1e3 * min(timeit.repeat(partial(f, *arrays), forget, time.process_time, number=1, repeat=30))
                    for f in functions
                ),
            ]

    markdown(
        "Milliseconds for one interval from 400 labels", ["items", "ppi_py", "ppi_plus_plus", "share_interval"], rows()
    )


def main():
    parts = {part.__name__: part for part in (widths, sharing, together, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name, part in parts.items():
        if options.only in (None, name):
            part(options.data, options.runs)


if __name__ == "__main__":
    main()

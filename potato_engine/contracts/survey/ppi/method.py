"""For a paper's methods section: what one test of a rate or a mean did, and nothing that it did not."""

from collections.abc import Iterator

from potato_engine.contracts.base import Method
from potato_engine.contracts.survey.ppi.judge import Estimator
from potato_engine.contracts.survey.ppi.words import SCOPES
from potato_engine.stats.kernels.lines import Line

_REFERENCES = {
    "Fisch et al., 2024": "Fisch, Maynez, Hofer, Dhingra, Globerson and Cohen (2024). Stratified Prediction-Powered "
    "Inference for Hybrid Language Model Evaluation. arXiv:2406.04291.",
    "Angelopoulos et al., 2023": "Angelopoulos, Duchi and Zrnic (2023). PPI++: Efficient Prediction-Powered Inference. "
    "arXiv:2311.01453.",
    "Wilson, 1927": "Wilson (1927). Probable inference, the law of succession, and statistical inference. JASA 22.",
    "Waudby-Smith and Ramdas, 2024": "Waudby-Smith and Ramdas (2024). Estimating means of bounded random variables by "
    "betting. JRSS B 86(1).",
    "Cochran, 1977": "Cochran (1977). Sampling Techniques, third edition. Wiley.",
    "Hoeffding, 1963": "Hoeffding (1963). Probability inequalities for sums of bounded random variables. JASA 58.",
    "Korn and Graubard, 1998": "Korn and Graubard (1998). Confidence intervals for proportions with small expected "
    "number of positive counts estimated from survey data. Survey Methodology 24.",
}


def described(estimator: Estimator) -> Method:
    text = " ".join(_sentences(estimator))
    return Method(text, [reference for name, reference in _REFERENCES.items() if name in text])


def _sentences(estimator: Estimator) -> Iterator[str]:
    settings, plan = estimator.settings, estimator.plan
    units = f"pairs of items with the same {settings.pair_by}" if settings.pair_by else "items"
    size = f"{int(estimator.read.sum()):,} {units}"
    if not plan.own_sample:
        cuts = {
            settings.grouping: len(plan.groups) > 1,
            "the machine's answers": len(plan.regions) > len(plan.groups),
        }
        by = " and by ".join(name for name, used in cuts.items() if used)
        yield f"The sample was {size}, drawn {f'in fixed numbers from strata by {by}' if by else 'uniformly'}."
    else:
        weighted = any(weight != 1 for weight in estimator.counts.weight)
        how = ", each weighted by the inverse of its chance of being drawn" if weighted else ""
        yield f"The sample was {size}{how}."
    if estimator.whole:
        yield f"The pool's own figure is from {int(estimator.whole.read.sum()):,} items, drawn regardless of group."
    if settings.values:
        yield f"Labels were scored as {', '.join(f'{name} = {value:g}' for name, value in settings.values.items())}."
    if settings.method == "ppi++":
        yield "We used PPI++ with its Wald interval (Angelopoulos et al., 2023), or a wider one where that collapsed."
    else:
        yield (
            "We averaged people's labels within strata of the machine's answers and weighted each stratum by its size, "
            "a form of stratified prediction-powered inference (Fisch et al., 2024)."
        )
        parts = filter(None, (estimator, estimator.whole))
        limits = {line.scope: _limits(each, line, each.counted(line)) for each in parts for line in each.lines}
        for kind in dict.fromkeys(limits.values()):
            scopes = " and ".join(SCOPES[scope] for scope, used in limits.items() if used == kind)
            yield f"Intervals{f' for {scopes}' if len(set(limits.values())) > 1 else ''} used {kind}."
        how = "to the variance of double sampling for stratification (Cochran, 1977), with a margin for skew"
        if settings.exact and not settings.group_by:
            how = "by a finite-sample bound on the pool's distance from it (Hoeffding, 1963)"
        yield f"For the population that the pool was drawn from, they were widened {how}."
    if settings.group_by:
        yield f"Variances were inflated for clusters of {settings.group_by} (Korn and Graubard, 1998)."
    if settings.gated:
        widened = "" if estimator.about(estimator.lines[0]) == "pool" else ", widened for the population"
        yield f"The gate was a one-sided test by {_limits(estimator, estimator.lines[-1], exact=True)}{widened}."


def _limits(estimator: Estimator, line: Line, exact: bool) -> str:
    if exact:
        betting = "finite-sample bounds by betting (Waudby-Smith and Ramdas, 2024)"
        return "exact hypergeometric tails" if line.strata.countable(line.contrast) else betting
    if line.strata.is_counts or estimator.least_coverage:
        return "the stratified score test (after Wilson, 1927)"
    return "a normal margin, widened for extreme items that the sample may have missed"

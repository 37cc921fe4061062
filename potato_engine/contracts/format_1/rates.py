"""Format 1 gave rates by score limits, and `cmle` by a profile likelihood."""

import math

from scipy.optimize import brentq
from scipy.special import chdtri

from potato_engine.arrays import Floats
from potato_engine.contracts.survey.cmle.judge import Constrained, Fits
from potato_engine.contracts.survey.cmle.planner import CmleContract
from potato_engine.contracts.survey.ppi.contract import PpiContract
from potato_engine.contracts.survey.ppi.judge import Estimator, RateFigure
from potato_engine.stats.constrained_mle import Likelihood, inside
from potato_engine.stats.kernels.interval import Interval, tail
from potato_engine.stats.kernels.lines import Line


class _Line(Line):
    def approximate(self, alpha: float) -> Floats:
        return self.scaled(self.strata.score_limits(self.contrast, alpha, self.inflation))


class _Estimator(Estimator):
    line_type = _Line
    least_coverage = 0.85
    unseen_clusters = 0

    @property
    def exact_gates(self) -> bool:
        return True

    def _is_cheap(self, line: Line) -> bool:
        return False

    def _of_pool(self, line: Line) -> Floats:
        return self.wald(line) if self.settings.method == "ppi++" else super()._of_pool(line)

    @property
    def _is_self_weighting(self) -> bool:
        return self.plan.own_sample


class PpiContract1(PpiContract):
    estimator_type = _Estimator


class _Constrained(Constrained):
    def _levels(self) -> tuple[float, float]:
        return tail(self.settings.confidence), tail(self.settings.confidence)

    def _free(self, figure: RateFigure) -> RateFigure:
        return figure

    def interval(self, fits: Fits, free: Interval) -> Interval:
        ends = [profile_limit(each, end, self.settings.confidence) for each in fits.likelihoods for end in (0.0, 1.0)]
        ends += fits.within((free.low, free.high), self._level) or ()
        return Interval(fits.likelihoods[0].estimate, min(ends), max(ends))


def profile_limit(likelihood: Likelihood, end: float, confidence: float) -> float:
    """The end of the profile-likelihood interval on the side of `end`, 0 or 1.

    The cut-off is χ²₁ at 1 − α/2, not 1 − α: with the truth on a corner of the bounds the usual one undercovers.
    """
    radius = math.sqrt(chdtri(1, tail(confidence)))

    def excess(rate: float) -> float:
        return math.sqrt(2 * max(likelihood.peak.height - likelihood.profile(rate).height, 0)) - radius

    if excess(inside(end)) <= 0:
        return end
    return float(brentq(excess, inside(likelihood.estimate), inside(end), xtol=1e-8))


class CmleContract1(CmleContract):
    plain_type = PpiContract1
    constrained_type = _Constrained

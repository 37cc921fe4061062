"""The coverage that a ladder's next test would reach, by budget and target."""

from dataclasses import replace

import numpy as np

from potato_engine.config.contracts.selective_risk import SelectiveRisk
from potato_engine.contracts.base import Givens, UnplannableError
from potato_engine.contracts.keep.advice import Advisor
from potato_engine.contracts.keep.choice import choose_scorer
from potato_engine.contracts.outlook import Forecast, Outlook
from potato_engine.scoring.ranking import Ranking


def forecast(settings: SelectiveRisk, outlook: Outlook, accuracy: float | None) -> Forecast:
    if outlook.refusal:
        raise outlook.error(outlook.refusal)
    labels, share = outlook.labels, outlook.share
    rows, truth = np.array(list(labels), dtype=np.int64), np.array(list(labels.values()), dtype=np.float64)
    fresh = np.ones(len(outlook.inputs.pool), dtype=bool)
    ranking, complete = _ranking(settings, outlook, Givens(share.alpha, 0, False, fresh, rows, truth))
    known = ~np.isnan(ranking.score[rows] + truth)
    rows, truth = rows[known], truth[known]
    outlook.check_basis(len(rows), accuracy)
    wrong = settings.is_wrong(outlook.inputs.machine.question, ranking.label[rows], truth)
    advisor = Advisor(settings, ranking if complete else _filled(ranking), fresh, rows, wrong, accuracy)
    return Forecast(
        contract=outlook.id,
        test=share.number,
        alpha=share.alpha,
        accuracy=accuracy or round(1 - float(advisor.curves.mean(advisor.curves.risks[:, -1])), 3),
        labels=0 if accuracy else len(rows),
        answered=complete,
        rows=advisor.forecast(share.alpha),
    )


def _ranking(settings: SelectiveRisk, outlook: Outlook, givens: Givens) -> tuple[Ranking, bool]:
    """The order that a test would climb, and whether all its answers are in."""
    machine = outlook.inputs.machine
    try:
        scorer = choose_scorer(settings, outlook.inputs, givens)
    except UnplannableError as error:
        raise outlook.error(error) from None
    complete = all(machine.sources[name].asked[rows].all() for name, rows in scorer.needs(machine).items())
    ranking = scorer.rank(outlook.inputs.pool, machine)
    if complete and not len(ranking.order):
        raise outlook.error("no item has both an answer and a confidence. See `label status`.")
    return ranking, complete


def _filled(ranking: Ranking) -> Ranking:
    """Give the unanswered items the scores of the answered ones in turn or, if there are none, a score each."""
    score, missing = ranking.score.copy(), np.isnan(ranking.score)
    score[missing] = np.resize(score[~missing], missing.sum()) if len(ranking.order) else np.arange(len(score))
    return replace(ranking, score=score, label=np.nan_to_num(ranking.label))

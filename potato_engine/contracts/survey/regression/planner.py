"""Not trusted: the size of a regression's uniform sample. The judge refuses again what this lets through."""

import math

import polars as pl

from potato_engine.contracts.base import Givens, UnplannableError
from potato_engine.contracts.survey.regression.terms import Terms
from potato_engine.stats.kernels.debiased import LEAST_IN_GROUP, TooFewLabelsError, check_size
from potato_engine.stats.kernels.design import Categories
from potato_engine.tables.pool import Pool
from potato_engine.text import quoted

_DEFAULT_LABELS = 400
_LEAST_CLUSTERS = 6
_SPARE = 2.5
"""A group that expects this many times its least number of labels gets too few about once in 200 samples."""


def default_labels(terms: Terms) -> int:
    try:
        check_size(terms.design, _DEFAULT_LABELS, _SPARE * LEAST_IN_GROUP)
    except TooFewLabelsError as error:
        # People are not asked for much more than usual without a budget that says so.
        return min(error.needed(_DEFAULT_LABELS), 2 * _DEFAULT_LABELS)
    return _DEFAULT_LABELS


def check_clusters(terms: Terms, pool: Pool) -> None:
    """Ask for `group_by` if a predictor is constant within a column of repeated ids.

    Errors that take such items as independent are far too small (Moulton, 1990).
    """
    if terms.settings.group_by:
        return
    for name in pool.table.columns:
        ids = pool.table[name].filter(terms.kept).replace("", None)
        repeated = ids.is_duplicated() & ids.is_not_null()
        ids = ids.filter(repeated)
        clusters, is_measure = ids.n_unique(), (ids.cast(pl.Float64, strict=False) % 1 > 0).any()
        if name in terms.settings.columns() or is_measure or clusters < _LEAST_CLUSTERS or 4 * len(ids) < len(repeated):
            continue
        for predictor, values in terms.design.predictors.items():
            # A column with no more values than a predictor has categories is that predictor under another name.
            if values is None or (isinstance(values, Categories) and len(values.names) >= clusters):
                continue
            given = pl.Series(values.codes if isinstance(values, Categories) else values).filter(repeated)
            if given.n_unique() > 1 and pl.DataFrame({"id": ids, "value": given}).n_unique() == clusters:
                raise UnplannableError(
                    f"Are items with the same {quoted(name)} alike? They always have the same {quoted(predictor)}, so "
                    f"chance could pass for an effect. If so, or if unsure, add group_by: {quoted(name)} to the "
                    f"contract. If each item is independent, add group_by: {quoted(pool.id_key)}."
                )


def size(terms: Terms, givens: Givens) -> int:
    items, own = len(terms.design.answers), givens.own_rows
    labels = min(givens.labels, items) if own is None else int(terms.kept[own].sum())
    # The chance of too few shrinks as the sample nears the whole pool.
    spare = 1 if own is not None else 1 + (_SPARE - 1) * math.sqrt(1 - labels / items)
    try:
        check_size(terms.design, labels, spare * LEAST_IN_GROUP)
    except TooFewLabelsError as error:
        needed = error.needed(max(labels, 1))
        if needed > items or own is not None:
            raise UnplannableError(str(error)) from error
        remedy = f"With no other change, raise budgets.human_labels to {needed:,}."
        raise UnplannableError(f"{error} {remedy}", needed, larger_budget=True) from error
    return labels

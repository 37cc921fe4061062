"""Phrases that the claims about a panel share."""

from potato_engine.contracts.panel.judge import PanelPlan
from potato_engine.contracts.words import with_confidence

SAME_PEOPLE = "The claim is about the people who labelled the sample, each on their own and blind to the answers."


def subject(plan: PanelPlan) -> str:
    return "The pooled model" if plan.source is None else f'Source "{plan.source}"'


def level_and_scope(confidence: float, plan: PanelPlan) -> str:
    scope = f" This is about all but the {plan.left_out:,} items that were seen before the test."
    return f"{with_confidence(confidence)}.{scope if plan.left_out else ''}"

"""What a contract sets out to show, for a reader who has no test to look at."""

from potato_engine.config.base import ContractSettings
from potato_engine.config.question import Question
from potato_engine.config.selective_risk import SelectiveRisk


def aim_of(settings: ContractSettings, question: Question) -> str:
    """Most kinds are summed up by the first line of their reference."""
    aim = (type(settings).__doc__ or "").partition("\n")[0].removesuffix(".")
    leeway = ""
    if isinstance(settings, SelectiveRisk):
        start = "Label every item" if settings.scope == "dataset" else "Keep the surest machine labels"
        where, leeway = " in each class" if settings.per_class else "", question.leeway(settings.tolerance)
        aim = f"{start}: at most {100 * settings.error:g}% wrong{where}"
    return f"{aim}, with {100 * settings.confidence:g}% confidence.{leeway}"

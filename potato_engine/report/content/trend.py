"""Each contract's result from wave to wave."""

from collections.abc import Iterator, Mapping
from typing import Any

from potato_engine.blocks import Grid, Plot
from potato_engine.engine.summary import Summary, WaveReport
from potato_engine.report.content.figures import basis_of, in_shares, interval_name, listed
from potato_engine.report.content.plots import interval_plot
from potato_engine.report.phrases import MISSING, figure, share


def trend_of(summary: Summary, latest: Mapping[str, Any]) -> Iterator[Grid | Plot]:
    """A contract's results by wave, latest first, as a table and then a plot. Nothing until there are two waves."""
    if len(waves := summary.get("waves", [])[::-1]) < 2:
        return
    points = [(wave, each, _point(each)) for wave in waves for each in wave["contracts"] if each["id"] == latest["id"]]
    what, shares = next(((point["name"], point["shares"]) for *_, point in points if point), ("result", True))
    rows = [_row(wave, contract, point, what) for wave, contract, point in points]
    yield Grid("By wave", ["wave", "state", what, "items", "human labels"], rows)
    spans = [point | {"name": wave["name"]} for wave, _, point in points if point.get("name") == what]
    yield from interval_plot(f"By wave: {what}", spans, shares=shares, target=latest.get("target"))


def _point(contract: Mapping[str, Any]) -> dict[str, Any]:
    """A contract's main figure: the difference or first interval, or else how much of the pool the machine labels."""
    if intervals := listed(contract, "intervals"):
        main = next((each for each in intervals if each.get("difference")), intervals[0])
        span = {key: main[key] for key in ("estimate", "low", "high")}
        # The name keeps a figure of one wave's items apart from those of their population.
        name = interval_name(main) + (", of the wave's items" if main.get("about") == "pool" else "")
        return {"name": name, "shares": in_shares(contract), **span}
    if basis_of(contract) and (kept := contract.get("coverage")) is not None:
        return {"name": "machine answers kept", "shares": True, "estimate": kept, "low": kept, "high": kept}
    return {}


def _row(wave: WaveReport, contract: Mapping[str, Any], point: Mapping[str, Any], what: str) -> list[str]:
    result = MISSING
    if point:
        spell = share if point["shares"] else figure
        result = spell(point["estimate"]) if point["name"] == what else f"{point['name']}: {spell(point['estimate'])}"
        if point["low"] != point["high"]:
            result += f" ({spell(point['low'])} to {spell(point['high'])})"
    return [wave["name"], contract["state"], result, figure(wave["items"]), figure(wave["human_labels"])]

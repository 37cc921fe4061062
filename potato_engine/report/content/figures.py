"""The tables and facts that status and the certificate both show."""

from collections.abc import Mapping, Sequence
from typing import Any

from potato_engine.engine.summary import BudgetReport, ContractReport, PositionReport, TestRecord
from potato_engine.report.blocks import Grid
from potato_engine.report.phrases import MISSING, dollars, figure, share
from potato_engine.text import counted

ABOUT = {"pool": "these items", "population": "all items like these"}


def listed(contract: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    """A kind's `curve`, `intervals` or `tables`; empty if it gives none."""
    return contract.get(key) or []


def basis_of(contract: Mapping[str, Any]) -> TestRecord | None:
    """The test that its state, claim and figures come from."""
    return None if contract["basis"] is None else contract["tests"][contract["basis"]]


def in_shares(contract: Mapping[str, Any]) -> bool:
    """Whether its intervals are shares, shown as percentages."""
    return contract.get("unit") == "share"


def interval_name(interval: Mapping[str, Any]) -> str:
    return f"{interval['name']}{' (conditional)' if interval.get('conditional') else ''}"


def result_tables(contract: ContractReport) -> list[Grid]:
    """The contract's intervals, then the tables of its kind."""
    tables = [
        Grid(table["title"], table["columns"], [[figure(cell) for cell in row] for row in table["rows"]])
        for table in listed(contract, "tables")
    ]
    return [table for table in [_intervals(contract), *tables] if table.rows]


def _intervals(contract: Mapping[str, Any]) -> Grid:
    intervals = listed(contract, "intervals")
    notes = []
    if contract["state"] != "met":
        notes.append("provisional, not certified" if contract.get("provisional") else "not certified")
    if any(interval.get("conditional") for interval in intervals):
        notes.append("a conditional one holds only if the judge is within the stated bounds")
    title = f"Intervals ({'; '.join(notes)})" if notes else "Intervals"
    return interval_table(title, intervals, shares=in_shares(contract))


def interval_table(title: str, intervals: Sequence[Mapping[str, Any]], *, shares: bool) -> Grid:
    """An interval stands in the column of what it is about."""
    found = {about for each in intervals for about in _by_subject(each)}
    subjects = [about for about in ("interval", *ABOUT) if about in found]
    columns = ["of", "estimate", *(ABOUT.get(about, about) for about in subjects), "machine only", "people only"]
    return Grid(title, columns, [_interval_row(each, subjects, shares=shares) for each in intervals])


def _by_subject(interval: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    wider = {"population": interval["population"]} if "population" in interval else {}
    return {interval.get("about", "interval"): interval} | wider


def _interval_row(interval: Mapping[str, Any], subjects: Sequence[str], *, shares: bool) -> list[str]:
    """A difference has its sign, and between shares is in points."""
    difference = interval.get("difference", False)

    def spell(value: float | None) -> str:
        text = share(value) if shares else figure(value)
        if not difference or value is None:
            return text
        return ("+" if value > 0 else "") + text.removesuffix("%")

    def span(of: Mapping[str, Any]) -> str:
        return f"{spell(of['low'])} to {spell(of['high'])}"

    cells = {
        about: span(each) + (", includes 0" if difference and each["low"] <= 0 <= each["high"] else "")
        for about, each in _by_subject(interval).items()
    }
    return [
        interval_name(interval),
        spell(interval["estimate"]) + (" points" if difference and shares else ""),
        *(cells.get(about, MISSING) for about in subjects),
        spell(interval.get("machine_only")),
        f"{spell(people['estimate'])} ({span(people)})" if (people := interval.get("people_only")) else MISSING,
    ]


def position_bias(bias: PositionReport) -> str:
    return (
        f"of {counted(bias['pairs'], 'pair')} judged in both orders, {share(bias['consistent'])} got the same verdict; "
        f"whichever came first won {share(bias['first'])}, and whichever came second {share(bias['second'])}"
    )


def budget_spent(contract: ContractReport) -> str:
    """As a share, since "0.06 of 0.1" under a target of 10% reads as the measured error."""
    return f"{contract['alpha_spent'] / (1 - contract['confidence']):.0%}"


def budget_facts(budgets: BudgetReport, human_labels: int) -> list[tuple[str, str]]:
    used = budgets["human_labels_used"]
    labels = f"{used:,}" + ("" if budgets["human_labels"] is None else f" of {budgets['human_labels']:,}")
    if human_labels > used:
        labels += f", and {human_labels - used:,} outside the budget"
    facts = [("Human labels", labels)]
    for name, spent, cap in (
        ("Spent on people", budgets["human_usd_spent"], budgets["human_usd"]),
        ("Spent on models", budgets["model_usd_spent"], budgets["model_usd"]),
    ):
        if spent or cap is not None:
            facts.append((name, dollars(spent or 0) + ("" if cap is None else f" of {dollars(cap)}")))
    if budgets["saved_usd"]:
        facts.append(("Saved", f"{dollars(budgets['saved_usd'])}, against people labelling every item"))
    return facts

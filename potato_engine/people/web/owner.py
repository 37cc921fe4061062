"""The owner's page."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from potato_engine.engine.output.review import Review
from potato_engine.engine.summary import Summary
from potato_engine.people.review import confusions, hidden_note, said
from potato_engine.people.sitting import Room
from potato_engine.people.store import OWNER, Store
from potato_engine.people.web.exchange import Exchange
from potato_engine.text import argument, counted, fold, listed

_ITEMS = 50
"""The most disagreements that the page shows, and the most notes."""

_TEMPLATE = Environment(
    loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
).get_template("owner.html")


@dataclass(frozen=True)
class Owned:
    """What only the owner may see of a project."""

    config: Path
    status: Callable[[], Summary]
    review: Callable[[], Review]
    render_contracts: Callable[[Summary], str]
    """Draws the contracts as the certificate does, for a page that has the `stylesheet`."""
    stylesheet: Path


class Person(NamedTuple):
    name: str
    revoked: bool
    facts: dict[str, str]


class OwnerPage:
    def __init__(self, owned: Owned, room: Room, exchange: Exchange, store: Store) -> None:
        self._owned, self._room, self._exchange, self._store = owned, room, exchange, store
        self.stylesheet = owned.stylesheet

    def render(self) -> str:
        self._room.follow()
        summary, review, desk = self._owned.status(), self._owned.review(), self._room.desk
        shown, doubts = review.disagreements[:_ITEMS], review.doubts[:_ITEMS]
        tasks = desk.show([*(each.id for each in shown), *(each.id for each in doubts)])
        return _TEMPLATE.render(
            title=summary["task"] or desk.title,
            problem="",
            summary=summary,
            warnings=[*summary["warnings"], *self._room.missing_images()],
            step=next_step(summary, desk.workloads([OWNER])[OWNER].left, self._owned.config),
            contracts=self._owned.render_contracts(summary),
            people=list(self._people(summary)),
            review=review,
            doubts=doubts,
            disagreements=shown,
            hidden=hidden_note(review.hidden),
            confusions=confusions(review.disagreements),
            parts={task.id: msgspec.json.encode(self._exchange.parts(OWNER, task)).decode() for task in tasks},
            said=said,
            counted=counted,
        )

    def render_problem(self, error: Exception) -> str:
        return _TEMPLATE.render(title=self._room.desk.title, problem=str(error))

    def _people(self, summary: Summary) -> Iterator[Person]:
        reports = {fold(each["name"]): each for each in summary["people"]["annotators"]}
        holders = {fold(each["name"]): each for each in summary.get("holders", [])}
        revoked = self._store.revoked()
        known = [
            *self._store.annotators(),
            *(each["name"] for each in (*reports.values(), *holders.values())),
            *revoked,
        ]
        for key, name in {fold(name): name for name in known}.items():
            facts = {"Labels": "0"}
            if report := reports.get(key):
                facts = {"Labels": f"{report['labels']:,}", "Can't tell": f"{report['skipped']:,}"}
                if report["seconds_per_item"] is not None:
                    facts["Seconds an item"] = f"{report['seconds_per_item']:.1f}"
                if report["agreement"] is not None:
                    facts["Agrees with others"] = f"{report['agreement']:.0%}"
            right, tried = self._room.practice.score(name)
            if tried:
                facts["Practice right"] = f"{right} of {tried}"
            if holder := holders.get(key):
                ids, minutes = holder["first_ids"][:5], max((holder["until"] - time.time()) / 60, 1)
                span = counted(round(minutes), "minute") if minutes < 120 else counted(round(minutes / 60), "hour")
                more = ", …" if holder["items"] > len(ids) else ""
                facts["Holds"] = f"{counted(holder['items'], 'item')} ({listed(ids)}{more}) for up to {span}"
            yield Person(name, key in map(fold, revoked), facts)


class OwnerStep(NamedTuple):
    title: str
    reason: str
    commands: tuple[str, ...]


def next_step(summary: Summary, left: int, config: Path) -> OwnerStep:
    """What the owner should do next. `left` is about how many items the pages have yet to hand out."""
    name = argument(config)
    command, states = summary["next"].replace("{config}", name), {each["state"] for each in summary["contracts"]}
    action, rest = summary["step"]["action"], summary["step"]["rest"]
    if action in ("new_test", "amend"):
        title = "Amend the test" if action == "amend" else "Start a new test"
        return OwnerStep(title, "More labels cannot meet the contract until then.", (command,))
    if action == "run":
        reason = "It gets any missing answers first. Labels can count once it has run."
        return OwnerStep("Plan the test", reason, (command,))
    if action == "add_person":
        reason = "More labels would help, but the items left need somebody who has not seen them."
        return OwnerStep("Add a person", reason, (f"label links {name} --add NAME",))
    if rest and not left:
        reason = "More labels would help, but the budget is used up. Raise budgets.human_labels, or serve again with:"
        return OwnerStep("Allow more labels", reason, (f"label serve {name} --rest",))
    if left:
        reason = f"More labels would help: about {counted(left, 'item')} left. This lists the links to send out."
        return OwnerStep("Let people label", reason, (f"label links {name}",))
    if states == {"met"}:
        commands = f"label certificate {name} -o certificate.html", f"label export {name} labels.csv"
        return OwnerStep("Take the results", "Every contract is met, and no more labels are needed.", commands)
    if states and summary["human_labels"]:
        reason = (
            "More labels would not help as things stand. Each contract's status says whether a larger budget would. "
            "If not, read the disagreements below and improve the prompt or the model. After either change:"
        )
        return OwnerStep("Change something, then test again", reason, (f"label run {name}",))
    reason = "Each contract's status says why." if states else "There is no contract to test."
    return OwnerStep("No labels are needed now", reason, (command,) if command else ())

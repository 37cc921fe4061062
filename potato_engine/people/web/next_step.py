"""The next step as the owner of a running server takes it, and whether more labels would help."""

from pathlib import Path
from typing import NamedTuple

from potato_engine.engine.summary import Summary
from potato_engine.text import argument, counted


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

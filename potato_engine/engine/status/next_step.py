"""The one step that status names."""

import time
from collections.abc import Mapping, Sequence

from potato_engine.engine.certify import planning, rounds
from potato_engine.engine.certify.results import Standing
from potato_engine.engine.queue import dealing, needs
from potato_engine.engine.session.view import View
from potato_engine.engine.summary import Action, NextStep


def _step(action: Action, *, rest: bool = False) -> NextStep:
    return NextStep(action=action, rest=rest)


def next_step(view: View, standings: Sequence[Standing], awaited: set[Action], dev: int) -> NextStep:
    """`awaited` is what the claims wait for, and `dev` the number of dev labels that are still wanted."""
    setup, labels = view.setup, view.index.labels
    label: Action = "sheet" if not setup.pool.shown or (labels and labels[-1].seconds is None) else "annotate"
    if dev:
        return _step(label)
    if awaited & {"amend", "new_test"}:
        return _step("amend" if "amend" in awaited else "new_test")
    if "run" in awaited or len(setup.fixed) < len(setup.inputs) or view.in_dev_mode:
        return _step("run")
    rest = view.affordable() == 0 and bool(rounds.unfinished(view))
    due = [need for need in dealing.first_needs(view, [], 1, rest=rest)[0] if needs.room(view, need.split) != 0]
    states = {each.state for each in standings}
    if any(_is_untouched(view, need) for need in due) or rounds.due(view):
        return _step(label, rest=rest)
    if any(not need.second_opinion or states != {"met"} for need in due):
        return _step("add_person", rest=rest)
    if states <= {"met"}:
        return _step("certificate" if standings else "export")
    stalled = (each.claim for each in standings if each.state == "insufficient")
    if view.affordable() != 0 and any(view.records(claim) and view.has_no_open_plan(claim) for claim in stalled):
        return _step("new_test")
    if labels:
        return _step("review")
    return _step("plan" if any(each.contract.limit() for each in setup.claims) else "none")


def _is_untouched(view: View, need: needs.Need) -> bool:
    return not (need.second_opinion or needs.barred(view, need.key, need.schema))


def unless_held(view: View, named: NextStep, held: Mapping[str, tuple[list[str], float]]) -> NextStep:
    """The step, or an import if it would hand out nothing because the items are out on people's sheets."""
    sitting_ends = time.time() + 60 * view.setup.config.labeling_engine.runtime.hold_minutes
    on_sheets = [(item, name) for name, (items, end) in held.items() if end > sitting_ends for item in items]
    if not (on_sheets and named["action"] in ("annotate", "sheet", "add_person")) or rounds.due(view):
        return named
    dev_rows = planning.dev_rows_due(view)
    dealer = dealing.Dealer(view, dev_rows, 1, rest=named["rest"], holds=on_sheets)
    hand = dealer.pick(lambda need: named["action"] == "add_person" or _is_untouched(view, need), set())
    return named if hand.votes else _step("import")

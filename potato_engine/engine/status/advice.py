"""What status tells the user besides the states: a line for each claim, warnings, and the next command."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from potato_engine.config.selective_risk import NUMBER_TOLERANCE, SelectiveRisk
from potato_engine.contracts.base import Advice
from potato_engine.engine.output.labels import rules_for
from potato_engine.engine.queue import dealing, needs
from potato_engine.engine.session.setup import Claim
from potato_engine.engine.session.view import View
from potato_engine.engine.status.agreement import agreement_warning
from potato_engine.engine.status.changes import ways_forward
from potato_engine.engine.summary import ContractReport, PeopleReport
from potato_engine.engine.testing import budgeting, dev_set, planning, rounds
from potato_engine.engine.testing.results import Standing
from potato_engine.text import counted

RUN = "label run {config}"
NEW_TEST = "label run {config} --new-test"
AMEND = "label run {config} --amend"


@dataclass(frozen=True)
class Line:
    advice: Advice
    command: str = ""
    """What the claim waits for, if that is not labelling."""
    changed: list[str] = field(default_factory=list)


def line_for(standing: Standing, dev: int) -> Line:
    """`dev` is the number of dev labels that are still wanted."""
    if standing.state == "stale":
        return _stale(standing)
    if standing.advice is None:
        return _unplanned(standing.view, standing.claim, dev)
    view, claim, running, audit = standing.view, standing.claim, standing.running, standing.audit
    parts, command = [standing.advice.message], ""
    done = running and standing.advice.finished and running.record.id in view.index.spent
    if running and standing.refusal:
        parts.append(f"No new test was started: {standing.refusal.message}")
    elif (
        running and done and not running.claim.contract.finishes and 0 < running.record.limit < (view.setup.budget or 0)
    ):
        parts.append(f"The budget is now larger than this test was planned for. {_price(view, claim)}")
        command = "" if standing.state == "met" or planning.why_no_test(view, claim) else NEW_TEST
    if audit and audit["alarm"]:
        parts = [
            f"Audits of new items found {audit['errors']:,} of {audit['audits']:,} kept labels wrong, which refutes "
            "the claim for them. Add the new items to data_files and run a new test."
        ]
    elif standing.result and standing.result.verdict.met:
        parts.insert(0, standing.result.verdict.claim)
        if audit and audit["audits"]:
            high = audit["error_high"]
            audits = counted(audit["audits"], "audit")
            parts.append(f"No alarm in {audits} of new items, whose error may be up to {high:.0%}.")
    if standing.waiting:
        parts.append(
            f"{standing.waiting:,} changed or new row{'s wait' if standing.waiting > 1 else ' waits'} for a label."
        )
    elif standing.result and standing.result.change and not standing.result.moves:
        parts.append("It stands on the answers that it was run on.")
    if running and (waiting := len(list(needs.second_opinions(view, running)))):
        parts.append(
            f"{waiting:,} skipped or tied item{'s count' if waiting > 1 else ' counts'} against the claim until "
            "another person, named with --annotator, settles it."
        )
    return Line(replace(standing.advice, message=" ".join(filter(None, parts))), command)


def _price(view: View, claim: Claim) -> str:
    share = planning.next_share(view, claim)
    return planning.why_no_test(view, claim) or (
        f"Test {share.number} would use {share.alpha / claim.delta:.0%} of the error budget, "
        f"of which {share.before / claim.delta:.0%} is used."
    )


def _likely_labels(view: View, claim: Claim) -> int:
    default, affordable = budgeting.default_labels(view.setup, [claim]), view.affordable()
    most = len(view.setup.pool) + default * claim.contract.several_votes
    return min(default if affordable is None else affordable, most)


def _stale(standing: Standing) -> Line:
    view, claim = standing.view, standing.claim
    lineage, affordable = view.lineage(claim.question.name, claim.kind), view.affordable()
    key = (standing.amendable.standing.claim if standing.amendable else claim).key
    own = [test for test in lineage if test.key == key] or [test for test in lineage if test.contract == claim.id]
    last = (own or lineage)[-1]
    tested = last.versions
    changed = [name for name in claim.versions | tested if claim.versions.get(name) != tested.get(name)]
    changed = [name for name in changed if name != "answers"] or changed
    command = "" if planning.why_no_test(view, claim) else NEW_TEST
    if earlier := standing.amendable:
        message, cheaper = ways_forward(
            standing, earlier, _price(view, claim), budgeting.default_labels(view.setup, [claim])
        )
        message = f"Changed since test {last.number}: {', '.join(changed)}. {message}"
        return Line(Advice(False, message, _likely_labels(view, claim)), AMEND if cheaper else command, changed)
    if not changed and (view.is_overspent(last) or last.id in view.index.displaced):
        cause = (
            f"Test {last.number} was planned without knowing of another that had begun, and its plan needs more of the "
            "error budget than that one left. It counts, but certifies nothing. Its labels are kept."
        )
    elif last.id in view.index.forked:
        cause = (
            f"Two branches each planned a round of test {last.number}, so its checks no longer certify. Every label "
            "is kept, and the next test learns from them."
        )
    elif last.id in view.index.void:
        cause = f"A part of the record was lost after test {last.number} was planned, so it no longer certifies."
    elif claim.question.bounds and changed == ["contract"] and claim.settings == {"tolerance": 0} | last.settings:
        cause = (
            f"Test {last.number} counted an answer within {claim.question.reach(NUMBER_TOLERANCE):,.12g} of people's "
            "label as right, which is no longer the default. If that is close enough, add tolerance: "
            f"{NUMBER_TOLERANCE} to the contract, and the test counts again. A new test asks for equal numbers."
        )
    else:
        cause = f"Changed since test {last.number}: {', '.join(changed)}."
        cause += " More labels cannot help until you undo the edit or start a new test."
        if "instructions" in changed:
            cause += " If the wording asks the same as before, `label run --same-meaning` keeps the test."
    message = f"{cause} {_price(view, claim)}"
    few = affordable is not None and affordable < budgeting.default_labels(view.setup, [claim]) // 4
    if few and changed != ["contract"]:
        message += f" It needs fresh labels and the budget has {affordable:,} left: raise budgets.human_labels."
    return Line(Advice(False, message, _likely_labels(view, claim)), command, changed)


def _unplanned(view: View, claim: Claim, dev: int) -> Line:
    likely = _likely_labels(view, claim)
    if dev:
        goal = "to score the answers" if view.in_dev_mode else "to plan the test with"
        return Line(Advice(False, f"First {counted(dev, 'dev label')}, {goal}.", max(likely, dev), dev, dev))
    lacks = "Machine answers are missing: `label run` asks for them, then plans the test."
    if claim.question.name in view.setup.fixed:
        lacks = "Not planned yet: `label run` plans the test, and labels count from then on."
    if view.in_dev_mode:
        lacks = "No test yet. `label review` shows the dev mistakes; edit the prompt and repeat --dev, or go on."
    return Line(Advice(False, lacks, likely), RUN)


def warnings_of(view: View, standings: Sequence[Standing], people: PeopleReport) -> Iterator[str]:
    setup, index = view.setup, view.index
    yield from setup.config.left_out
    for claim in setup.claims:
        settings = claim.contract.settings
        if isinstance(settings, SelectiveRisk) and not settings.tolerance:
            yield from filter(
                None, [agreement_warning(claim.id, settings.error, people["agreement"].get(claim.question.name))]
            )
    if index.seeded and (index.draws_of or index.spent) and setup.config.labeling_engine.seed not in (None, view.seed):
        yield f"The config's seed is ignored: items were drawn with seed {view.seed}, which stays."
    for schema in (each for each in setup.config.schemas if each.multiple):
        keepers = [s for s in standings if s.claim.question.schema == schema.name and s.claim.contract.keeps_answers]
        if keepers and all(each.certified for each in keepers) and not rules_for(view, schema):
            yield f"No one set of items is certified for all labels of {schema.name}, so the export keeps none."
    labelled = (
        []
        if setup.config.labeling_engine.waves
        else [key for items in index.opinions.values() for key in items if key not in index.outside]
    )
    present = setup.rows(labelled)
    if lost := len({key[0] for key in labelled if key not in present}.difference(key[0] for key in present)):
        yield f"{counted(lost, 'labelled item', 'was', 'were')} edited or removed. Their labels stay on record, unused."
    for name in setup.schemas:
        today = index.opinions[name]
        earlier = (items for (asked, _), items in index.by_meaning.items() if asked == name and items is not today)
        aside = {key for items in earlier for key in items if key not in today}
        if count := len(setup.rows(aside)):
            yield (
                f"{counted(count, 'item', 'was', 'were')} labelled under an earlier wording of {name}. "
                "Their labels are set aside: on record, not exported, and asked for again. "
                "If it asked the same, run `label run --same-meaning`."
            )
    for folder in dict.fromkeys(each.folder for each in index.inherited):
        yield (
            f"Most of these items were in {folder}, so the count of tests goes on from there."
            if folder.startswith("wave ")
            else f"{folder} has tested the same data and question, so the count of tests goes on from there. "
            "If you only renamed the config, put that folder in place of this project's to keep its labels."
        )
    if hidden := len({need.key for need in needs.audit_needs(view, showable=False)}):
        yield (
            f"{counted(hidden, 'audit', 'waits', 'wait')} for a text that git does not carry. "
            "Label where `label apply` ran, or apply the same file here."
        )
    if index.void:
        yield "A part of the record was lost. Labels may be missing, and spent tests may not be counted."
    opinions = (each for items in index.opinions.values() for people in items.values() for each in people.values())
    if corrected := sum(each.corrected for each in opinions):
        labels = counted(corrected, "label", "was", "were")
        yield f"{labels} corrected. The export has the corrections; tests count them against the claim."


def deleted_contracts(contracts: list[ContractReport]) -> Iterator[str]:
    for contract in contracts:
        alike = sum((each["question"], each["kind"]) == (contract["question"], contract["kind"]) for each in contracts)
        spent = sum(test["alpha"] for test in contract["tests"] if test["spent"])
        if alike == 1 and spent > contract["alpha_spent"] + 1e-12:
            yield (
                f"{contract['id']} was tested beside contracts that have since been deleted. If it was kept because "
                f"it passed, its chance of being wrong is up to {spent:.3g}."
            )


def next_command(view: View, standings: Sequence[Standing], commands: set[str], dev: int) -> str:
    setup, labels = view.setup, view.index.labels
    by_sheet = not setup.pool.shown or (labels and labels[-1].seconds is None)
    label = "label sheet {config} sheet.csv" if by_sheet else "label annotate {config}"
    if dev:
        return label
    if command := next((each for each in (AMEND, NEW_TEST) if each in commands), None):
        return command
    if RUN in commands or len(setup.fixed) < len(setup.inputs) or view.in_dev_mode:
        return RUN
    rest = view.affordable() == 0 and bool(rounds.unfinished(view))
    flag = " --rest" if rest else ""
    due = [need for need in dealing.first_needs(view, [], 1, rest=rest)[0] if needs.room(view, need.split) != 0]
    states = {each.state for each in standings}
    if any(_is_untouched(view, need) for need in due) or rounds.due(view):
        return label + flag
    if any(not need.second_opinion or states != {"met"} for need in due):
        return f"label sheet {{config}} sheet.csv --annotator ANOTHER_PERSON{flag}"
    if not standings:
        return "label export {config} labels.csv --answers"
    if states == {"met"}:
        return "label certificate {config}"
    stalled = (each.claim for each in standings if each.state == "insufficient")
    if view.affordable() != 0 and any(view.records(claim) and view.has_no_open_plan(claim) for claim in stalled):
        return NEW_TEST
    if labels:
        return "label review {config}"
    return "label plan {config} --accuracy 0.9" if any(each.contract.keeps_answers for each in setup.claims) else ""


def _is_untouched(view: View, need: needs.Need) -> bool:
    return not (need.second_opinion or needs.barred(view, need.key, need.schema))


def unless_held(view: View, command: str, held: Mapping[str, tuple[list[str], float]]) -> str:
    """`command`, or an import if it would hand out nothing because the items are out on people's sheets."""
    sitting_ends = time.time() + 60 * view.setup.config.labeling_engine.runtime.hold_minutes
    on_sheets = [(item, name) for name, (items, end) in held.items() if end > sitting_ends for item in items]
    if not (on_sheets and command.startswith(("label annotate", "label sheet"))) or rounds.due(view):
        return command
    dev_rows = dev_set.dev_rows_wanted(view, planning.pending(view))
    dealer = dealing.Dealer(view, dev_rows, 1, rest="--rest" in command, holds=on_sheets)
    hand = dealer.pick(lambda need: "ANOTHER_PERSON" in command or _is_untouched(view, need), set())
    return command if hand.votes else "label import {config} THEIR_SHEET"

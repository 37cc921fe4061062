"""What status says of rows that have changed since a test, and of each way forward."""

from potato_engine.engine.certify.results import Earlier, Standing
from potato_engine.engine.session.change import Change
from potato_engine.text import counted, listed

_NAMED = 5


def rows_changed(change: Change) -> str:
    parts = []
    for ids, how in ((change.edited, "edited"), (change.added, "added"), (change.removed, "removed")):
        if len(ids):
            more = ", …" if len(ids) > _NAMED else ""
            parts.append(f"{counted(len(ids), 'row')} {how} ({listed(ids.head(_NAMED))}{more})")
    return ", ".join(parts)


def ways_forward(standing: Standing, earlier: Earlier, new_test: str, labels: int) -> tuple[str, bool]:
    """The message, and whether amending is the cheaper way. `new_test` prices a new test of about so many `labels`."""
    rows, result = int(earlier.change.changed.sum()), standing.as_carried(earlier, labelled=True)
    holds = result.verdict.met if earlier.amended else standing.claim.contract.may_hold(result.verdict)
    ways = ["Undoing the change costs nothing."]
    if holds:
        ways.append(f"`label run --amend` keeps the claim for the other rows, for {counted(rows, 'label')}.")
    else:
        ways.append(
            f"An amendment {'does' if earlier.amended else 'would'} not meet the contract. {result.words.claim}"
        )
    ways.append(f"`label run --new-test` starts over, for about {labels:,} labels. {new_test}")
    cheaper = holds and (
        rows <= labels or (standing.claim.contract.limit() is not None and 2 * rows < len(earlier.change.changed))
    )
    return f"{rows_changed(earlier.change)}. {' '.join(ways)}", cheaper

"""Which person each of Label Studio's users is. One user is never two people."""

from collections import defaultdict
from collections.abc import Sequence

from potato_engine.errors import LabelError
from potato_engine.text import fold, listed, quoted


def people(
    worked: Sequence[tuple[str, str]], annotator: str | None, earlier: Sequence[tuple[str, str]]
) -> dict[str, str]:
    """Each user's person: the holder of the first task that they labelled, unless another user is that person already.

    `worked` has each annotation's user and its task's holder, oldest first; `earlier` pairs users with people.
    """
    if annotator and len({fold(holder) for _, holder in worked if holder}) < 2:
        worked = [(user, annotator) for user, _ in worked]
    holders: dict[str, dict[str, str]] = defaultdict(dict)
    for user, holder in worked:
        name = holder or annotator or ""
        holders[user].setdefault(fold(name), name)
    # Each installation numbers its users from 1, so for a lone user the owner's word beats an earlier import.
    alone = len(holders) == 1
    if alone and annotator:
        return dict.fromkeys(holders, annotator)
    known: dict[str, list[str]] = defaultdict(list)
    for user, name in earlier:
        known[user].append(name)
    taken = {fold(name) for _, name in earlier} - {fold(annotator or "")}
    taken |= {fold(name) for user in holders for name in known[user]}
    found = {}
    for user, theirs in holders.items():
        key, holder = next(iter(theirs.items()))
        free = bool(key) and key not in taken
        same = [name for name in known[user] if fold(name) in theirs]
        if alone and free and known[user] and not same:
            raise LabelError(
                f"Label Studio's user {user} has labelled as {listed(known[user])}, but these tasks were handed to "
                f"{quoted(holder)}. Say who labelled them with --annotator."
            )
        found[user] = next(iter(same or known[user]), holder if free else f"label_studio_{user}")
        taken.add(fold(found[user]))
    return found

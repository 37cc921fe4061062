import numpy as np
import pytest

from potato_engine.stats.kernels.randomness import why_not_random

SIZE = 4000
_RNG = np.random.default_rng(0)
PLACE = _RNG.permutation(SIZE)
IN_FILE = PLACE.argsort()
CHAT = _RNG.permutation(SIZE) // 20
PAIR = _RNG.permutation(SIZE) // 2
ANSWER = (_RNG.random(SIZE) < 0.2).astype(np.int64)
SURE = np.where(_RNG.random(SIZE) < 0.02, np.nan, _RNG.random(SIZE))
COLUMNS = {"chat": CHAT, "pair": PAIR, "the answer": ANSWER, "the confidence": SURE, "the text": np.arange(SIZE)}


def singly(rng, among=SIZE, size=200):
    return rng.choice(among, size, replace=False)


def chats(rng, among=200, size=10):
    return np.flatnonzero(np.isin(CHAT, singly(rng, among, size)))


def by_chance(rng, chance):
    rows = np.flatnonzero(rng.random(SIZE) < chance)
    return rows, {"weights": 1 / chance[rows]}


def weighed(rng, rows):
    return rows, {"weights": rng.uniform(1, 4, len(rows))}


FLAGGED = np.where(ANSWER, 0.2, 0.04)
DECLARED = {"clusters": CHAT}
HONEST = {
    "200 rows": lambda rng: (singly(rng), {}),
    "12 rows": lambda rng: (singly(rng, size=12), {}),
    "most of the pool": lambda rng: (singly(rng, size=3000), {}),
    "more of the flagged": lambda rng: by_chance(rng, FLAGGED * rng.uniform(0.5, 1.5, SIZE)),
    "all of some chats, with weights": lambda rng: by_chance(rng, np.where(CHAT < 5, 1, 0.05)),
    "declared chats": lambda rng: (chats(rng), DECLARED),
    "half of each declared chat": lambda rng: (singly(rng, chats(rng, size=20)), DECLARED),
    "single rows where chats are declared": lambda rng: (singly(rng), DECLARED),
}
FLAWED = {
    "the first rows": (lambda rng: (IN_FILE[:300], {}), "file"),
    "the first half": (lambda rng: (singly(rng, IN_FILE[:2000], 60), {}), "stretch of the file"),
    "runs of 4": (lambda rng: (IN_FILE[(4 * singly(rng, 999, 25)[:, None] + [1, 2, 3, 4]).ravel()], {}), "next to"),
    "every 20th": (lambda rng: (IN_FILE[rng.integers(20) :: 20], {}), "steps of 20"),
    "whole chats": (lambda rng: (chats(rng), {}), "chat"),
    "a quarter of some chats": (lambda rng: (singly(rng, chats(rng, size=40)), {}), "chat"),
    "whole pairs": (lambda rng: (np.flatnonzero(np.isin(PAIR, singly(rng, 2000, 30))), {}), "pair"),
    "more of the flagged": (lambda rng: (by_chance(rng, FLAGGED)[0], {}), "the answer"),
    "the unsure": (lambda rng: (singly(rng, np.flatnonzero(SURE < 0.7), 100), {}), "the confidence"),
    "weights upside down": (lambda rng: (r := by_chance(rng, FLAGGED)[0], {"weights": FLAGGED[r]}), "the answer"),
    "whole chats with weights": (lambda rng: weighed(rng, chats(rng)), "chat"),
    "the first rows with weights": (lambda rng: weighed(rng, IN_FILE[:300]), "file"),
    "the flagged of declared chats": (lambda rng: ((r := chats(rng, size=60))[ANSWER[r] == 1], DECLARED), "answer"),
    "the first declared chats": (lambda rng: (IN_FILE[:300], {"clusters": PLACE // 20}), "file"),
}


def reasons(draw, runs):
    samples = (draw(np.random.default_rng(seed + 1)) for seed in range(runs))
    return [why_not_random(rows, PLACE, COLUMNS, **keys) for rows, keys in samples]


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_sample_is_rarely_rejected(name):
    assert sum(reason is not None for reason in reasons(HONEST[name], 60)) <= 2


@pytest.mark.parametrize("name", FLAWED)
def test_a_sample_that_was_not_drawn_singly_is_rejected_with_the_cause(name):
    draw, cause = FLAWED[name]
    assert all(cause in (reason or "") for reason in reasons(draw, 10))


@pytest.mark.parametrize("size", [0, 1, SIZE])
def test_no_rows_one_row_and_all_rows_pass(size):
    assert why_not_random(np.arange(size), PLACE, COLUMNS, clusters=CHAT) is None

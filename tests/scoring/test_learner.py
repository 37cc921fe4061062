import numpy as np
import polars as pl
import pytest

from potato_engine.answers.question import Question
from potato_engine.scoring import learner, ridge
from potato_engine.scoring.content import content_of
from potato_engine.scoring.machine import Machine
from potato_engine.sources.base import Answers
from potato_engine.tables.pool import Pool

SIZE, LABELLED = 600, np.arange(200)


def learnt(truth, classes=2, vectors=None, label=None, probabilities=None, **columns):
    """The guesses for the unlabelled rows. By default the source always says the first class, with no confidence."""
    pool = Pool.from_frame(pl.DataFrame({"id": [f"{row:04}" for row in range(SIZE)], **columns}))
    none = np.full(SIZE, np.nan)
    answers = Answers(np.zeros(SIZE) if label is None else label, none, none, np.ones(SIZE, bool), {}, probabilities)
    machine = Machine(Question("q", "q", "", "nominal", tuple(map(str, range(classes)))), {"model": answers})
    content = content_of(pool, list(columns), vectors)
    guess = learner.learn(
        learner.clues_of(machine, None, content), content, LABELLED, truth[LABELLED] * 1.0, np.not_equal
    )
    return (guess.label == truth)[len(LABELLED) :].mean(), guess.risk[len(LABELLED) :].mean()


@pytest.mark.parametrize(
    ("words", "gap"),
    [
        (("good", "bad"), " "),
        (("хорошо", "плохо"), " "),
        (("好吃", "难吃"), ""),
        (("อร่อย", "แย่มาก"), ""),
        (("👍", "👎"), ""),
    ],
)
def test_it_reads_any_script(words, gap):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=SIZE)
    texts = [gap.join([chr(0x4E00 + row), words[each], "x" * int(rng.integers(9))]) for row, each in enumerate(truth)]
    assert learnt(truth, text=texts)[0] > 0.97


def test_it_knows_a_word_that_it_has_not_seen_by_its_spelling():
    truth = np.random.default_rng(0).integers(2, size=SIZE)
    assert learnt(truth, text=[f"{('wonder', 'horrib')[each]}{row:03}" for row, each in enumerate(truth)])[0] > 0.97


def test_it_reads_a_number_whose_effect_is_not_monotone_and_embeddings():
    rng = np.random.default_rng(0)
    values, vectors = rng.random(SIZE), rng.normal(size=(SIZE, 4)).astype(np.float32)
    assert learnt((np.abs(values - 0.5) < 0.25).astype(int), age=values)[0] > 0.9
    assert learnt((vectors[:, 0] * vectors[:, 1] > 0).astype(int), vectors=vectors)[0] > 0.8


@pytest.mark.parametrize("work", [ridge._WORK, 1500])
def test_it_is_not_sure_of_what_it_has_only_memorised(monkeypatch, work):
    monkeypatch.setattr(ridge, "_WORK", work)
    rng = np.random.default_rng(0)
    texts = [" ".join(map(str, rng.integers(2000, size=8))) for _ in range(SIZE)]
    assert learnt(rng.integers(2, size=SIZE), text=texts)[1] > 0.35


def test_among_many_classes_it_finds_one_that_no_source_gave():
    truth = np.random.default_rng(0).integers(1, 13, size=SIZE)
    chances = np.full((SIZE, 40), 1 / 40)
    assert learnt(truth, 40, probabilities=chances, text=[f"about {chr(97 + each) * 4}" for each in truth])[0] > 0.97


@pytest.mark.parametrize("text", ["", None, "same"])
def test_texts_that_say_nothing_leave_the_sources_answers(text):
    truth = np.random.default_rng(0).integers(2, size=SIZE)
    assert learnt(truth, label=truth * 1.0, text=pl.Series([text] * SIZE, dtype=pl.String))[0] == 1

import numpy as np
import pytest

from potato_engine.config.schemas import Schema


def schema(*labels, **keys):
    return Schema.model_validate({"name": "topic", "labels": labels, **keys})


@pytest.mark.parametrize(
    ("labels", "typed", "stored"),
    [
        (["positive", "negative"], "  NEGATIVE ", "negative"),
        (["positive", "negative"], "Positive.", "positive"),
        (["1", "2"], "2.0", "2"),
        (["0.5", "1.0"], "1", "1.0"),
        (["0.5", "1.0"], "0,5", "0.5"),
        (["-1", "1"], "−1", "-1"),
        (["007", "008"], "7", "007"),
        (["007", "7"], "007", "007"),
        (["true", "false"], "FALSE", "false"),
        (["caf\u00e9", "tea"], "CAFE\u0301", "caf\u00e9"),
        (["not sure", "sure"], "not\u00a0sure", "not sure"),
        (["NA", "None"], "none", "None"),
        (["+ve", "-ve"], "'-ve", "-ve"),
    ],
)
def test_a_label_is_found_however_a_person_or_a_spreadsheet_spells_it(labels, typed, stored):
    assert schema(*labels).parse(typed) == stored


@pytest.mark.parametrize(
    ("labels", "typed"),
    [(["relevant", "irrelevant"], "not relevant"), (["007", "7"], "7.0"), (["yes", "no"], "1"), (["1", "2"], "")],
)
def test_text_that_is_not_exactly_one_label_has_no_code(labels, typed):
    assert schema(*labels).questions[0].type.encode(typed) is None


def test_long_numeric_labels_stay_apart():
    question = schema("12345678901234567890", "other").questions[0]
    assert question.type.encode("12345678901234567891") is None


def test_an_unknown_label_gets_the_closest_one_as_a_suggestion():
    with pytest.raises(ValueError, match=r'"postive" is not a label of topic\. Did you mean "positive"\?'):
        schema("positive", "negative").parse("postive")


def test_a_number_must_lie_in_its_range():
    score = schema(annotation_type="slider", min=0, max=10)
    assert [score.parse(text) for text in ("7.50", "7,5", "1e1", "-0")] == ["7.5", "7.5", "10", "0"]
    for text in ("10.1", "nan", "1_0", "1,000"):
        with pytest.raises(ValueError, match="from 0 to 10"):
            score.parse(text)


def test_ratings_are_numeric_labels_themselves_or_else_their_ranks():
    numeric, worded = schema("-2", "0", "2").questions[0], schema("low", "mid", "high").questions[0]
    codes = np.array([0, 2, np.nan])
    np.testing.assert_array_equal(numeric.type.ratings(codes), [-2, 2, np.nan])
    np.testing.assert_array_equal(worded.type.ratings(codes), [1, 3, np.nan])
    assert (numeric.type.rating_bounds, worded.type.rating_bounds) == ((-2, 2), (1, 3))


def test_a_likert_size_gives_numbered_labels_with_its_ends_described():
    urgency = schema(annotation_type="likert", size=3, min_label="Can wait", max_label="Today")
    assert (urgency.choices, urgency.hints) == (("1", "2", "3"), ("Can wait", "", "Today"))
    assert urgency.questions[0].scale == "ordinal"


@pytest.mark.parametrize("typed", ["noise; price", "Price,noise", '["noise", "price"]', "price|noise;", "price\nnoise"])
def test_several_labels_are_stored_in_the_configs_order(typed):
    assert schema("price", "size", "noise", annotation_type="multiselect").parse(typed) == '["price", "noise"]'


@pytest.mark.parametrize("stored", ["[]", '["none"]', '["a, b", "c"]', '["d;e", "c"]', '["a, b"]'])
def test_what_is_displayed_of_several_labels_reads_back_the_same(stored):
    tags = schema("none", "a, b", "d;e", "c", annotation_type="multiselect")
    assert tags.parse(tags.type.display(stored)) == stored


def test_each_option_of_a_multiselect_is_a_yes_or_no_question():
    tags = schema("price", "noise", annotation_type="multiselect")
    assert [question.name for question in tags.questions] == ["topic:price", "topic:noise"]
    assert [tags.type.code(tags.parse("noise"), question.option) for question in tags.questions] == [0, 1]
    assert tags.type.display(tags.parse("None")) == "none"
    assert tags.type.code('["removed"]', tags.questions[0].option) is None


def test_max_selections_limits_the_labels():
    assert not schema("a", "b", annotation_type="multiselect", max_selections=1).multiple
    with pytest.raises(ValueError, match="at most 2"):
        schema("a", "b", "c", annotation_type="multiselect", max_selections=2).parse("a, b, c")

"""Features that work alone must work together. For a long run: LABEL_STORIES=100:400 pytest tests/stateful"""

import os

import pytest

from tests.stateful.story import Story

SEEDS = range(*map(int, os.environ.get("LABEL_STORIES", "0:8").split(":")))
ONCE_FAILED = (149, 270, 301, 583)
STEPS = {
    Story.follow_status: 10,
    Story.label_at_a_desk: 2,
    Story.send_a_sheet: 1,
    Story.return_a_sheet: 2,
    Story.correct_a_sheet: 1,
    Story.restart: 1,
    Story.run_a_command: 3,
    Story.label_new_items: 1,
    Story.edit_the_config: 3,
    Story.edit_the_data: 2,
    Story.clone_label_and_merge: 1,
    Story.copy_label_and_copy_back: 1,
    Story.check_certificate: 2,
}
LENGTH, LAST_STEPS = 20, 6


@pytest.mark.parametrize("seed", [*SEEDS, *ONCE_FAILED])
def test_no_story_crashes_loses_a_label_fails_to_verify_or_names_a_step_that_does_nothing(tmp_path, seed):
    story = Story(tmp_path, seed)
    try:
        for step in story.rng.choices(list(STEPS), list(STEPS.values()), k=LENGTH):
            print(step.__name__)
            step(story)
            story.check_labels()
        for _ in range(LAST_STEPS):
            if not story.follow_status():
                break
        story.check_labels()
        story.check_certificate()
    finally:
        story.restart()

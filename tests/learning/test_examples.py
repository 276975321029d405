import re

from tests.test_examples import example


def test_a_schedule_starts_a_tutor_that_records_a_gap_and_a_review_in_one_commit():
    done = example("due_reviews")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("committed")
    _, last = done.stdout.split("\nlearn: apply 2 learning operations\n")
    added = re.findall(r"A\tsubjects/calculus/([\w-]+)/chain-rule-", last)
    assert added == ["knowledge-gaps", "reviews"]

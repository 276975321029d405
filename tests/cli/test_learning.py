from tests.learning.learner import make_learner
from tests.support import cli, cli_json


def test_status_says_what_is_due_as_text_and_makes_no_store(tmp_path):
    root = make_learner(tmp_path / "learner", "manual")
    subject = root / "subjects/math"
    (subject / "reviews").mkdir()
    (subject / "reviews/old.md").write_text("# Old\n\nNext review: 2020-02-03 \x1b[2J\n")
    (subject / "reviews/\x1b[31m.md").write_text("# Red\n\nNext review: 2020-02-04\n")
    before = sorted(tmp_path.rglob("*"))
    done = cli("learning", "status", cwd=root)
    assert done.returncode == 0, done.stderr
    assert "reviews/old.md" in done.stdout and "2020-02-03" in done.stdout
    assert "\x1b" not in done.stdout
    found = cli_json("learning", "status", "learner")
    assert (found["mode"], found["rag"]["state"]) == ("manual", "unknown")
    assert found["due"][0]["due_on"] == "2020-02-03"
    assert sorted(tmp_path.rglob("*")) == before


def test_status_refuses_a_folder_that_is_missing():
    done = cli("learning", "status", "nowhere")
    assert done.returncode == 2
    assert "nowhere is not a folder" in done.stderr

import sys
from pathlib import Path

from callboard.models import call
from tests import warm
from tests.support import lines_of

EXAMPLE = Path(__file__).parents[3] / "examples/openai_agents_sdk.py"


def test_the_example_takes_its_note(provider):
    provider.script = [call("take_note", text="It leaks."), "Done."]
    done = warm.run([sys.executable, EXAMPLE, "mock", "Look."])
    assert (done.stdout, lines_of("notes.txt")) == ("Done.\n", ["It leaks."]), done.stderr

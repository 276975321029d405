"""Several files are replaced as one, against a race that no command line can time."""

import os
from pathlib import Path

import pytest

from callboard import CallboardError
from callboard.mcp.setup import files
from tests.mcp.setting_up import put, snapshot


def test_a_file_that_changes_meanwhile_undoes_those_already_replaced():
    first, second = put("first", "old"), put("second", "theirs")
    before = snapshot()
    changes = [(first, "old", "new"), (Path("a/b"), None, "new"), (second, "old", "new")]
    with pytest.raises(CallboardError, match="just changed"):
        files.apply([files.FileChange(*each) for each in changes])
    assert snapshot() == before
    assert sorted(os.listdir()) == ["first", "second"]

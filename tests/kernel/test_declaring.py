"""An operation's signature is the one statement of its arguments."""

import pickle
from typing import Annotated, Any, Unpack

import pytest
from pydantic import Field
from typing_extensions import TypedDict

from callboard.kernel.errors import ArgumentsError
from callboard.kernel.operations import AbsolutePath, Default, Seconds, Wire, operation


class Limits(TypedDict, total=False):
    """How long and how often.

    Args:
        timeout: How long it may
            take.
    """

    timeout: Annotated[Seconds | None, Wire("timeout_s"), Default(None)]


class Options(Limits, total=False):
    retries: Annotated[int, Field(ge=0), Default(2)]


@operation("test.echo")
def echo(
    core: Any,
    text: Annotated[str, Field(repr=False)],
    *,
    files: list[AbsolutePath] | None = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Say it back.

    Args:
        text: What to say.

    Raises:
        Nothing.
    """
    return {"text": text, **options}


def test_options_are_flat_on_the_wire_and_the_body_gets_their_defaults():
    request = echo("hi", timeout=3)
    assert request.model_dump(exclude_defaults=True) == {"text": "hi", "timeout_s": 3}
    assert echo.handler(None, request) == {"text": "hi", "timeout": 3, "retries": 2}
    assert echo.function(None, "hi") == {"text": "hi", "timeout": None, "retries": 2}
    assert "hi" not in repr(request)


def test_a_refusal_names_each_argument_as_its_caller_did():
    with pytest.raises(ArgumentsError, match=r"Invalid test.echo. timeout: ") as refused:
        echo("hi", timeout=-1, retries=-1)
    copy = pickle.loads(pickle.dumps(refused.value))
    assert [each.path for each in copy.problems] == [("timeout",), ("retries",)]
    with pytest.raises(ArgumentsError, match="timeout_s: "):
        echo.request.from_wire({"text": "hi", "timeout_s": -1})
    with pytest.raises(ArgumentsError, match="timeout: Extra"):
        echo.request.from_wire({"text": "hi", "timeout": 1})


def test_a_path_is_made_absolute_for_a_caller_and_must_be_so_on_the_wire(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert echo("hi", files=["a", tmp_path / "b"]).files == [f"{tmp_path}/a", f"{tmp_path}/b"]
    assert echo.request.from_wire({"text": "hi", "files": ["/a"]}).files == ["/a"]
    with pytest.raises(ArgumentsError, match=r"files\.0: give an absolute path"):
        echo.request.from_wire({"text": "hi", "files": ["a"]})


def test_the_schema_has_the_docstrings():
    schema = echo.request.model_json_schema()
    assert schema["description"] == "Say it back.\n\nRaises:\n    Nothing."
    assert schema["required"] == ["text"]
    assert schema["properties"]["text"]["description"] == "What to say."
    assert schema["properties"]["timeout_s"]["description"] == "How long it may take."

"""A large number may be typed with commas."""

import json

import pytest

import callboard.sync
from tests.support import cli_here


@pytest.mark.slow
def test_an_amount_may_have_commas_between_its_thousands_and_nowhere_else(capsys):
    with callboard.sync.open_runtime(".callboard") as runtime:
        runtime.session("main").set_goal("Ship it")
    assert cli_here("pool", "wide", "200,000", "--json") == 0
    assert json.loads(capsys.readouterr().out)[0]["size"] == 200_000
    assert cli_here("goal", "resume", "--session=main", "--max-rounds=1,000", "--json") == 0
    assert json.loads(capsys.readouterr().out)["max_rounds"] == 1000
    assert cli_here("pool", "wide", "1,5") == 2
    assert '"1,5"' in capsys.readouterr().err

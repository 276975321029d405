"""No number is written with an exponent."""

import pytest

from callboard.kernel.text import figure


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (1_234_567.0, "1,234,567"),
        (2e9, "2,000,000,000"),
        (0.1 + 0.2, "0.3"),
        (0.00001, "0.00001"),
        (100.0, "100"),
        (0.0, "0"),
    ],
)
def test_a_figure_is_written_in_full(number, text):
    assert figure(number) == text

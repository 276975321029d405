"""What is drawn again and again on a terminal, with rich. Import it only for a terminal."""

from typing import TextIO

from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.text import Text


class Line:
    """One row of the terminal, cut at its edge. No markup or emoji code in it is read."""

    def __init__(self, text: str, style: str = "") -> None:
        self._text, self._style = text, style

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        # Escapes for what the terminal's encoding lacks take room, so they precede the cut.
        text = self._text.encode(console.encoding, "backslashreplace").decode(console.encoding)
        yield Text(text, self._style, no_wrap=True, overflow="crop")


def live_on(terminal: TextIO, *, screen: bool = False) -> Live:
    """It starts no thread, leaves the standard streams alone, and leaves nothing behind."""
    return Live(
        console=Console(file=terminal, force_terminal=True, force_interactive=True),
        screen=screen,
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )

"""The progress bar of `callboard run`: one line on stderr.

It is drawn by the clock and never by a job, so a thousand jobs a second cost it nothing more.
"""

import math
import sys
import time

import trio
from rich.progress_bar import ProgressBar
from rich.table import Column, Table

from callboard.cli.drawing import Line, live_on
from callboard.kernel.text import duration

_REDRAW_S = 0.2
_CELLS = 20


class Bar:
    def __init__(self, total: int, slots: int) -> None:
        self.tally = ""
        self.trouble = ""
        """Why nothing moves. It takes the place of the time left."""
        self._total, self._slots = total, slots
        self._settled = self._timed = 0
        self._worked_s = 0.0
        self._started = self._paced_from = self._last_settled = time.monotonic()
        self._live = live_on(sys.stderr)

    def advance(self, took_s: float | None) -> None:
        """`took_s` is None for a job that says nothing of this run's pace."""
        self._settled += 1
        if took_s is not None:
            self._timed, self._worked_s = self._timed + 1, self._worked_s + took_s
            self._last_settled = time.monotonic()
        elif not self._timed:
            self._paced_from = time.monotonic()

    async def keep_drawn(self) -> None:
        while True:
            self._live.update(self._row())
            self._live.start()
            self._live.refresh()
            self._live.console.show_cursor()  # A run that is killed could not give it back.
            await trio.sleep(_REDRAW_S)

    def hide(self) -> None:
        """Make way for other text, until the next frame."""
        self._live.stop()

    def _row(self) -> Table:
        clock = duration(time.monotonic() - self._started)
        if not self.trouble and (left_s := self._left_s()) > 0:
            clock += f", about {duration(left_s)} left"
        row = Table.grid(Column(width=_CELLS), Column(ratio=1), padding=(0, 1), expand=True)
        row.add_row(
            ProgressBar(self._total, self._settled),
            Line(f"{self._settled:,}/{self._total:,}  {clock}  {self.trouble or self.tally}"),
        )
        return row

    def _left_s(self) -> float:
        """Not positive before the first job has ended, or once the estimate has been overrun."""
        if not self._timed:
            return 0
        remaining = self._total - self._settled
        if self._timed < 4 * self._slots:
            # Jobs that start together end together, so an early rate would swing widely.
            needed_s = self._worked_s / self._timed * math.ceil(remaining / self._slots)
        else:
            needed_s = (self._last_settled - self._paced_from) / self._timed * remaining
        return needed_s - (time.monotonic() - self._last_settled)

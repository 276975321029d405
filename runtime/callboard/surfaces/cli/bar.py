"""The progress bar of `callboard run`, on stderr."""

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)


class Bar:
    def __init__(self, total: int) -> None:
        self._progress = Progress(
            BarColumn(30),
            MofNCompleteColumn(),
            TextColumn("{task.description}", markup=False),
            TimeElapsedColumn(),
            TextColumn("left"),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=3600,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._progress.add_task("", total=total)

    def __enter__(self) -> None:
        self._progress.start()

    def __exit__(self, *_: object) -> None:
        self.hide()

    def hide(self) -> None:
        """Make way for other text, until the next update."""
        if self._progress.live.is_started:
            self._progress.stop()

    def update(self, settled: int, tally: str) -> None:
        self._progress.update(self._task, completed=settled, description=tally)
        self._progress.start()

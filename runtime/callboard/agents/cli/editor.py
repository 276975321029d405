"""A terminal with editing, history and a status line, which stay below all that is printed.

prompt_toolkit needs asyncio, so it has a thread of its own, and only that thread touches the screen
while it runs. Trio's thread leaves what should be shown in attributes, and asks for a redraw.

One application lasts for the whole conversation. A prompt for each line, or `patch_stdout`, would
leave raw mode between lines, and keys or a paste that came just then would be mangled.
"""

import math
import os
import signal
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress

import trio
from prompt_toolkit.application import Application, run_in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import ConditionalContainer, Dimension, HSplit, Layout, Window
from prompt_toolkit.layout.controls import BufferControl, FormattedTextControl
from prompt_toolkit.layout.processors import BeforeInput
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.search import stop_search
from prompt_toolkit.widgets import SearchToolbar

from callboard.agents.cli.terminal import INVITATION, Terminal, Typed
from callboard.cli.text import plain
from callboard.kernel.scopes import open_nursery

_MOST_ROWS = 12


class Editor(Terminal):
    def __init__(self) -> None:
        super().__init__()
        self._app: Application[None] | None = None
        self._lines, self._entered = trio.open_memory_channel[Typed](math.inf)
        self._unprinted = deque[str]()
        self._status = ""
        # The rest belongs to the application's thread.
        self._last_line = ""  # Not yet ended, so it is drawn and not printed.
        self._showing: tuple[int, str] | None = None
        self._draft = Document()  # Set aside while a question is showing.

    # On Trio's thread

    @asynccontextmanager
    async def opened(self, history: Sequence[str]) -> AsyncIterator[None]:
        self._token, started = trio.lowlevel.current_trio_token(), trio.Event()
        self._app = app = self._build(history)
        async with open_nursery() as nursery:
            nursery.start_soon(self._run, app, started)
            try:
                await started.wait()
                yield
            finally:
                with trio.CancelScope(shield=True):
                    await started.wait()
                if loop := app.loop:
                    with suppress(RuntimeError):  # It has just ended by itself.
                        loop.call_soon_threadsafe(_leave, app)

    async def _run(self, app: Application[None], started: trio.Event) -> None:
        def run() -> None:
            with suppress(EOFError):
                app.run(
                    pre_run=lambda: self._token.run_sync_soon(started.set),
                    set_exception_handler=False,
                    handle_sigint=False,
                )

        try:
            with trio.CancelScope(shield=True):  # Only its own end restores the terminal.
                await trio.to_thread.run_sync(run)
        finally:
            started.set()
            self._app = None
            self._lines.close()
            self._print(self._last_line + "".join(self._unprinted), is_reply=False)

    def _print(self, text: str, *, is_reply: bool) -> None:
        if self._app:
            self._unprinted.append(text)
            self._redraw()
        else:
            super()._print(text, is_reply=is_reply)

    def invite(self) -> None:
        self.write("")

    def set_status(self, text: str) -> None:
        self._status = text
        self._redraw()

    def put(self, number: int, question: str) -> None:
        self._question = number, question
        self._redraw()

    def repeat_question(self) -> None:
        """It is still showing."""

    def withdraw_question(self) -> None:
        self._question = None
        self._redraw()

    def _redraw(self) -> None:
        if self._app:
            with suppress(AttributeError, RuntimeError):  # Its loop has just ended.
                self._app.invalidate()

    async def read(self) -> Typed | None:
        return await anext(self._entered, None)

    # On the application's thread

    def _build(self, history: Sequence[str]) -> Application[None]:
        self._buffer = Buffer(history=InMemoryHistory(history), multiline=True)
        search = SearchToolbar()
        entry = BufferControl(
            self._buffer,
            [BeforeInput(self._prompt)],
            search_buffer_control=search.control,
            preview_search=True,
        )

        def rows(control: BufferControl | FormattedTextControl) -> Window:
            height = Dimension(max=_MOST_ROWS)
            return Window(control, height=height, wrap_lines=True, dont_extend_height=True)

        def last_line() -> StyleAndTextTuples:
            return [("", self._last_line.expandtabs()), ("[SetCursorPosition]", "")]

        has_last_line = Condition(lambda: bool(self._last_line))
        parts = HSplit(
            [
                ConditionalContainer(rows(FormattedTextControl(last_line)), has_last_line),
                rows(entry),
                search,
                Window(FormattedTextControl(lambda: self._status), height=1, style="reverse"),
            ]
        )
        output = Vt100_Output.from_pty(sys.stderr, os.environ.get("TERM"))
        output.enable_cpr = False  # The layout takes only the rows that it needs.
        return Application(
            Layout(parts, focused_element=entry),
            key_bindings=self._keys(),
            erase_when_done=True,
            min_redraw_interval=0.02,
            before_render=self._catch_up,
            output=output,
        )

    def _prompt(self) -> str:
        return self._showing[1] if self._showing else INVITATION

    def _catch_up(self, app: Application[None]) -> None:
        """A question is read first, since what it is about was written before it."""
        question = self._question
        pieces = [self._unprinted.popleft() for _ in range(len(self._unprinted))]
        whole, newline, self._last_line = "".join([self._last_line, *pieces]).rpartition("\n")
        if newline:
            app.renderer.erase()
            app.output.write(whole + newline)
        if question != self._showing:
            if self._showing is None:
                self._draft = self._buffer.document
            self._buffer.reset(Document() if question else self._draft)
            self._showing = question

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        def bind(*sequence: str, act: Callable[[KeyPressEvent], object]) -> None:
            keys.add(*sequence, filter=~is_searching)(act)

        bind("enter", act=lambda _: self._enter())
        bind("escape", "enter", act=lambda _: self._buffer.insert_text("\n"))
        bind("c-c", act=lambda _: self._interrupt())
        bind("c-d", act=lambda key: self._buffer.delete() if self._buffer.text else _leave(key.app))
        bind("c-z", act=lambda _: run_in_terminal(_suspend))
        keys.add("c-c", filter=is_searching)(lambda _: stop_search())
        return keys

    def _enter(self) -> None:
        text = os.fsencode(self._buffer.text).decode(errors="replace")
        self._token.run_sync_soon(self._echo_and_pass_on, self._showing, text)
        self._buffer.reset(append_to_history=self._showing is None)

    def _interrupt(self) -> None:
        """What was half typed can be had back from the history."""
        self._buffer.reset(append_to_history=self._showing is None)
        self._token.run_sync_soon(self._pass_on, Typed("/interrupt"))

    # Called by that thread, on Trio's

    def _echo_and_pass_on(self, question: tuple[int, str] | None, text: str) -> None:
        number, prompt = question or (None, INVITATION)
        with suppress(OSError):  # The terminal has gone.
            self.write(f"{prompt}{plain(text, lines=True)}\n")
        self._pass_on(Typed(text, number))

    def _pass_on(self, typed: Typed) -> None:
        with suppress(trio.ClosedResourceError):
            self._lines.send_nowait(typed)


def _leave(app: Application[None]) -> None:
    if app.is_running and not app.is_done:
        app.exit()


def _suspend() -> None:
    os.killpg(0, signal.SIGTSTP)
    time.sleep(0.1)  # Another thread takes the signal, and this one must not go on before that.

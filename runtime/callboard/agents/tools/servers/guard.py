"""The parent of a stdio server. It ends all that the server has started, also after our death.

The client's library ends only a server that is still running, and only if it gets the chance. This
process shares the server's stdin, which only the agent's process has open for writing. It reads
nothing from it, and waits for it to close.
"""

import os
import select
import signal
import subprocess
import sys
import threading

from callboard.keeper.processes import birth, end_survivors, new_mark, wear

_TO_LEAVE_S = 1.0
"""With the keeper's grace, less than the 4 s after which the library kills this process."""


def guard(command: list[str]) -> None:
    wear(mark := new_mark())
    signal.signal(signal.SIGTERM, lambda *_: None)  # The server would inherit SIG_IGN.
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"{command[0]}: {error.strerror}")
    is_over = threading.Event()

    def await_exit() -> None:
        code = server.wait()
        is_over.set()
        how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
        print(f"[It {how}.]", file=sys.stderr)

    def await_hangup() -> None:
        stdin = select.poll()
        stdin.register(0, select.POLLHUP)
        while not stdin.poll():
            pass
        is_over.wait(_TO_LEAVE_S)
        is_over.set()

    threading.Thread(target=await_hangup, daemon=True).start()
    (waiter := threading.Thread(target=await_exit, daemon=True)).start()
    is_over.wait()
    end_survivors([(os.getpid(), birth(os.getpid()), mark)])
    waiter.join(_TO_LEAVE_S)

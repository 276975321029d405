"""A Python that has done its imports, and forks a process for each order. See warm.py.

Its arguments are the descriptor that orders arrive on, and the modules to import.
"""

import fcntl
import gc
import importlib
import json
import os
import signal
import socket
import sys
import termios
import types


def next_order(orders):
    """Returns only in a new process, with the descriptors that were sent for it."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(orders, 1, 4)[1]:
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            orders.close()
            return descriptors
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


def stand_in_as_parent(line, streams):
    """Returns only in the child. As with any parent, it is a zombie until it is asked after."""
    with socket.socket(fileno=line) as test, test.makefile() as said:
        order = json.loads(said.readline())
        if not (pid := os.fork()):
            return order
        try:
            for descriptor in streams:
                os.close(descriptor)
            test.sendall(b"%d\n" % pid)
            test.recv(1)
            test.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)


def come_to_the_front():
    """As a shell's foreground job: Ctrl-C is not ignored, and a terminal on stdin is its own."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if os.isatty(0):
        os.setsid()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)


def become(order, streams):
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.stdout.reconfigure(line_buffering=os.isatty(1) and not sys.stdout.write_through)
    if order["foreground"]:
        come_to_the_front()
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    sys.argv = order["argv"]
    program = sys.modules["__main__"] = types.ModuleType("__main__")
    program.__file__ = path = os.path.abspath(sys.argv[0])
    sys.path[0] = os.path.dirname(path)
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec")
    exec(code, vars(program))


if __name__ == "__main__":
    gc.disable()
    for name in sys.argv[2:]:
        importlib.import_module(name)
    gc.freeze()
    gc.enable()
    line, *streams = next_order(socket.socket(fileno=int(sys.argv[1])))
    become(stand_in_as_parent(line, streams), streams)

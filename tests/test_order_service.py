"""examples/order_service.py under real uvicorn, judged by the ledger of its outside calls."""

import http.client
import itertools
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import pytest

from tests.support import daemon_of, eventually, is_alive, lines_of

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[1] / "examples/order_service.py"
ORDERS = 500
# The workflow logs once a step has returned. Those lines go into the ledger too, so that it shows
# in order when each step was known to have finished.
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"format": '{"action": "%(message)s", "order": "%(order)s"}'}},
    "handlers": {
        "ledger": {"class": "logging.FileHandler", "filename": "ledger.jsonl", "formatter": "line"}
    },
    "loggers": {"orders": {"handlers": ["ledger"], "level": "INFO"}},
}
FINISHES = {"Charged": "charge", "Shipped": "ship", "Thanked": "thank"}
# A step's function is renamed, and the workflow gains a step.
EDITS = {
    "async def charge(": "async def take_payment(",
    "flow.step(charge, order_id, order.cents,": (
        "flow.step(take_payment, order_id, order.cents, name='charge',"
    ),
    "    return tracking\n": (
        "    await flow.step(call_provider, 'thank', order_id)\n"
        "    log.info('Thanked', extra={'order': order_id})\n"
        "    return tracking\n"
    ),
}


class Shop:
    """uvicorn with two workers, on a socket that outlasts it, as under systemd."""

    def __init__(self, stack):
        self.stack = stack
        self.listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        # uvicorn takes any inherited socket for a Unix one, so each reply would wait for an ACK.
        self.listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.log = stack.enter_context(open("uvicorn.log", "a"))  # noqa: SIM115
        self.killed, self.progress = set(), {}
        Path("order_service.py").write_text(EXAMPLE.read_text())
        Path("logging.json").write_text(json.dumps(LOGGING))
        stack.callback(self.kill_all)
        self.start()

    def start(self):
        descriptor = self.listener.fileno()
        options = f"order_service:app --workers 2 --fd {descriptor} --log-config logging.json"
        # If a worker dies just as uvicorn pings it, its replacement waits out the health check.
        patience = "--timeout-keep-alive 300 --timeout-worker-healthcheck 15"
        self.uvicorn = subprocess.Popen(
            [sys.executable, "-m", "uvicorn", *options.split(), *patience.split()],
            env={**os.environ, "PACKING_S": "3"},
            pass_fds=[descriptor],
            stdout=self.log,
            stderr=self.log,
            start_new_session=True,
        )

    def workers(self):
        assert self.uvicorn.poll() is None, Path("uvicorn.log").read_text()
        found = []
        for child in psutil.Process(self.uvicorn.pid).children():
            with suppress(psutil.NoSuchProcess):
                if "--multiprocessing-fork" in child.cmdline():
                    found.append(child)
        return found

    def connections(self):
        """A connection to each worker, by its pid, once both are serving."""
        found = {}

        def connect():
            connection = http.client.HTTPConnection(*self.listener.getsockname(), timeout=60)
            assert ask(connection, "GET", "/progress/job-0")[0] == 404
            address = connection.sock.getsockname()
            for worker in self.workers():
                if worker.pid not in found and any(
                    each.raddr == address for each in worker.net_connections()
                ):
                    found[worker.pid] = self.stack.enter_context(closing(connection))
                    return len(found) == 2
            connection.close()
            return False

        eventually(connect)
        return found

    def place(self, connection, numbers):
        for number in numbers:
            order = {"item": "kettle", "cents": number}
            status, reply = ask(connection, "PUT", f"/orders/o{number}", order)
            assert status == 202
            assert self.progress.setdefault(f"o{number}", reply["progress"]) == reply["progress"]
            time.sleep(0.01)

    def owner(self):
        return json.loads(Path(".callboard/endpoint.json").read_text())["pid"]

    def end(self, pid, how):
        if how == signal.SIGKILL:
            self.killed.add(pid)
        os.kill(pid, how)
        eventually(lambda: not is_alive(pid))

    def kill_all(self):
        if self.uvicorn.poll() is None:
            workers = [worker.pid for worker in self.workers()]
            self.killed.update(workers)
            os.killpg(self.uvicorn.pid, signal.SIGKILL)
            self.uvicorn.wait()
            eventually(lambda: not any(map(is_alive, workers)))
        if daemon := daemon_of():
            self.end(daemon.pid, signal.SIGKILL)

    def stop(self):
        self.uvicorn.terminate()
        assert self.uvicorn.wait(60) == 0

    def edit(self, edits):
        source = Path("order_service.py").read_text()
        for old, new in edits.items():
            assert source.count(old) == 1
            source = source.replace(old, new)
        Path("order_service.py").write_text(source)

    def roll(self):
        """On SIGHUP uvicorn replaces one worker at a time, so old and new code share the store."""
        old_workers = self.workers()
        self.uvicorn.send_signal(signal.SIGHUP)
        for worker in old_workers:
            eventually(lambda pid=worker.pid: not is_alive(pid))


@pytest.fixture
def shop(_no_daemon_left):
    with ExitStack() as stack:
        yield Shop(stack)


def ask(connection, method, path, body=None):
    headers = {"Content-Type": "application/json"}
    connection.request(method, path, body and json.dumps(body), headers)
    reply = connection.getresponse()
    text = reply.read()
    assert reply.status < 500, Path("uvicorn.log").read_text()
    return reply.status, json.loads(text)


def ledger():
    by_order = defaultdict(list)
    for line in map(json.loads, lines_of("ledger.jsonl")):
        by_order[line["order"]].append(line)
    return by_order


def orders_with(action):
    return {
        order
        for order, lines in ledger().items()
        if any(line["action"] == action for line in lines)
    }


def audit(number, lines, killed):
    finished, calls = set(), defaultdict(list)
    for line in lines:
        if line["action"] in FINISHES:
            finished.add(FINISHES[line["action"]])
        else:
            assert line["action"] not in finished, f"a finished step ran again: {lines}"
            calls[line["action"]].append(line)
    for attempts in calls.values():
        assert len({attempt["key"] for attempt in attempts}) == 1, lines
        assert {attempt["pid"] for attempt in attempts[:-1]} <= killed, f"not cut off: {lines}"
    assert {call["cents"] for call in calls["charge"]} == {number}
    assert {call["receipt"] for call in calls["ship"]} == {f"charge-o{number}"}
    return [attempts[0]["key"] for attempts in calls.values()]


@pytest.mark.timeout(400)
@pytest.mark.parametrize("seed", [int(os.environ.get("SEED", 0))])
def test_every_order_ships_once_through_kills_and_a_deploy(shop, seed):
    chance, numbers = random.Random(seed), iter(range(ORDERS))
    # Once an owner has gone, a daemon has the store. A worker owns it again after all are killed.
    mishaps = [
        ("attached", signal.SIGKILL),
        ("owner", signal.SIGKILL),
        ("owner", signal.SIGKILL),
        ("all", signal.SIGKILL),
        ("owner", signal.SIGTERM),
        ("attached", signal.SIGTERM),
        ("deploy", signal.SIGTERM),
        ("rolling deploy", signal.SIGHUP),
        ("attached", signal.SIGKILL),
        ("all", signal.SIGKILL),
    ]
    for whom, how in mishaps:
        connections = shop.connections()
        batch = list(itertools.islice(numbers, ORDERS // len(mishaps)))
        if whom in ("owner", "attached"):
            owner = shop.owner()
            attached = [pid for pid in connections if pid != owner]
            victim = owner if whom == "owner" else chance.choice(attached)
            survivor = chance.choice([each for pid, each in connections.items() if pid != victim])
            cut = chance.randrange(15, 35)
            shop.place(connections.get(victim, survivor), batch[:cut])
            with ThreadPoolExecutor() as threads:
                meanwhile = threads.submit(shop.place, survivor, batch[cut:])
                time.sleep(chance.uniform(0, 0.05))
                shop.end(victim, how)
                meanwhile.result()
            continue
        for number in batch:
            shop.place(chance.choice(list(connections.values())), [number])
        if whom == "all":
            shop.kill_all()
            shop.start()
        elif whom == "deploy":
            shop.stop()
            under_way = set(shop.progress) - orders_with("ship")
            shop.edit(EDITS)
            shop.start()
        else:
            shop.edit({"item=item,": "item=item, express=True,"})
            shop.roll()

    # The last start gets no request until every order has shipped.
    everything = {f"o{number}" for number in range(ORDERS)}
    eventually(lambda: orders_with("Shipped") == everything)
    connection, _ = shop.connections().values()
    for order, path in shop.progress.items():
        done = (200, {"status": "succeeded", "tracking": f"ship-{order}"})
        eventually(lambda path=path, done=done: ask(connection, "GET", path) == done)
    # A customer who asks again joins the finished order, and may not change it.
    shop.place(connection, [0])
    assert ask(connection, "PUT", "/orders/o0", {"item": "piano", "cents": 0})[0] == 409
    shop.stop()

    lines = ledger()
    keys = [key for n in range(ORDERS) for key in audit(n, lines[f"o{n}"], shop.killed)]
    assert len(set(keys)) == len(keys)
    assert orders_with("Thanked") >= under_way > set()
    assert any(line.get("express") for line in lines[f"o{ORDERS - 1}"])
    assert "Traceback" not in Path("uvicorn.log").read_text()

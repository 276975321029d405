import hmac
import json
import random
from contextlib import ExitStack, suppress

import pytest
from websockets.exceptions import ConnectionClosed

from tests.client.feed.peers import read_all, status_of
from tests.support import eventually


def assert_refused(site, status, data):
    answer = site.exchange(data)
    assert answer.startswith(b"HTTP/1.1 %d " % status), (data[:300], answer)
    assert site.token.encode() not in answer and b"snapshot" not in answer


def test_a_missing_or_wrong_token_gets_no_data(site):
    for wrong in ["", site.token[:-1], site.token + "0", site.token.upper(), "%ff%00", "é"]:
        assert_refused(site, 401, site.head("/feed", Authorization=f"Bearer {wrong}"))
        assert_refused(site, 401, site.head(f"/feed?token={wrong.replace('é', '%C3%A9')}"))
    assert_refused(site, 401, site.head("/feed"))
    assert site.status(site.head("/feed", Authorization=f"Bearer {site.token}")) == 101


def test_foreign_origins_and_hosts_are_refused_on_every_route(site):
    port = site.port
    origins = ["null", "", "http://evil.example", f"http://evil.example:{port}", "http://localhost"]
    origins += [f"http://127.0.0.1:{port + 1}", f"https://127.0.0.1:{port}"]
    hosts = ["", f"evil.example:{port}", "127.0.0.1.evil.example", "a@localhost", "localhost/a"]
    for target in (None, "/proof?nonce=1"):
        for origin in origins:
            assert_refused(site, 403, site.head(target, Origin=origin))
        for host in hosts:
            assert_refused(site, 403, site.head(target, Host=host))
    for name in ("127.0.0.1", "localhost"):
        assert site.status(site.head(Host=f"{name}:{port}", Origin=f"http://{name}:{port}")) == 101


def test_a_bad_request_gets_its_status(site):
    for status, data in [
        (400, b"\x16\x03\x01\x02\x00 not http\r\n\r\n"),
        (400, site.head(Host=None)),
        (400, site.head(Host="localhost:port")),
        (400, site.head("//[/feed")),
        (400, site.head("/proof", Content_Length=2) + b"hi"),
        (400, site.head(Sec_WebSocket_Key=None)),
        (400, site.head(Sec_WebSocket_Version="8")),
        (400, site.head(Sec_WebSocket_Protocol="\xff")),
        (400, site.head(Connection="keep-alive")),
        (404, site.head("/../endpoint.json")),
        (405, site.head(method="POST", Content_Length=8 << 20) + bytes(8 << 20)),
        (426, site.head(Upgrade=None)),
        (431, site.head(Padding="x" * (8 << 20))),
    ]:
        assert_refused(site, status, data)
    assert site.works()


def test_pipelined_requests_each_get_a_proof_of_the_token(site):
    requests = [site.head(f"/proof?nonce={n}", Connection=None, Upgrade=None) for n in range(100)]
    with site.socket() as bare:
        bare.sendall(b"".join(requests) + site.head("/proof?nonce=100", Connection="close"))
        answers = read_all(bare).split(b"HTTP/1.1 200")[1:]
    assert [json.loads(answer.partition(b"\r\n\r\n")[2])["proof"] for answer in answers] == [
        hmac.new(site.token.encode(), f"{site.port}:{n}".encode(), "sha256").hexdigest()
        for n in range(101)
    ]


def test_a_slow_request_is_served_and_holds_nobody_up(site):
    with site.socket() as slow:
        for byte in site.head()[:-1]:
            slow.sendall(bytes([byte]))
        assert site.works()
        slow.sendall(b"\n")
        assert status_of(slow) == 101


def test_idle_connections_make_way(site):
    with ExitStack() as stack:
        idle = [stack.enter_context(site.socket()) for _ in range(140)]
        assert site.works() and idle[0].recv(1) == b""


def test_bad_handshakes_take_no_places(site):
    for _ in range(260):
        assert site.status(site.head(Sec_WebSocket_Key=None)) == 400
    assert site.works()


def test_clients_past_the_limit_are_refused_until_one_leaves(site):
    head = site.head(f"/feed?token={site.token}&watch=no")
    with ExitStack() as stack:
        for _ in range(256):
            (last := stack.enter_context(site.socket())).sendall(head)
            assert status_of(last) == 101
        assert b"limit of 256 clients" in site.exchange(head)
        last.close()
        eventually(lambda: site.status(head) == 101)


def test_a_frame_past_the_limit_closes_with_a_reason(site, peer):
    with pytest.raises(ConnectionClosed) as closed:
        peer.websocket.send(bytes(72 << 20))
        peer.receive()
    assert closed.value.rcvd.code == 1009 and str(64 << 20) in closed.value.rcvd.reason
    assert site.works()


@pytest.mark.parametrize(
    "frame",
    [b"\x81\x02{}", b"\x83\x80\0\0\0\0", b"\x80\x80\0\0\0\0", b"\x81\x81\0\0\0\0\xff"],
    ids=["unmasked", "unknown opcode", "continues nothing", "not UTF-8"],
)
def test_a_broken_frame_ends_only_its_connection(site, peer, frame):
    with site.socket() as bare:
        bare.sendall(site.head())
        assert status_of(bare) == 101
        bare.sendall(frame)
        read_all(bare)
    assert peer.call("session.list")[0]["name"] == "test"


@pytest.mark.parametrize("seed", [1, 2])
def test_mangled_bytes_stop_nothing(site, peer, seed):
    chance, before = random.Random(seed), peer.seq()
    ask = b'{"id":1,"op":"pool.list"}'
    frames = (b"\x81%c\0\0\0\0%s" % (0x80 | len(ask), ask) + b"\x89\x80\0\0\0\0") * 2

    def mangle(data):
        data = bytearray(data)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data) + 1)
            noise = [b"", b"\r\n", b"\0", b"%", b":", b"[", b"9" * 5000, chance.randbytes(3)]
            data[at : at + chance.choice([0, 1, 1, 20])] = chance.choice(noise)
        return data

    for _ in range(200):
        with suppress(ConnectionError):
            site.exchange(mangle(chance.choice([site.head(), site.head("/proof?nonce=1") * 2])))
    for _ in range(60):
        with site.socket() as bare:
            bare.sendall(site.head())
            assert status_of(bare) == 101
            bare.sendall(mangle(frames))
    assert site.works() and peer.seq() == before

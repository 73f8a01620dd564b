"""A server with no tokens is its owner's alone. Acting as another account takes root."""

import contextlib
import os
import signal
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from certificates import Authority, write_tokens
from either_client import each_client
from lesser_kernels import NO_SOCK_DIAG, server_without
from raw_calls import HEALTH, REFLECTION, RPCS, SERVING, Caller, Code, erfinv, refusal_to_start
from servers import eventually, output_of, python, server_program

OWNER, STRANGER = 65533, 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another account")


def has_ipv6():
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


HOSTS = [
    "127.0.0.1",
    "127.8.9.10",
    "localhost",
    pytest.param("[::1]", marks=pytest.mark.skipif(not has_ipv6(), reason="IPv6 is off here")),
]


@pytest.fixture(params=["sock_diag", "proc"])
def _either_kernel(request, tmp_path, monkeypatch):
    if request.param == "proc":
        monkeypatch.setenv("KILN_SERVER_PROGRAM", server_without(NO_SOCK_DIAG, tmp_path))


@contextlib.contextmanager
def as_account(uid, server):
    """An address whose connections reach the server from that account, as its ssh tunnel's do."""
    script = f"""
        import encodings.idna, os, sys
        sys.path.append({str(Path(__file__).parents[1] / "support")!r})
        from relay import Relay
        os.setuid({uid})
        print(Relay({server.address!r}).address)
        sys.stdin.read()
    """
    with python(script, stdin=subprocess.PIPE) as tunnel:
        yield tunnel.stdout.readline().strip()


@as_root
@each_client
def test_another_account_is_refused_and_told_what_to_do(server, client):
    with as_account(STRANGER, server) as address:
        for call in (client.op, client.job):
            refusal = client.refusal(call, address)
            assert refusal.code == "PERMISSION_DENIED"
            for words in ("only the account that started it", "--tokens", "--allow-other-accounts"):
                assert words in refusal.message
    client.op(server.address)


@as_root
def test_another_account_gets_no_rpc_but_health(server):
    with as_account(STRANGER, server) as address, Caller(address, token="any") as stranger:
        assert {stranger.code(rpc) for rpc in [*RPCS, REFLECTION]} == {Code.PERMISSION_DENIED}
        assert stranger.call(HEALTH + "Check") == [SERVING]


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.usefixtures("_either_kernel")
def test_each_loopback_address_admits_the_owner_and_is_not_shared(start_server, host):
    server = start_server("--device", "cpu", listen=f"{host}:0")
    with Caller(server.address) as owner:
        assert owner.code("GetServerInfo") == Code.OK
    assert "it is in use" in refusal_to_start("--listen", server.address, status=1)


@as_root
@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.usefixtures("_either_kernel")
def test_each_loopback_address_refuses_another_accounts_own_grpc(start_server, host):
    server = start_server("--device", "cpu", listen=f"{host}:0")
    script = f"""
        import grpc._channel, os
        os.setuid({STRANGER})
        channel = grpc.insecure_channel({server.address!r}, [("grpc.enable_http_proxy", 0)])
        print(channel.unary_unary("/kiln.v1.Kiln/ClearCache").future(b"", timeout=60).code().name)
    """
    assert output_of(script) == "PERMISSION_DENIED"


@as_root
def test_an_ordinary_owner_and_root_get_in_and_a_third_account_does_not(start_server):
    if subprocess.call(["setpriv", f"--reuid={OWNER}", "test", "-x", server_program()]) != 0:
        pytest.skip("the server's program is in a folder that other accounts cannot enter")
    with tempfile.TemporaryDirectory() as cache:
        os.chown(cache, OWNER, -1)
        server = start_server("--device", "cpu", "--cache-dir", cache, user=OWNER)
        for uid, code in {OWNER: Code.OK, 0: Code.OK, STRANGER: Code.PERMISSION_DENIED}.items():
            with as_account(uid, server) as address, Caller(address) as caller:
                assert caller.code("ClearCache") == code


@as_root
def test_tls_alone_lets_no_other_account_in(start_server, tmp_path):
    authority = Authority(tmp_path)
    server = start_server("--device", "cpu", *map(str, authority.server().flags()))
    with as_account(STRANGER, server) as address, Caller(address, authority=authority) as stranger:
        assert stranger.code("GetServerInfo") == Code.PERMISSION_DENIED


@as_root
def test_a_token_or_the_owners_consent_lets_another_account_in(start_server, tmp_path):
    token = write_tokens(tmp_path / "tokens", someone="admin")["someone"]
    for flags in (["--tokens", str(tmp_path / "tokens")], ["--allow-other-accounts"]):
        server = start_server("--device", "cpu", *flags)
        with as_account(STRANGER, server) as address, Caller(address, token) as caller:
            assert caller.code("ForgetTuning") == Code.OK


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


@as_root
@pytest.mark.usefixtures("_either_kernel")
def test_a_call_whose_sender_has_already_gone_is_not_taken_for_roots(start_server, tmp_path):
    """The kernel may list a closed socket as root's."""
    cache = tmp_path / "cache"
    server = start_server("--device", "cpu", "--cache-dir", str(cache))
    fields = {":method": "POST", ":scheme": "http", ":path": "/kiln.v1.Kiln/ClearCache"}
    fields |= {":authority": "kiln", "content-type": "application/grpc", "te": "trailers"}
    headers = "".join(f"\0{len(k):c}{k}{len(v):c}{v}" for k, v in fields.items()).encode()
    call = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0)
    call += frame(1, 4, 1, headers) + frame(0, 1, 1, bytes(5))
    host, port = server.address.split(":")
    with Caller(server.address) as owner:
        owner.call("Run", erfinv())
    os.kill(server.pid, signal.SIGSTOP)
    output_of(f"""
        import encodings.idna, os, socket
        os.setuid({STRANGER})
        socket.create_connection(({host!r}, {port})).sendall({call!r})
    """)
    os.kill(server.pid, signal.SIGCONT)
    with Caller(server.address) as owner:
        owner.call("Run", erfinv())
    assert "from the cache" not in server.log()
    with socket.create_connection((host, int(port))) as owner:
        owner.sendall(call)
        eventually(lambda: "from the cache" in server.log())


@as_root
def test_another_accounts_open_connection_does_not_hold_up_a_stop(start_server):
    server = start_server("--device", "cpu", "--drain-time", "1h")
    with (
        as_account(STRANGER, server) as address,
        Caller(address) as stranger,
        stranger.stream(HEALTH + "Watch") as watch,
    ):
        assert next(watch.call) == SERVING
        server.process.terminate()
        assert server.process.wait(60) == 0

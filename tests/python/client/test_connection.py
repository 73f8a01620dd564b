import gc
import os
import pickle
import socket
from pathlib import Path

import pytest
from servers import children_of, eventually, output_of, python

import kiln
from kiln._connection import first_compile
from kiln._source import encode_source
from kiln.v1 import kiln_pb2 as pb

ERFINV_OF_A_HALF = pytest.approx(0.4769362762044699)


def my_servers():
    return {pid for pid, name in children_of(os.getpid()).items() if name == "kiln-server"}


@pytest.fixture
def silent_port():
    """A port of our own where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


def address_of(port):
    return f"127.0.0.1:{port.getsockname()[1]}"


def test_a_private_server_takes_its_settings_and_ends_with_the_connection(tmp_path):
    before = my_servers()
    with kiln.connect(device="cpu", cache_dir=tmp_path) as k:
        assert len(my_servers() - before) == 1
        assert k.device.emulated
        assert k.ops.erfinv(0.5) == ERFINV_OF_A_HALF
        assert k.cache_stats().disk.entries == len(list(tmp_path.glob("images/*.img"))) == 1
        assert k.prune_cache(max_age=3600).removed_entries == 0
        assert k.prune_cache(max_bytes=0).removed_entries == 1
        k.clear_cache()
        assert k.run("erfinv", 0.5).cache == "compiled"
    assert my_servers() == before


def test_a_forgotten_connection_lasts_as_long_as_its_tensors():
    before = my_servers()
    tensor = kiln.connect(device="cpu").upload([1, 2])
    gc.collect()
    assert tensor.numpy().tolist() == [1, 2]
    del tensor
    eventually(lambda: my_servers() == before)


def test_a_private_server_ends_when_its_client_is_killed():
    script = "import kiln, time; k = kiln.connect(device='cpu'); print(k.address); time.sleep(60)"
    with python(script) as client:
        path = Path(client.stdout.readline().strip().removeprefix("unix:"))
        assert path.exists()
        client.kill()
    eventually(lambda: not path.exists())


def test_exiting_without_closing_frees_the_workspace(k):
    before = k.info().workspaces
    output_of("import kiln, sys; t = kiln.connect(sys.argv[1], lease=600).ones(4)", k.address)
    assert k.info().workspaces <= before


@pytest.mark.parametrize(
    ("program", "words"), [("/no/such/kiln-server", "No such file"), ("false", "status 1")]
)
def test_a_private_server_that_cannot_start_says_why(monkeypatch, program, words):
    monkeypatch.setenv("KILN_SERVER_PROGRAM", program)
    with pytest.raises(kiln.UnavailableError, match=f"cannot start a private server.*{words}"):
        kiln.connect()


def test_kiln_server_names_the_default_address(server, monkeypatch):
    monkeypatch.setenv("KILN_SERVER", server.address)
    with kiln.connect() as k:
        assert k.address == server.address


def test_a_proxy_is_not_used_for_loopback(server, silent_port):
    proxies = dict.fromkeys(["http_proxy", "https_proxy"], f"http://{address_of(silent_port)}")
    script = "import kiln, sys; print(kiln.connect(sys.argv[1]).ops.erfinv(0.0))"
    environment = {**proxies, "no_proxy": "", "no_grpc_proxy": ""}
    assert output_of(script, server.address, environment=environment) == "0.0"


def test_a_server_that_is_down_gives_one_plain_sentence(silent_port):
    with pytest.raises(kiln.UnavailableError) as caught:
        kiln.connect(address_of(silent_port), connect_timeout=600)
    assert str(caught.value) == (
        f"no Kiln server answers at {address_of(silent_port)} (connection refused); check the "
        "address, or start one with 'kiln serve'"
    )
    assert caught.value.__context__ is None


def test_a_server_that_never_answers_is_given_up_on(silent_port):
    silent_port.listen()
    with pytest.raises(kiln.UnavailableError, match="no Kiln server answers"):
        kiln.connect(address_of(silent_port), connect_timeout=0.2)


@pytest.mark.parametrize("address", ["localhost", "http://localhost:1", "127.0.0.1:99999", "unix:"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(kiln.InvalidArgumentError, match="expected HOST:PORT"):
        kiln.connect(address)


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), "5"])
def test_a_time_must_be_a_positive_number(server, seconds):
    with pytest.raises(kiln.InvalidArgumentError, match="lease is"):
        kiln.connect(server.address, lease=seconds)


def test_requiring_a_gpu_refuses_the_emulator_and_leaves_no_server():
    before = my_servers()
    with pytest.raises(kiln.FailedPreconditionError) as caught:
        kiln.connect(device="cpu", require_gpu=True)
    assert caught.value.reason == "NO_DEVICE"
    assert my_servers() == before


def test_a_closed_connection_says_so(k):
    tensor = k.ones(3)
    k.close()
    for use in (tensor.numpy, k.info, lambda: k.ops.erfinv(0.5)):
        with pytest.raises(kiln.FailedPreconditionError, match="closed"):
            use()
    tensor.free()
    k.close()


def test_errors_survive_pickling(k):
    with pytest.raises(kiln.UnknownOpError) as caught:
        k.run("erfin")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.suggestion) == (caught.type, str(caught.value), "erfinv")


@pytest.mark.parametrize("private", [False, True])
def test_a_forked_child_is_refused_and_its_exit_harms_nothing(server, private):
    script = """
        import gc, os, sys, kiln
        with kiln.connect(sys.argv[1], lease=0.001) as k:
            tensor = k.upload([7])
            if os.fork() == 0:
                try:
                    tensor.numpy()
                except kiln.FailedPreconditionError as error:
                    print("forked" in str(error))
                tensor.free()
                del tensor
                gc.collect()
                sys.exit(0)
            print(os.wait()[1], tensor.item())
    """
    assert output_of(script, "" if private else server.address).split() == ["True", "0", "7"]


def test_a_private_server_begins_the_compile_that_it_is_started_for(tmp_path):
    text = "__global__ void early(float* x) { x[0] = 1; }"
    request = pb.CompileRequest(source=encode_source(kiln.Source(text)), arch="sm_90")
    before = first_compile.set(request)
    try:
        with kiln.connect(device="cpu", cache_dir=tmp_path):
            eventually(lambda: list(tmp_path.glob("images/*.img")))
    finally:
        first_compile.reset(before)

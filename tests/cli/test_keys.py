"""CURVE, over loopback TCP."""

import asyncio
import json
import socket
from contextlib import suppress

import pytest
import zmq
from structlog.testing import capture_logs

from fitd.cli import main
from fitd.config import load_config
from fitd.options import OptionError
from fitd.service.sockets import attached
from fitd.socket_options import Input, Output
from fitd_client import AuthenticationError, Control, Sensor, Subscriber, aio
from fitd_client.keys import read_pair
from fitd_client.wire import pack
from live import LiveDaemon, toml

FITS = {"line": {"model": "polynomial", "degree": 1, "x": "x", "y": "y"}}
RESULT = {"v": 1, "fit": "line", "key": "", "run": "a", "seq": 0}


def free_endpoint():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


class Keys:
    def __init__(self, folder):
        self.folder = folder
        for name in ("fitd", "operator", "sensor", "stranger"):
            assert main(["keygen", str(folder / name)]) == 0

    def secret(self, name):
        return f"{self.folder}/{name}.key_secret"

    def public(self, name):
        return f"{self.folder}/{name}.key"

    def server(self, *allowed):
        return {"secret_key": self.secret("fitd"), "allow": [self.public(name) for name in allowed]}

    def client(self, name, server="fitd"):
        return {"secret_key": self.secret(name), "server_key": self.public(server)} if name else {}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    return Keys(tmp_path_factory.mktemp("keys"))


@pytest.fixture(scope="module")
def live(keys):
    class KeyedDaemon(LiveDaemon):
        def connect(self, kind, name):
            client = self.context.socket(kind)
            client.linger = 0
            read_pair(keys.secret("operator")).use_as_client(client, read_pair(keys.secret("fitd")).public)
            client.connect(self.at[name])
            return client

    at = {name: free_endpoint() for name in ("in", "out", "control")}
    daemon = KeyedDaemon(
        FITS,
        {"bind": at["in"], **keys.server("sensor", "operator")},
        {
            "output": {"bind": at["out"], **keys.server("operator")},
            "control": {"bind": at["control"], **keys.server("operator")},
        },
    )
    daemon.at = at
    try:
        yield daemon.start()
        assert daemon.stop() == 0
    finally:
        daemon.close()


def test_keygen_keeps_the_secret_private_and_never_overwrites(fitd, folder):
    made = fitd("keygen", folder / "new/a")
    secret = folder / "new/a.key_secret"
    pair = read_pair(secret)
    assert secret.stat().st_mode & 0o777 == 0o600
    assert pair.secret.decode() not in made.out + (folder / "new/a.key").read_text() + repr(pair)
    (folder / "new/a.key").unlink()
    assert "never overwritten" in fitd("keygen", folder / "new/a").err
    assert read_pair(secret) == pair
    assert list(secret.parent.iterdir()) == [secret]


def config_with(folder, output):
    sections = {"input.a": {"bind": "ipc://in"}, "fit.line": FITS["line"], "output": output}
    (folder / "fitd.toml").write_text(toml(sections))
    return load_config(folder / "fitd.toml")


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"bind": "tcp://*:5556"}, "open to other machines.*secret_key and allow"),
        ({"secret_key": "fitd.key_secret"}, "allow: missing"),
        ({"secret_key": "fitd.key_secret", "allow": []}, "allow: holds no key"),
        ({"allow": "sensor.key"}, "secret_key: missing"),
        ({"secret_key": "fitd.key", "allow": "sensor.key"}, "holds no secret key"),
        ({"secret_key": "fitd.key_secret", "allow": "gone.key"}, "gone.key: No such file"),
        ({"secret_key": "fitd.key_secret", "allow": "fitd.toml"}, "is not a key file"),
        ({"secret_key": "fitd.key_secret", "allow": ".", "server_key": "sensor.key"}, "not with allow"),
    ],
)
def test_bad_key_options(keys, options, fault):
    with pytest.raises(OptionError, match=fault):
        config_with(keys.folder, options)


def test_a_secret_pasted_in_place_of_a_path_is_not_echoed(keys):
    secret = read_pair(keys.secret("fitd")).secret.decode()
    with pytest.raises(OptionError, match="not the key itself") as error:
        config_with(keys.folder, {"secret_key": secret, "allow": "."})
    assert secret not in str(error.value)


def test_options_hold_the_keys_themselves(fitd, folder):
    keys = Keys(folder)
    output = {"bind": "tcp://*:5556", "secret_key": "fitd.key_secret", "allow": "."}
    before = config_with(folder, output)
    assert before.output == config_with(folder, output).output
    (folder / "stranger.key").unlink()
    assert before.output != config_with(folder, output).output
    checked = fitd("check", folder / "fitd.toml").out
    assert "CURVE server for 3 keys" in checked
    assert read_pair(keys.secret("fitd")).secret.decode() not in checked + repr(before)


def test_commands_find_the_sockets_and_their_keys(live, keys, fitd, folder):
    flags = ["--control", live.at["control"], "--secret-key", keys.secret("operator")]
    assert "needs keys" in fitd("status", *flags).err
    flags += ["--server-key", keys.public("fitd")]
    (folder / "rows.csv").write_text("x,y\n0,1\n1,3\n2,5\n")
    assert fitd("send", folder / "rows.csv", *flags).code == 0
    live.settle(3)
    assert json.loads(fitd("watch", "--json", "--count", 1, *flags).out)["key"] == "rows"
    status = fitd("status", "--json", *flags).out
    pair = read_pair(keys.secret("fitd"))
    assert json.loads(status)["output"]["curve"] == {"role": "server", "public_key": pair.public.decode()}
    assert pair.secret.decode() not in status + (live.folder / "log").read_text()


def send_one(endpoint, **keys):
    with Sensor(endpoint, socket="push", **keys) as sensor:
        sensor.send("refused", {"x": 1, "y": 1})


@pytest.mark.parametrize(
    ("name", "server", "cause"),
    [
        (None, None, "needs keys"),
        ("stranger", "fitd", "refused this key"),
        ("operator", "sensor", "server key"),
    ],
)
def test_a_refused_client_is_told_why_and_changes_nothing(live, keys, name, server, cause):
    given, before = keys.client(name, server), live.counters()["messages"]
    with pytest.raises(AuthenticationError, match=cause), Control(live.at["control"], **given) as control:
        control.pause()
    with pytest.raises(AuthenticationError, match=cause), Subscriber(live.at["out"], **given) as results:
        results.receive(10)
    with pytest.raises(AuthenticationError, match=cause):
        send_one(live.at["in"], **given)
    status = live.ask("status")
    assert (status["counters"]["messages"], status["fits"]["line"]["paused_keys"]) == (before, 0)


def test_each_socket_has_its_own_list_and_logs_few_refusals(live, keys):
    for _ in range(20):
        with (
            pytest.raises(AuthenticationError),
            Control(live.at["control"], **keys.client("sensor")) as control,
        ):
            control.status()
    refusals = [
        line for line in live.logs() if line["event"] == "refused peer" and line["source"] == "control"
    ]
    assert 1 <= len(refusals) <= 6  # two periods at most
    assert any("from 127.0.0.1 is not in allow" in line["cause"] for line in live.logs() if "cause" in line)


def test_asyncio_clients(live, keys):
    async def run():
        operator = keys.client("operator")
        async with (
            aio.Control(live.at["control"], **operator) as control,
            aio.Subscriber(live.at["out"], key="aio", **operator) as results,
            aio.Sensor(live.at["in"], socket="push", **keys.client("sensor")) as sensor,
            aio.Subscriber(live.at["out"], **keys.client("sensor")) as refused,
        ):
            await results.catch_up(control)
            await sensor.send("aio", {"x": [0, 1, 2], "y": [1, 3, 5]})
            assert (await results.receive(10))["n"] == 3
            with pytest.raises(AuthenticationError, match="refused this key"):
                await refused.receive()

    asyncio.run(run())


def test_a_reload_cuts_a_key_that_was_removed(live, keys):
    def reload_with(*allowed):
        live.sections["output"] |= keys.server(*allowed)
        live.config.write_text(toml(live.sections))
        assert live.ask("reload")["ok"]

    reload_with("operator", "stranger")
    with (
        Control(live.at["control"], **keys.client("operator")) as control,
        Subscriber(live.at["out"], key="none", **keys.client("stranger")) as results,
    ):
        results.catch_up(control)
        reload_with("operator")
        with pytest.raises(AuthenticationError, match="refused this key"):
            results.receive(10)


def in_a_loop(scenario):
    """Returning at all shows that no socket is left open in the context."""
    context = zmq.Context()
    context.linger = 0
    with capture_logs() as logs:
        asyncio.run(scenario(lambda kind, options: attached(context.socket(kind), options, "test")))
    context.term()
    return [line["cause"] for line in logs]


async def relay(output, results):
    """Publish until a result arrives."""
    async with asyncio.timeout(10):
        while True:
            output.send_multipart([b"fit/line/", pack(RESULT)])
            with suppress(TimeoutError):
                return await results.receive(0.02)


def test_an_output_that_connects_refuses_a_wrong_key_and_dials_again(keys):
    endpoint = free_endpoint()

    async def scenario(attach):
        with attach(zmq.PUB, Output.parse({"connect": endpoint, **keys.server("operator")})) as output:
            async with aio.Subscriber(bind=endpoint, **keys.client("operator", server="sensor")) as results:
                with pytest.raises(AuthenticationError, match="server key"):
                    await relay(output, results)
            async with aio.Subscriber(bind=endpoint, **keys.client("operator")) as results:
                assert (await relay(output, results))["fit"] == "line"

    assert endpoint in in_a_loop(scenario)[0]


def test_an_input_can_be_the_client_of_a_server(keys):
    endpoint = free_endpoint()

    async def scenario(attach):
        with (
            attach(zmq.PUSH, Output.parse({"bind": endpoint, **keys.server("sensor")})) as sender,
            attach(zmq.PULL, Input.parse({"connect": endpoint, **keys.client("sensor")})) as receiver,
        ):
            assert await asyncio.to_thread(sender.poll, 10_000, zmq.POLLOUT)
            sender.send(b"sample")
            assert receiver.poll(10_000)
            assert receiver.recv() == b"sample"

    assert in_a_loop(scenario) == []

"""The dashboard's own CURVE keys."""

from contextlib import closing

import zmq

from dashboards import LiveDashboard
from fitd.cli import main
from fitd_client.keys import read_pair
from live import LiveDaemon


def test_it_follows_a_daemon_whose_sockets_have_keys(folder, capsys):
    class KeyedDaemon(LiveDaemon):
        def connect(self, kind, name):
            if kind == zmq.PUSH:
                return super().connect(kind, name)
            client = self.context.socket(kind)
            read_pair(secrets["viewer"]).use_as_client(client, read_pair(secrets["fitd"]).public)
            client.connect(self.endpoint(name))
            return client

    secrets = {name: f"{folder}/{name}.key_secret" for name in ("fitd", "viewer", "stranger")}
    for name in secrets:
        assert main(["keygen", str(folder / name)]) == 0
    with closing(KeyedDaemon({"line": {"model": "polynomial", "x": "x", "y": "y"}})) as daemon:
        for socket in ("output", "control"):
            daemon.sections[socket] |= {"secret_key": secrets["fitd"], "allow": [f"{folder}/viewer.key"]}
        control, flags = (
            daemon.start().endpoint("control"),
            ["--server-key", f"{folder}/fitd.key", "--secret-key"],
        )
        with LiveDashboard(control, *flags, secrets["viewer"]) as board:
            board.until(lambda answer: answer["daemon"]["connected"], "fits")
            daemon.send("a", {"x": [1, 2, 3], "y": [2, 4, 6]})
            board.until(lambda answer: answer["total"], "results", status="ok")
        assert main(["dashboard", "--port", "0", "--control", control, *flags, secrets["stranger"]]) == 1
    assert "allow" in capsys.readouterr().err

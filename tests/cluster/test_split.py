import pytest

from fitd.cli import main
from fitd.cluster.split import split
from fitd.config import load_config
from live import toml
from sharded import LINE

E, W = "tcp://127.0.0.1:1", "tcp://127.0.0.1:2"
JOIN = {"join": {"ref": {"topic": "b/ref", "within": "1s"}}}


def write(folder, source, fits):
    fits = {f"fit.{name}": {**LINE, **options} for name, options in fits.items()}
    (path := folder / "fitd.toml").write_text(toml({"input.i": source, "state": {"dir": "state"}, **fits}))
    return path


def on(**topics):
    return {name: {"topic": topic} for name, topic in topics.items()}


@pytest.mark.parametrize(
    ("source", "fits", "ties", "parts"),
    [
        ({"connect": E}, on(a="a/", b="b/", c="a/x"), [], {f"a, c on {E}", f"b on {E}"}),
        ({"connect": E}, on(a="a/", b="b/", c=""), [], {f"a, b, c on {E}"}),
        ({"bind": [E, W]}, on(a="a/", b="b/"), [], {f"a, b on {E}", f"a, b on {W}"}),
        (
            {"connect": [E, W]},
            {**on(b="b/", c="c/"), "a": {"topic": "a/", **JOIN}},
            [],
            {f"a, b on {E}, {W}", f"c on {E}", f"c on {W}"},
        ),
        (
            {"connect": [E, W]},
            on(a="a/", b="b/", c="a/x"),
            [("c", ("i", E), ("i", W))],
            {f"a, c on {E}, {W}", f"b on {E}", f"b on {W}"},
        ),
    ],
)
def test_each_message_has_one_part(folder, source, fits, ties, parts):
    found = split(load_config(write(folder, source, fits)), ties)
    assert sorted(part.describe() for part in found) == sorted(parts)


@pytest.mark.parametrize(
    ("source", "fits", "words"),
    [
        ({"connect": E}, on(a="a/", b="b/"), "2 parts"),
        ({"connect": E}, on(a="a/", b=""), "can't be split, as it has one endpoint, and no two fits"),
        ({"connect": E, "socket": "pull"}, on(a="a/", b="b/"), "only a SUB that connects"),
        ({"connect": [E, W]}, {"a": JOIN}, "a fit with a join"),
    ],
)
def test_check_shows_the_split_or_why_there_is_none(folder, capsys, source, fits, words):
    assert main(["check", str(write(folder, source, fits))]) == 0
    assert words in capsys.readouterr().out

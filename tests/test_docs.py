"""The examples in the docs run.

- A `toml` block is a config, some of its sections, or some of a fit's options.
- A `python` block runs by itself, beside a daemon that has the README's fit. It must print what a plain block right
  after it shows, and what a comment after a `print` shows if that starts with a digit or a bracket.
- A `py` block is for another program's Python, and is not run.
- Each `fitd` command of a `sh` block parses, and the options of `fitd fit` are valid.
"""

import asyncio
import os
import re
import runpy
import shlex
import threading
import time
import tomllib
from contextlib import closing
from itertools import groupby
from pathlib import Path

import msgpack
import pytest
import zmq

import fitd_client
import fitd_client.aio
from fitd.cli import _parser, main
from fitd.cli.fit.command import parse
from fitd.cli.fit.flags import given_flags, to_options
from fitd.config import load_config
from fitd.models import MODELS
from fitd.offline.choices import choose_model, make_plan
from live import LiveDaemon, toml

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
ANY_FIT = {"model": "polynomial", "y": "y"}


def blocks(language):
    """Each block's text, and that of the plain block after it."""
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for block in FENCE.finditer(text):
            if block[1] == language:
                line = text.count("\n", 0, block.start()) + 1
                yield pytest.param(block[2], block[3] or "", id=f"{page.relative_to(ROOT)}:{line}")


def make_keys(text, folder):
    """A key pair for each file that is named under keys/, and one in each folder."""
    for name, suffix in re.findall(r'"(keys/[\w/-]+)(\.key|\.key_secret)?"', text):
        pair = folder / name if suffix else folder / name / "peer"
        if not pair.with_suffix(".key").exists():
            assert main(["keygen", str(pair)]) == 0


@pytest.mark.parametrize(("text", "_"), list(blocks("toml")))
def test_a_config_is_valid(text, _, folder):
    tables = tomllib.loads(text)
    if not re.search(r"^\[", text, re.MULTILINE):
        text = toml({"fit.example": {n: v for n, v in ANY_FIT.items() if n not in tables}}) + text
    elif "fit" not in tables:
        text += toml({"fit.example": ANY_FIT})
    if "[input." not in text:
        text += toml({"input.example": {"connect": "ipc://example"}})
    make_keys(text, folder)
    (folder / "fitd.toml").write_text(text, encoding="utf-8")
    assert load_config(folder / "fitd.toml").fits


def fitd_commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        if "fitd" in line:
            words = shlex.shlex(line, posix=True, punctuation_chars=True)
            words.whitespace_split = True
            for _, command in groupby(words, lambda word: bool(re.fullmatch("[|&;<>()]+", word))):
                command = list(command)
                while command and re.fullmatch(r"sudo|\w+=.*", command[0]):
                    del command[0]
                if command and re.fullmatch("(.*/bin/)?fitd", command[0]):
                    yield command[1:]


def test_commands_are_found_in_pipes_and_lists():
    script = "A=1 fitd get 'a b' | jq . # fitd no\ncd fitd && /opt/bin/fitd send \\\n x > y &\n"
    assert list(fitd_commands(script)) == [["get", "a b"], ["send", "x"]]


@pytest.mark.parametrize(("script", "_"), [b for b in blocks("sh") if any(fitd_commands(b.values[0]))])
def test_commands_parse(script, _):
    for arguments in fitd_commands(script):
        if "--help" not in arguments:
            assert callable(_parser().parse_args(arguments).run)
            if arguments[0] == "fit":
                check_fit_flags(arguments[1:])


def check_fit_flags(arguments):
    """`fitd fit` parses its own, and reads their values once it knows the model."""
    args = parse(arguments)
    flags = given_flags(args)
    kind = (
        flags["model"][-1]
        if "model" in flags
        else choose_model(flags, "," in "".join(flags.get("x", "")) or len(flags.get("x", "")) > 1)
    )
    if not args.config:
        options = {"model": kind, **to_options(flags, kind)}
        make_plan({"y": "y"} | options if "y" in MODELS[kind].model_fields else options, None, False)


@pytest.fixture(scope="module")
def live():
    """Has an input for each way that a sensor comes, and results all the time."""
    readme = next(text for text, _ in (block.values for block in blocks("toml")) if "[fit.oven]" in text)
    with closing(LiveDaemon(tomllib.loads(readme)["fit"])) as live:
        make_keys('"keys/fitd.key" "keys/sensors/oven.key"', live.folder)
        keys = {"secret_key": "keys/fitd.key_secret", "allow": "keys/sensors"}
        live.sections["input.dials"] = {"connect": live.endpoint("dials")}
        live.sections["input.listens"] = {"bind": live.endpoint("listens")}
        live.sections["input.keys"] = {"bind": live.endpoint("with-keys"), **keys}
        live.start()
        done = threading.Event()

        def feed():
            with live.connect(zmq.PUSH, "in") as socket:
                while not done.wait(0.02):
                    socket.send_multipart([b"oven/1", msgpack.packb({"t": time.time(), "temp": 180})])

        feeder = threading.Thread(target=feed)
        feeder.start()
        try:
            live.until(lambda status: status["counters"]["samples"] > 3)
            yield live
        finally:
            done.set()
            feeder.join()


def beside(live, code, monkeypatch):
    """The code with the daemon's endpoints. Sleeps are short, and a subscriber ends after one result."""

    def one_result(subscriber):
        yield subscriber.receive(timeout=30)

    async def one_awaited_result(subscriber):
        yield await subscriber.receive(timeout=30)

    sleep = time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: sleep(min(seconds, 0.0005)))
    monkeypatch.setattr(fitd_client.Subscriber, "__iter__", one_result)
    monkeypatch.setattr(fitd_client.aio.Subscriber, "__aiter__", one_awaited_result)
    monkeypatch.setattr("fitd_client.subscriber.DEFAULT_OUTPUT", live.endpoint("out"))
    monkeypatch.setenv("FITD_CONTROL", live.endpoint("control"))
    Path("keys").symlink_to(live.folder / "keys")
    code = re.sub(r'(?<=bind=")tcp://[\w.*]+:5555', live.endpoint("dials"), code)
    ports = {5555: "with-keys" if "secret_key" in code else "listens", 5556: "out", 5557: "control"}
    for port, name in ports.items():
        code = re.sub(rf"tcp://[\w.]+:{port}", live.endpoint(name), code)
    return code


@pytest.mark.parametrize(("code", "shown"), list(blocks("python")))
def test_python_runs(code, shown, folder, monkeypatch, capsys, request):
    monkeypatch.chdir(folder)
    data = Path(os.environ["FITD_DATA"]).iterdir() if os.environ.get("FITD_DATA") else ()
    for path in (ROOT / "config", *data):
        (folder / path.name).symlink_to(path)
    if "fitd_client" in code:
        code = beside(request.getfixturevalue("live"), code, monkeypatch)
    assert not re.search("(tcp|http)://", code), "an example may reach only the test's own daemon"
    names = {"__name__": "__main__"}
    try:
        exec(code, names)
    except FileNotFoundError:
        request.getfixturevalue("data_dir")  # skips where there is none
        raise
    for name in re.findall(r"^async def (\w+)\(\)", code, re.MULTILINE):
        if "asyncio.run" not in code:
            asyncio.run(names[name]())
    printed = capsys.readouterr().out
    assert bool(printed) or "print(" not in code
    for expected in (shown, *re.findall(r"print\(.*\)  # ([\d(\[].*)", code)):
        assert expected in printed


def test_the_options_page_is_up_to_date():
    script = runpy.run_path(str(ROOT / "docs/make_options.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run python docs/make_options.py"


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (
                    page,
                    anchor,
                )

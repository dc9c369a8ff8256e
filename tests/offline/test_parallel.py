"""`fitd fit` on a real scheduler and two worker processes, against one pass and exact fractions."""

import os
import re
import signal
import socket
import ssl
import sys
import urllib.request
from fractions import Fraction
from pathlib import Path

import dask.config
import msgpack
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster, Security, WorkerPlugin

from fitd.cluster.connection import open_cluster
from fitd.files import ReadOptions, open_table
from fitd.files.recording import Message, Recorder
from fitd.files.slices import are_as_one_pass
from fitd.files.source import Slice
from oracle import error, least_squares

WAY = re.compile(r"fitd: (\[\w+\] )?(merging|spreading|running on) .*\n")
NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")


@pytest.fixture(scope="module")
def client():
    with open_cluster(2, None) as client:
        key, cert = client.security.tls_client_key, client.security.tls_client_cert
        keys = {"ca-file": cert, "client.key": key, "client.cert": cert}
        with dask.config.set({f"distributed.comm.tls.{name}": text for name, text in keys.items()}):
            yield client


@pytest.fixture
def shared(fit, client):
    """Like `fit`, on the cluster."""
    return lambda arguments, **tables: fit(f"{arguments} --scheduler {client.scheduler.address}", **tables)


@pytest.fixture
def same(fit, shared):
    """Checks that the cluster prints what one pass does, and returns that."""

    def same(arguments, way, **tables):
        alone, found = fit(arguments, **tables), shared(arguments)
        assert (found.code, WAY.sub("", found.err)) == (alone.code, alone.err)
        assert way in found.err
        assert alone.out
        assert NUMBER.sub("#", found.out) == NUMBER.sub("#", alone.out)
        ours, theirs = (list(map(float, NUMBER.findall(run.out))) for run in (found, alone))
        assert ours == pytest.approx(theirs, rel=1e-11, abs=1e-13)
        return found

    return same


def archive():
    """Three days of three rigs, with gaps. Rig c starts late, and on the last day b has no y."""
    rng, days = np.random.default_rng(1), {}
    for day, name in enumerate("abc"):
        x = rng.uniform(0, 10, 90)
        table = pd.DataFrame({"t": 1.7e9 + 90 * day + np.arange(90), "x": x, "w": rng.uniform(1, 2, 90)})
        table["y"], table["z"] = 1 + 2 * x + rng.normal(size=90), np.sin(x) + rng.normal(size=90)
        table["rig"] = rng.choice(list("cba" if day else "ba"), 90)
        table.loc[[7 + day, 89], "y"] = np.nan
        table.loc[(table.rig == "b") & (day == 2), "y"] = np.nan
        days[name] = table
    days["b"].loc[40, "rig"] = None
    return days


DAYS, TOPICS = "a.csv b.csv c.csv", "p=a.csv q=b.csv p=c.csv"
UNTIMED = {name: table.drop(columns="t") for name, table in archive().items()}


@pytest.mark.parametrize(
    "flags",
    [
        f"{DAYS} --y y --degree 3 --json",
        f"{DAYS} --y y,z --by rig --weight w --when x>1 --json",
        f"{TOPICS} --x x --y y --degree auto --csv",
        f"{DAYS} --x x,z --y y --ridge 2 --by rig",
        f"{DAYS} --x x --y y --method tls --json",
        f"{DAYS} --y z --period 50 --min-span 200s --json",
        f"{DAYS} --points x,y --json",
        f"{DAYS} --model plane --points x,y,z --json",
    ],
)
def test_merged_parts_print_what_one_pass_does(same, flags):
    same(flags, "merging 3 parts from 2 workers", **archive())


@pytest.mark.parametrize("flags", ["--x x --by rig", "--degree 0 --time arrival", "--x x --time arrival"])
def test_rows_are_numbered_through_all_parts(same, flags):
    assert same(f"{DAYS} --y y {flags} --json", "merging", **UNTIMED).last["t"] > 180


def test_a_row_with_no_usable_time_is_stamped_as_in_one_pass(same):
    in_ms = {name: table.assign(t=table.t * 1000) for name, table in archive().items()}
    assert same(f"{DAYS} --x x --y y --json", "merging", **in_ms).last["t"] == 270


def test_each_file_has_its_own_layout_and_may_have_no_samples(same):
    Path("b.csv").write_text("logger 7\n\ny;x\n5,5;2,25\n7,25;3\n")
    Path("c.csv").write_text("x,y\n10,\n")
    pd.DataFrame({"x": [0.0], "y": [0.0]})[:0].to_parquet("d.parquet")
    found = same(
        f"d.parquet {DAYS} d.parquet --x x --y y --json", "merging", a={"x": [0, 1], "y": [1, 3]}
    ).last
    assert found["n"] == 4
    assert found["value"] == pytest.approx(found["coef"][0] + 10 * found["coef"][1])


def check_exact(shared, x, y, degree, flags="--x x"):
    cuts = np.array_split(np.column_stack([x, y]), 5)
    tables = {f"p{i}": {"x": cut[:, 0], "y": cut[:, 1]} for i, cut in enumerate(cuts)}
    found = shared(f"{'.csv '.join(tables)}.csv {flags} --y y --degree {degree} --json", **tables).last
    offsets = [Fraction(each) - Fraction(found["origin"]) for each in x]
    terms = [[offset**power for power in range(degree + 1)] for offset in offsets]
    exact = least_squares(terms, y.tolist(), [1] * len(x))
    assert error(found["coef"], exact, [max(map(abs, offsets)) ** p for p in range(degree + 1)]) < 1e-13
    return found


@pytest.mark.parametrize("case", ["epoch", "spike", "far apart"])
def test_merging_is_exact(shared, case):
    rng = np.random.default_rng(2)
    x, y = np.arange(100) / 1024 + 1.7e9, rng.normal(size=100)
    if case == "spike":
        y[50] = 1e30
    if case == "far apart":
        x += np.arange(100) // 20 * 1e8
    check_exact(shared, x, y, 3, "--time x")


def test_filip_in_parts_has_its_certified_digits(shared, data_dir):
    lines = (data_dir / "nist/Filip.dat").read_text().splitlines()
    y, x = np.loadtxt(lines[60:]).T
    certified = [float(line.split()[1]) for line in lines if re.match(r"\s+B\d+ ", line)]
    assert check_exact(shared, x, y, 10)["coef"] == pytest.approx(certified, rel=1e-13)


def test_one_large_file_is_cut_into_slices(same):
    x = np.arange(70_000)
    table = pd.DataFrame({"x": x, "y": np.where(x == 60_000, np.nan, x % 7 + 0.5), "remark": "." * 90})
    table.to_parquet("a.parquet", row_group_size=20_000)
    assert "row 60,001 of a.csv" in same("a.csv --x x --y y --json", "merging 2 parts", a=table).err
    same("a.parquet --x x --y y --json", "merging 2 parts")
    with Path("a.csv").open("a") as file:
        file.write(f"{table.x.sum()},{table.y.sum()},\n")
    assert "totals at the end, from line 70002" in same("a.csv --x x --y y --json", "merging").err


@pytest.mark.parametrize(
    ("first", "later", "is_safe"),
    [
        ("1;2.5\r\n", "3;4.5\r\n", True),
        ('1;"é"\n', '3;"ü;"\n', True),
        ("1;2.5\n", "3;4,5\n", False),
        ("1;2.5\n", "3;off\n", False),
        ("1;2.5\n", "# a remark\n3;4.5\n", False),
        ("1;2.5\n", '3;"' + "4;5.5\n" * 999 + '"\n', False),
    ],
)
def test_slices_stand_only_where_they_match_one_pass(tmp_path, monkeypatch, first, later, is_safe):
    monkeypatch.setattr("fitd.files.stream.BLOCK_BYTES", 1024)
    text = "x;y\n" + first * (3060 // len(first.encode())) + later * (3060 // len(later.encode()) or 1)
    (path := tmp_path / "a.csv").write_bytes(text.encode())

    def read(part):
        table = open_table(path, ReadOptions(separator=";"))
        return [
            y for chunk in table.chunks({"x": "x", "y": "y"}, part=part) for y in chunk["y"]
        ], table.outcome()

    try:
        (start, end), outcomes = zip(read(Slice(0, 2)), read(Slice(1, 2)), strict=True)
    except ValueError:
        assert not is_safe
    else:
        assert are_as_one_pass(outcomes) == is_safe
        assert not is_safe or start + end == read(Slice(0, 1))[0]


@pytest.mark.parametrize(
    "flags",
    [
        f"{DAYS} --y z --by rig --window 30s --tumbling --csv",
        f"{DAYS} --y z,w --by rig --half-life 20 --every 10 --json",
        f"{DAYS} --y z --by rig --window 9 --every message --json",
        f"{DAYS} --x lag(z,1) --y z --by rig --json",
        f"{DAYS} --x x --y z,w --model spline --json",
        f"{TOPICS} --y y --every 25 --detect-change report --json",
        f"{TOPICS} --y y --loss huber",
        "p=a.csv q=b.csv lab=a.csv --x ref.x --y z --join ref.topic=lab,ref.within=40s --json",
    ],
)
def test_spread_keys_print_what_one_pass_does(same, flags):
    same(flags, "spreading by key over 2 workers", **archive())


@pytest.mark.parametrize("flags", ["--x x --window 50", "--sample-rate 2"])
def test_topics_without_times_keep_their_clocks(same, flags):
    same(f"{TOPICS} --y y {flags} --json", "spreading", **UNTIMED)


def test_a_lone_key_runs_on_one_worker(same):
    same(f"{DAYS} --y y --window 100 --json", "running on one worker: it has one key", **archive())


def test_each_fit_of_a_config_goes_its_own_way(same):
    fits = {"a": "window = 50", "b": "", "c": "every = 100", "d": 'join.ref = {topic = "lab", within = "9s"}'}
    sections = (
        f'[fit.{name}]\nmodel = "polynomial"\ny = "z"\ntopic = "p"\n{more}\n' for name, more in fits.items()
    )
    Path("fits.toml").write_text("".join(sections) + 'x = "ref.x"\n')
    found = same(f"{DAYS} lab=a.csv --config fits.toml --json", "[b] merging", **archive())
    assert [result["fit"] for result in found.results] == list("ccabd")


def test_a_recording_is_spread_by_topic(same):
    with Path("a.fitd").open("wb") as file:
        recorder = Recorder(file, {"plant": {"format": "msgpack"}})
        for i in range(60):
            payload = msgpack.packb({"t": i, "y": i % 7}) if i != 9 else b"\xc1"
            recorder.add(Message(i, "plant", [b"oven/%d" % (i % 3), payload]))
    same("a.fitd --y y --every 5 --json", "spreading")


@pytest.mark.parametrize(("flags", "way"), [("--x x", "merging"), ("--by rig", "spreading")])
def test_the_picture_is_that_of_one_pass(fit, shared, flags, way):
    fit(f"{DAYS} --y z {flags} --plot alone.png", **archive())
    assert way in shared(f"{DAYS} --y z {flags} --plot shared.png").err
    assert Path("shared.png").read_bytes() == Path("alone.png").read_bytes()


@pytest.mark.parametrize("flags", ["", "--by rig --every 5"])
def test_an_unreadable_file_is_named_and_nothing_is_printed(shared, client, flags):
    Path("cut.csv").write_text("t,y,rig\n" + "1,2,a\n" * 3000 + "1,x,a\n")
    found = shared(f"a.csv cut.csv c.csv --y y {flags} --json", **archive())
    assert (found.code, found.out) == (1, "")
    assert "fitd: cut.csv: line 3002, column 'y'" in found.err
    assert not any(
        client.run(lambda dask_worker: list(Path(dask_worker.local_directory).glob("fitd-*"))).values()
    )


def test_a_damaged_page_of_parquet_is_named(shared):
    pd.DataFrame({"x": np.arange(999.0), "y": 1.0}).to_parquet("a.parquet")
    with Path("a.parquet").open("r+b") as file:
        file.write(b"PAR1" + b"\xff" * 50)
    found = shared("a.parquet --x x --y y")
    assert (found.code, found.out, "fitd: a.parquet: " in found.err) == (1, "", True)


def test_a_file_that_workers_lack_is_named(shared, monkeypatch):
    monkeypatch.setattr(Path, "absolute", lambda path: Path.cwd() / "unmounted" / path)
    found = shared("a.csv --y y", **archive())
    assert (found.code, found.out) == (1, "")
    assert "unmounted/a.csv: workers must see the files at the same paths" in found.err


@pytest.mark.parametrize("flags", ["", "--by rig --window 5"])
def test_too_many_keys_give_no_partial_answer(shared, flags):
    Path("fits.toml").write_text('[fit.a]\nmodel = "polynomial"\ny = "y"\n[limits]\nmax_keys = 1\n')
    found = shared(f"{TOPICS} --config fits.toml {flags}", **archive())
    assert (found.code, found.out, "more keys than max_keys" in found.err) == (1, "", True)


def test_what_cannot_work_is_refused(fit, monkeypatch):
    assert "workers can't read standard input" in fit("- --y y --workers 2").err
    with socket.socket() as unheard, dask.config.set({"distributed.comm.timeouts.connect": "100ms"}):
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        assert "can't reach the Dask scheduler" in fit(f"a.csv --y y --scheduler {address}", **archive()).err
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "fitd[cluster]" in fit("a.csv --y y --workers 2").err


def test_a_cluster_with_no_workers_is_refused(fit):
    where = {
        "host": "127.0.0.1",
        "protocol": "tcp://",
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=0, dashboard_address=None, **where) as cluster:
        assert (
            "has no workers" in fit(f"a.csv --y y --scheduler {cluster.scheduler_address}", **archive()).err
        )


@pytest.mark.parametrize("theirs", ["no fitd", "fitd 9"])
def test_workers_need_the_same_fitd(shared, monkeypatch, theirs):
    def version(name, here=os.getpid()):  # noqa: B008
        if os.getpid() != here and theirs == "no fitd":
            raise ModuleNotFoundError(name)
        return "1" if os.getpid() == here else "9"

    monkeypatch.setattr("fitd.cluster.connection.version", version)
    assert f"has {theirs}: install fitd 1 there" in shared("a.csv --y y", **archive()).err


def test_only_holders_of_its_keys_can_use_a_local_cluster(client):
    address = client.scheduler.address
    stranger = Security.temporary()
    stranger.tls_ca_file = client.security.tls_ca_file  # it trusts the cluster, but has a key of its own
    for where, security in (address, stranger), (address.replace("tls", "tcp"), Security()):
        with pytest.raises(OSError, match=r"(?i)timed out|handshake|closed"):
            Client(where, security=security, timeout=0.3, set_as_default=False)
    for process in map(psutil.Process, client.run(os.getpid).values()):
        assert {each.laddr.ip for each in process.net_connections()} == {"127.0.0.1"}
    context = client.security.get_listen_args("worker")["ssl_context"]
    assert context.verify_mode == ssl.CERT_REQUIRED
    ports = [*client.run(lambda dask_worker: dask_worker.http_server.port).values()]
    for port in [*ports, client.cluster.scheduler.http_server.port]:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{port}/sitemap.json") as page:
            assert page.read() == b'{"paths": ["/sitemap.json"]}'


def test_a_dead_workers_part_is_done_again(same, client, folder):
    class DieOnce(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "executing" and not (folder / "died").exists():
                (folder / "died").touch()
                os.kill(os.getpid(), signal.SIGKILL)

    client.register_plugin(DieOnce(), "die")
    same(f"{DAYS} --y y --json", "merging", **archive())
    assert (folder / "died").exists()
    client.wait_for_workers(2)
    client.unregister_worker_plugin("die")

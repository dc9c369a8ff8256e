"""Edges through `Fit`: reading frames, and tracking their lines."""

import copy

import msgpack
import numpy as np
import pytest

import drives
import fitd
import rooms
from drives import EDGES, POSE

BOX = rooms.Room(rooms.polygon([(4, -3), (4, 3), (-4, 3), (-4, -3)]), np.empty((0, 3)))
IMAGE = {"model": "edges", "points": "p"}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def look(rng, room=BOX, pose=(0, 0, 0), t=0.0):
    scan = rooms.scan(room, rng, pose, beams=361, field=np.pi, clutter=0, dropped=0)
    return drives.message(scan, pose, t)


def feed(fit, *messages):
    for each in messages:
        fit.update(each)
    return fit.result().lines


def states(lines):
    return {line["id"]: line["state"] for line in lines}


def feet(lines):
    return sorted(tuple(np.round(np.multiply(line["normal"], line["d"]), 1)) for line in lines)


def draw(rng, edges, noise=0.3):
    """A point for each pixel of each edge, in no order."""
    parts = [np.linspace(a, b, round(np.hypot(*np.subtract(b, a)))) for a, b in edges]
    points = rng.permutation(np.concatenate(parts))
    return {"p": points + rng.normal(0, noise, points.shape)}


def test_lines_go_from_tentative_to_tracking_to_coasting_to_gone(rng):
    fit = fitd.Fit(**EDGES, coast=2)
    assert fit.result().status == "warming_up"
    empty = [{**look(rng), "ranges": ranges} for ranges in ([], [None] * 361, np.zeros(361))]
    seen = [set(states(feed(fit, sent)).values()) for sent in [look(rng), look(rng), look(rng), *empty]]
    assert seen == [{"tentative"}, {"tentative"}, {"tracking"}, {"coasting"}, {"coasting"}, set()]
    assert (fit.result().status, fit.result().n, fit.complaint) == ("ok", 0, None)
    assert min(states(feed(fit, look(rng)))) == 4


def test_coasting_for_a_duration(rng):
    fit = fitd.Fit(**EDGES, coast="1s")
    feed(fit, *(look(rng, t=i / 10) for i in range(3)))
    assert [len(feed(fit, {"t": t, "ranges": []})) for t in (1.1, 1.3)] == [3, 0]
    with pytest.raises(ValueError, match="no time field"):
        fit.update({"ranges": []})


def test_bad_ranges_move_no_other_beam(rng):
    sent = {**look(rng), "range_min": 0.1}
    ranges = sent["ranges"].tolist()
    bad = [None, np.nan, np.inf, -np.inf, 0, -1, 30, 81.91, 0.05, 7.77]
    ranges[5:305:30] = bad
    fit = fitd.Fit(**EDGES, missing=[7.77])
    assert feet(feed(fit, {**sent, "ranges": ranges})) == [(0, -3), (0, 3), (4, 0)]
    assert (fit.result().n, fit.complaint, fit.counters["bad_samples"]) == (361 - len(bad), None, 0)


@pytest.mark.parametrize("names", [("sec", "nanosec"), ("secs", "nsecs")])
def test_a_ros_scan_brings_its_time(rng, names):
    sent = {**look(rng), "header": {"stamp": dict(zip(names, (1_700_000_000, 250_000_000), strict=True))}}
    del sent["t"]
    fit = fitd.Fit(**EDGES, coast="1s")
    assert len(feed(fit, sent)) == 3
    assert fit.result().t == 1_700_000_000.25


def test_every_form_of_points_gives_the_same_lines(rng):
    points = draw(rng, [((10, 10), (200, 40)), ((50, 100), (50, 300))])["p"]
    x, y = points.T
    wanted = feed(fitd.Fit(**IMAGE), {"p": points})
    assert len(wanted) == 2
    for names, sent in [
        ("p", {"p": [*points.tolist(), None, [np.nan, 1]]}),
        (["x", "y"], {"x": x, "y": y, "t": np.arange(len(x))}),
        (["x", "y"], [{"x": a, "y": b} for a, b in points.tolist()]),
        (["u / 2", "p[:,1]"], {"u": 2 * x, "p": points}),
    ]:
        assert feed(fitd.Fit(model="edges", points=names), sent) == wanted


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({**EDGES, "window": 5}, "takes no window"),
        ({**EDGES, "half_life": "1s"}, "takes no window"),
        ({**EDGES, "sigma": 0.01}, "noise itself"),
        ({"model": "edges"}, "either points"),
        ({**EDGES, **IMAGE}, "either points"),
        ({**IMAGE, "range_max": 5}, "only to ranges"),
        ({**EDGES, "angle_increment": 0}, "zero"),
        ({**EDGES, "range_min": 5, "range_max": 2}, "below range_max"),
        ({**EDGES, "ranges": "lag(r, 1)"}, "no lag"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(ValueError, match=words):
        fitd.Fit(**options)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"ranges": "far"}, "'ranges' has no usable number"),
        ({"angle_min": None}, "set `angle_min`"),
        ({"angle_increment": 0}, "don't spread"),
        ({"theta": [0, 1]}, "one value a frame"),
    ],
)
def test_bad_messages(rng, change, words):
    with pytest.raises(ValueError, match=words):
        fitd.Fit(**EDGES, pose=POSE).update({**look(rng), **change})


def test_a_frame_without_its_pose_is_skipped(rng):
    fit = fitd.Fit(**EDGES, pose=POSE)
    before = feed(fit, look(rng))
    assert feed(fit, {**look(rng), "x": None}) == before
    assert "'x'" in fit.complaint


def test_keys_filters_and_every(rng):
    fit = fitd.Fit(**EDGES, by="robot", when="t != 1", every=2)
    due = fit.update([{**look(rng, t=t), "robot": name} for t in range(5) for name in "ab"])
    assert [(r.key, r.t, r.lines[0]["state"]) for r in sorted(due, key=lambda r: r.key)] == [
        (key, *rest) for key in "ab" for rest in [(2, "tentative"), (4, "tracking")]
    ]


@pytest.mark.parametrize("options", [{}, {"pose": POSE, "frame": "sensor"}])
def test_a_copy_goes_on_alike(options):
    messages = [sent for _, _, sent in drives.drive(0, 8, jitter=0.01)]
    fit = fitd.Fit(**EDGES, **options)
    feed(fit, *messages[:5])
    lines = feed(copy.deepcopy(fit), *messages[5:])
    assert msgpack.unpackb(msgpack.packb(lines)) == feed(fit, *messages[5:])


def test_the_sensor_frame(rng):
    fit = fitd.Fit(**EDGES, pose=POSE, frame="sensor")
    assert feet(feed(fit, look(rng), look(rng, pose=(1, 0.5, 0)))) == [(0, -3.5), (0, 2.5), (3, 0)]


@pytest.mark.parametrize("conditions", [{}, {"jitter": 0.01}, {"posed": False}])
def test_simulated_rooms(conditions):
    score = drives.score(range(6), 60, **conditions)
    assert score["found"] > 0.98, score
    assert score["false"] < 0.02, score
    assert score["switches"] == 0, score
    assert 0.92 < score["covered"] < 0.98, score


def test_a_line_passes_through_vertical_and_the_origin(rng):
    fit, lines = fitd.Fit(**IMAGE), []
    for step in np.linspace(1, -1, 30):
        ends = np.array([20 * step, 0]) + np.outer([-100, 100], rooms.heading(np.pi / 2 + 0.3 * step))
        lines += feed(fit, draw(rng, [ends]))
    assert [line["id"] for line in lines] == [1] * 30
    assert [line["angle"] for line in lines] == pytest.approx(np.linspace(0.3, -0.3, 30), abs=0.01)
    assert [lines[0]["d"], lines[-1]["d"]] == pytest.approx([19.1, -19.1], abs=0.2)


@pytest.mark.parametrize("unit", [1, 1e-3])
def test_lines_that_move_apart_keep_their_ids(rng, unit):
    fit = fitd.Fit(**IMAGE)
    for i in range(30):
        square = rooms.polygon((100 + 2 * i) * np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]))
        lines = feed(fit, {"p": unit * draw(rng, square)["p"]})
    assert states(lines) == dict.fromkeys(range(1, 5), "tracking")
    assert [line["d"] / unit for line in lines] == pytest.approx([158] * 4, abs=0.3)


def test_a_jolt_and_a_blackout_without_a_pose(rng):
    fit = fitd.Fit(**EDGES)
    ids = states(feed(fit, *(look(rng, pose=(i / 20, 0, 0)) for i in range(5))))
    assert states(feed(fit, *[{"ranges": []}] * 5, look(rng, pose=(0.5, 0, 0)))) == ids
    assert states(feed(fit, look(rng, pose=(0.8, 0.2, 0.2)))) == ids


def test_collinear_neighbours_merge_and_part_with_their_own_ids(rng):
    def wall(*spans):
        return look(rng, BOX._replace(walls=np.array([[(2, a), (2, b)] for a, b in spans], float)))

    def ids_in_order(lines):
        return [line["id"] for line in sorted(lines, key=lambda line: line["centroid"][1]) if line["n"]]

    fit, apart = fitd.Fit(**EDGES, pose=POSE, max_gap=0.2), [(-3, -0.5), (0.5, 2)]
    ids = ids_in_order(feed(fit, *(wall(*apart) for _ in range(4))))
    assert ids_in_order(feed(fit, *(wall((-3, 2)) for _ in range(5)))) == [min(ids)]
    assert ids_in_order(feed(fit, wall(*apart))) == ids
    assert ids_in_order(feed(fit, wall((-3, -2), (-1.4, -0.5), (0.5, 2)))) == ids


def test_hundreds_of_lines_keep_their_ids(rng):
    cells = np.arange(200)
    centres = 100 * np.column_stack([cells % 15, cells // 15])
    edges = centres[:, None] + 30 * rooms.heading(2.4 * cells)[:, None] * [[-1], [1]]
    lines = feed(fitd.Fit(**IMAGE), *(draw(rng, edges + i * np.array([3, 1])) for i in range(3)))
    assert list(states(lines).values()).count("tracking") >= 198


def test_a_real_building(data_dir):
    scans = list(drives.freiburg(data_dir, pose=POSE))
    assert np.concatenate([drives.are_near(*scan) for scan in scans]).mean() > 0.7
    assert np.mean([len(lines) for _, lines in scans]) <= 12
    assert drives.ids_kept([lines for _, lines in scans]) > 0.95

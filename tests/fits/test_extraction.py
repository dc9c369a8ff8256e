"""The segments of one frame, against known truth."""

import numpy as np
import pytest
from skimage import data, draw, feature

import rooms
from fitd.models.edges.extraction import Settings, find_in_points, find_in_scan

DEFAULTS = Settings()


def in_ellipse(found, k, wall):
    along = (wall[1] - wall[0]) / np.linalg.norm(wall[1] - wall[0])
    turn, offset = along @ rooms.heading(found.angle[k]), rooms.cross(found.centroid[k] - wall[0], along)
    return turn**2 / found.var_angle[k] + offset**2 / found.var_offset[k] < 5.991


def explained(points, found):
    start, along = found.endpoints[:, 0], found.endpoints[:, 1] - found.endpoints[:, 0]
    relative = points[:, None] - start
    share = np.clip((relative * along).sum(-1) / (along * along).sum(-1), 0, 1)
    return (np.linalg.norm(relative - share[..., None] * along, axis=-1) < 0.05).any(1).sum()


@pytest.mark.parametrize("beams", [1081, 271])
def test_walls_are_found_with_an_honest_covariance(beams):
    rng, seen, false, covered = np.random.default_rng(0), [], [], []
    for _ in range(150):
        scan = rooms.scan(rooms.random_room(rng), rng, pose=(0, 0, rng.uniform(-3, 3)), beams=beams)
        found = find_in_scan(scan.points, DEFAULTS)
        walls = [scan.wall_under(ends) for ends in found.endpoints]
        seen += [wall in walls for wall in scan.visible()]
        false += [wall < 0 for wall in walls]
        covered += [in_ellipse(found, k, scan.walls[wall]) for k, wall in enumerate(walls) if wall >= 0]
    assert np.mean(seen) > 0.98
    assert np.mean(false) < 0.02
    assert 0.92 < np.mean(covered) < 0.98


@pytest.mark.parametrize("find", [find_in_scan, find_in_points])
@pytest.mark.parametrize("unit", [1, 1000])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_full_turn_gives_four_walls_in_any_unit(find, unit, noise):
    room = rooms.Room(rooms.polygon([(3, -2), (3, 2), (-3, 2), (-3, -2)]), np.empty((0, 3)))
    scan = rooms.scan(room, np.random.default_rng(1), (0, 0, 0.2), field=2 * np.pi, noise=noise, clutter=0)
    found = find(scan.points * unit, DEFAULTS)
    assert sorted(scan.wall_under(ends / unit) for ends in found.endpoints) == [0, 1, 2, 3]


def test_a_post_is_bridged_and_a_doorway_is_not():
    room = rooms.Room(np.array([[(2, -3), (2, 0)], [(2, 0.9), (2, 3)]]), np.array([[1.5, -1, 0.04]]))
    points = rooms.scan(room, np.random.default_rng(2), clutter=0).points
    counts = [len(find_in_scan(points, Settings(max_gap=gap)).count) for gap in (0.08, None, 1.2)]
    assert counts == [3, 2, 1]


@pytest.mark.parametrize(("every", "share"), [(1, 0.7), (2, 0.65), (4, 0.59)])
def test_a_real_building(data_dir, every, share):
    scans = np.loadtxt(data_dir / "lidar_freiburg079.csv", delimiter=",", skiprows=1)[:, 4::every]
    rays = rooms.heading(np.pi * (np.arange(0, 360, every) / 360 - 0.5))
    frames = [(ranges[:, None] * rays)[ranges < 80] for ranges in scans]
    found = [find_in_scan(points, DEFAULTS) for points in frames]
    assert sum(map(explained, frames, found)) > share * sum(map(len, frames))
    assert np.mean([len(each.count) for each in found]) <= 12


def test_drawn_pixels_have_an_honest_covariance():
    rng, covered = np.random.default_rng(3), []
    for _ in range(60):
        turns = rng.uniform(0, 7) + np.arange(5) * 2 * np.pi / 5
        walls = rooms.polygon(np.rint(rng.uniform(80, 150, (5, 1)) * rooms.heading(turns)))
        points = np.vstack([np.transpose(draw.line(*wall.astype(int).ravel())) for wall in walls])
        found = find_in_points(points, DEFAULTS)
        for k, ends in enumerate(found.endpoints):
            wall = rooms.Scan(None, None, None, walls).wall_under(ends, 8)
            covered.append(wall >= 0 and in_ellipse(found, k, walls[wall]))
    assert 300 <= len(covered) < 330
    assert np.mean(covered) > 0.92


def test_a_photograph_gives_the_same_segments_in_any_order():
    points = np.argwhere(feature.canny(data.brick(), 1.5))
    found = find_in_points(points, DEFAULTS)
    assert (found.count > 100).sum() > 15
    np.testing.assert_equal(find_in_points(np.random.default_rng(4).permutation(points), DEFAULTS), found)


@pytest.mark.parametrize("find", [find_in_scan, find_in_points])
def test_blobs_clutter_and_circles_give_no_line(find):
    rng = np.random.default_rng(5)
    circle = rng.normal(1, 0.01, (720, 1)) * rooms.heading(np.arange(720) * np.pi / 360)
    for points in rng.normal(5, 0.2, (500, 2)), rng.uniform(-5, 5, (2000, 2)), circle:
        assert not len(find(points, DEFAULTS).count)


@pytest.mark.parametrize("find", [find_in_scan, find_in_points])
@pytest.mark.parametrize("settings", [DEFAULTS, Settings(1e-9, 0, 1e300), Settings(1e9, 0, 1e-9)])
def test_awkward_input_gives_finite_answers(find, settings):
    rng = np.random.default_rng(6)
    for n in 0, 1, 5, 6, 7, 13, 300:
        line = np.arange(n)[:, None] * [1.0, 2.0]
        for points in line, line + 3, line * 0, rng.integers(0, 3, (n, 2)), rng.normal(size=(n, 2)):
            for unit in 1e-300, 1e-100, 1, 1e130, 1e300:
                assert all(np.isfinite(field).all() for field in find(points * unit, settings))

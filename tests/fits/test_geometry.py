"""Lines and planes: in space, from a moving sensor, with errors for each axis, and among clutter."""

import pickle

import numpy as np
import pytest
from odrpack import odr_fit
from scipy import stats
from scipy.optimize import minimize

from fitd import Fit

SHAPES = {"line": ("line", 2, 1), "ray": ("line", 3, 1), "plane": ("plane", 3, 2)}
LOSSES = ["huber", "tukey", "l1"]
POSE = ["px", "py", "heading"]
shapes = pytest.mark.parametrize("shape", SHAPES)


class Scene:
    """A random line or plane, and points near it."""

    def __init__(self, shape, seed=0):
        self.rng = np.random.default_rng(seed)
        self.model, self.size, self.along = SHAPES[shape]
        self.axes = np.linalg.qr(self.rng.normal(size=(self.size, self.size))).Q
        self.center = self.rng.uniform(2, 5, self.size)

    def points(self, count, noise=0.01, clutter=0.0):
        points = self.center + self.rng.uniform(-3, 3, (count, self.along)) @ self.axes[: self.along]
        points += noise * self.rng.normal(size=points.shape)
        wild = round(clutter * count)
        points[:wild] = self.center + self.rng.uniform(-3, 3, (wild, self.size))
        return self.rng.permutation(points)

    def fit(self, points, **options):
        return fitted({"p": points}, model=self.model, points="p", **options)

    def miss(self, result):
        """The furthest that the true flat's corners are from the result."""
        corners = self.center + 3 * np.vstack([self.axes[: self.along], -self.axes[: self.along]])
        return distances(result, corners).max()

    def surprise(self, result):
        """The squared error in units of the covariance, and how many parameters are free."""
        if self.size - self.along == 2:
            direction = self.axes[0] * np.sign(self.axes[0] @ result.direction)
            foot = self.center + (result.centroid - self.center) @ direction * direction
            error, free = np.r_[result.direction - direction, result.centroid - foot], 4
        else:
            normal = self.axes[-1] * np.sign(self.axes[-1] @ result.normal)
            turn = [np.linalg.det([normal, result.normal])] if self.size == 2 else result.normal - normal
            error, free = np.r_[turn, result.d - normal @ self.center], self.size
        variances, axes = np.linalg.eigh(result.cov)
        return ((error @ axes)[-free:] ** 2 / variances[-free:]).sum(), free


def fitted(data, **options):
    fit = Fit(**options)
    fit.update(data)
    return fit.result()


def distances(result, points):
    if result.get("normal"):
        return np.abs(points @ result.normal - result.d)
    return np.linalg.norm(np.cross(points - result.centroid, result.direction), axis=1)


def assert_same(found, wanted, tolerance=1e-9):
    assert found.status == wanted.status == "ok"
    for name in ("normal", "d", "angle", "direction", "centroid", "endpoints", "rms", "cov"):
        if wanted.get(name) is not None:
            scale = np.abs(wanted[name]).max()
            np.testing.assert_allclose(found[name], wanted[name], atol=tolerance * scale, err_msg=name)


def seen_by(pose, points):
    x, y, heading = pose
    turned = (points[:, 0] - x + 1j * (points[:, 1] - y)) * np.exp(-1j * heading)
    return np.column_stack([turned.real, turned.imag, points[:, 2:]])


@shapes
def test_weighted_fit_is_the_singular_vector(shape):
    scene = Scene(shape)
    points, weights = scene.points(50, 0.1), scene.rng.uniform(0.1, 3, 50)
    result = fitted({"p": points, "w": weights}, model=scene.model, points="p", weight="w", window=50)
    centroid = np.average(points, 0, weights)
    _, sizes, axes = np.linalg.svd((points - centroid) * np.sqrt(weights)[:, None])
    assert result.centroid == pytest.approx(centroid, rel=1e-13)
    assert result.rms == pytest.approx(np.sqrt((sizes[scene.along :] ** 2).sum() / weights.sum()))
    if shape == "plane":
        assert result.normal == pytest.approx(axes[2] * np.sign(axes[2] @ centroid), abs=1e-13)
    else:
        assert abs(axes[0] @ result.direction) == pytest.approx(1, abs=1e-14)
        places = (points - centroid) @ result.direction
        ends = centroid + np.outer([places.min(), places.max()], result.direction)
        np.testing.assert_allclose(result.endpoints, ends)


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, lambda points: points.astype(np.float32)])
@pytest.mark.parametrize(
    "options", [{"window": 400}, {"half_life": 90}, {"missing": [0.0]}, {"loss": "huber"}]
)
def test_one_field_holds_either_two_or_three_coordinates_for_each_key(form, options):
    fit = Fit(model="line", points="p", by="id", **options)
    clouds = {shape: Scene(shape).points(600).astype(np.float32).astype(float) for shape in ("line", "ray")}
    fit.update([{"id": shape, "p": form(points)} for shape, points in clouds.items()])
    for result, points in zip(fit.results().values(), clouds.values(), strict=True):
        names = list("xyz"[: points.shape[1]])
        assert_same(
            result, fitted(dict(zip(names, points.T, strict=True)), model="line", points=names, **options)
        )


def test_points_at_a_height_of_zero_are_in_space():
    points = np.array([[0, 0, -0.0], [1, 1, 0], [2, 2, -0.0]])
    for form in (points, points.tolist()):
        assert fitted({"p": form}, model="line", points="p").direction == pytest.approx([0.5**0.5] * 2 + [0])


@pytest.mark.parametrize("options", [{}, {"loss": "tukey"}, {"loss": "l1"}, {"sigma": [1, 1, 1]}])
def test_clouds_that_fix_nothing_are_undetermined(options):
    ray = Scene("ray")
    blob, same = ray.rng.normal(size=(300, 3)), np.full((9, 3), 0.1)
    cases = [("line", blob), ("line", same), ("plane", blob), ("plane", same)]
    for model, points in [*cases, ("plane", ray.points(99)), ("plane", ray.points(99, 0) + 1e6)]:
        result = fitted({"p": points}, model=model, points="p", **options)
        assert (result.status, result.cov, result.get("normal")) == ("undetermined", None, None)


@pytest.mark.parametrize("shape", ["ray", "plane"])
def test_the_last_fit_is_held_when_the_points_stop_spreading(shape):
    scene = Scene(shape)
    fit = Fit(model=scene.model, points="p", half_life=30)
    fit.update({"p": scene.points(400)})
    fit.update({"p": scene.center + np.outer(scene.rng.normal(size=3000), scene.axes[0]) * (scene.along - 1)})
    assert (fit.result().status, fit.result().cov) == ("held", None)
    assert scene.miss(fit.result()) < 0.02
    fit.update({"p": scene.points(50)})
    assert fit.result().ok


@pytest.mark.parametrize(("model", "name"), [("line", "direction"), ("plane", "normal")])
def test_nothing_flips_through_a_full_turn(model, name):
    fit, vectors = Fit(model=model, points="p", window="1 message"), []
    points = np.random.default_rng(0).normal(size=(40, 3)) * [3, 0.01, 1 if model == "plane" else 0.01]
    for turn in np.linspace(0, 7, 30):
        fit.update({"p": seen_by((0, np.cos(turn), turn), points)})
        vectors.append(fit.result()[name])
    assert (np.sum(np.multiply(vectors[1:], vectors[:-1]), axis=1) > 0.9).all()


@shapes
@pytest.mark.parametrize("options", [{}, {"loss": "huber"}, {"sigma": 0.01}])
@pytest.mark.parametrize("frame", ["fixed", "sensor"])
def test_a_moving_sensor_does_not_smear_a_wall(shape, options, frame):
    scene = Scene(shape)
    frames, poses = [scene.points(30) for _ in range(6)], scene.rng.uniform(-9, 9, (6, 3))
    fit = Fit(model=scene.model, points="p", pose=POSE, frame=frame, window="4 messages", **options)
    for points, pose in zip(frames, poses, strict=True):
        fit.update({"p": seen_by(pose, points), **dict(zip(POSE, pose, strict=True))})
    window = seen_by(poses[-1] * (frame == "sensor"), np.vstack(frames[2:]))
    found, wanted = fit.result(), scene.fit(window, window="1 message", **options)
    if shape == "ray" and np.dot(found.direction, wanted.direction) < 0:  # its sign is set in the fixed frame
        assert distances(found, np.array(wanted.endpoints)).max() < 1e-6
    else:
        assert_same(found, wanted, 1e-5)


def test_a_sensor_that_crosses_the_line_keeps_its_normal():
    fit = Fit(model="line", points=["x", "y"], pose=POSE, frame="sensor", window=10)
    for height in (4, 2, 0):
        fit.update({"x": np.arange(5.0), "y": 1 - height, "px": 0, "py": height, "heading": 0})
        assert [*fit.result().normal, fit.result().d] == pytest.approx([0, -1, height - 1])


@pytest.mark.parametrize(("field", "value"), [("heading", None), ("y", np.inf), ("s", -1), ("s", 0)])
def test_a_bad_pose_or_error_skips_its_row_by_name(field, value):
    fit = Fit(model="line", points=["x", "y"], pose=POSE, sigma=["s", 1])
    good = {"x": 1, "y": 2, "px": 0, "py": 0, "heading": 1, "s": 1}
    fit.update([good, {**good, field: value}])
    assert (fit.counters["samples"], fit.counters["bad_samples"]) == (1, 1)
    assert f"the field {field!r}" in fit.complaint


def test_pearsons_points_with_yorks_weights():
    data = {
        "x": [0, 0.9, 1.8, 2.6, 3.3, 4.4, 5.2, 6.1, 6.5, 7.4],
        "y": [5.9, 5.4, 4.4, 4.6, 3.5, 3.7, 2.8, 2.8, 2.4, 1.5],
        "wx": [1000, 1000, 500, 800, 200, 80, 60, 20, 1.8, 1],
        "wy": [1, 1.8, 4, 8, 20, 20, 70, 70, 100, 500],
    }
    result = fitted(data, model="line", points=["x", "y"], sigma=["wx**-0.5", "wy**-0.5"])
    (cos, sin), d = result.normal, result.d
    assert [d / sin, -cos / sin] == pytest.approx([5.47991022403, -0.48053340745], rel=1e-9)
    jacobian = np.array([[-d * cos / sin**2, 1 / sin], [1 / sin**2, 0]])
    assert np.diag(jacobian @ result.cov @ jacobian.T) ** 0.5 == pytest.approx([0.294971, 0.057985], rel=1e-5)


def test_a_plane_with_errors_for_each_axis_matches_odrpack():
    scene = Scene("plane", 3)
    errors = scene.rng.uniform(0.02, 0.2, (60, 3))
    points = scene.points(60, errors)
    result = fitted(
        {"p": points, "s": errors}, model="plane", points="p", sigma=["s[:,0]", "s[:,1]", "s[:,2]"]
    )
    (a, b, c), d, weights = result.normal, result.d, errors.T.copy() ** -2
    coef, (*x, z) = np.array([d, -a, -b]) / c, points.T.copy()
    wanted = odr_fit(
        lambda x, beta: beta[0] + beta[1:] @ x,
        np.array(x),
        z,
        coef * 1.01,
        weight_x=weights[:2],
        weight_y=weights[2],
        sstol=1e-14,
        diff_scheme="central",
    )
    assert coef == pytest.approx(wanted.beta, rel=1e-6)
    jacobian = np.array([[0, 0, -coef[0], 1], [-1, 0, -coef[1], 0], [0, -1, -coef[2], 0]]) / c
    np.testing.assert_allclose(jacobian @ result.cov @ jacobian.T, wanted.cov_beta, rtol=1e-3)


def test_an_exact_x_gives_the_regression():
    x, y = Scene("line").points(30, 0.2).T
    result = fitted({"x": x, "y": y}, model="line", points=["x", "y"], sigma=[0, 0.2])
    assert np.array([-result.normal[0], result.d]) / result.normal[1] == pytest.approx(np.polyfit(x, y, 1))


def test_errors_turn_with_the_sensor():
    points, options = Scene("line").points(30, 0.1), {"model": "line", "points": "p"}
    data = {"p": seen_by((1, 2, np.pi / 2), points), "px": 1, "py": 2, "heading": np.pi / 2}
    wanted = fitted({"p": points}, **options, sigma=[0.3, 0.1])
    assert_same(fitted(data, **options, pose=POSE, sigma=[0.1, 0.3]), wanted, 1e-7)


@shapes
@pytest.mark.parametrize("count", [20, 300])
def test_tukey_finds_the_flat_among_40_percent_clutter(shape, count):
    for seed in range(30):
        scene = Scene(shape, seed)
        points = scene.points(count, 0.002, 0.4)
        if seed % 2:  # a second wall
            wild = distances(scene.fit(scene.points(9, 0)), points) > 0.02
            points[wild] = Scene(shape, seed + 1000).points(wild.sum(), 0.002)
        result = scene.fit(points, loss="tukey")
        assert result.ok
        assert scene.miss(result) < (0.05 if count == 20 else 0.003)
    assert_same(scene.fit(points, loss="tukey"), result, 0)
    assert scene.miss(scene.fit(points, loss="tukey", sigma=[0.002] * scene.size)) < 0.05


@shapes
def test_l1_is_the_least_sum_of_distances(shape):
    scene = Scene(shape)
    points = scene.points(41, 0.05, 0.1)
    result = scene.fit(points, loss="l1")

    def total(guess):
        place, vector = guess[: scene.size], guess[scene.size :] / np.linalg.norm(guess[scene.size :])
        if shape == "ray":
            return np.linalg.norm(np.cross(points - place, vector), axis=1).sum()
        return np.abs((points - place) @ vector).sum()

    start = np.r_[result.centroid, result.get("normal") or result.direction]
    assert minimize(total, start, method="Nelder-Mead").fun >= total(start) * (1 - 1e-5)


@shapes
@pytest.mark.parametrize("loss", LOSSES)
def test_points_without_noise(shape, loss):
    for seed, clutter in enumerate([0, 0, 0.1, 0.2]):
        scene = Scene(shape, seed)
        result = scene.fit(scene.points(100, 0, clutter), loss=loss)
        assert (result.status, result.n_eff) == ("ok", 100 - 100 * clutter)
        assert scene.miss(result) < 1e-11


@pytest.mark.parametrize("loss", ["huber", "tukey"])
def test_a_neighbouring_row_of_pixels_is_not_clutter(loss):
    x = np.arange(200.0)
    y = np.round(50.3 + np.random.default_rng(0).normal(0, 0.3, 200))
    result = fitted({"x": [*x, 100], "y": [*y, 90]}, model="line", points=["x", "y"], loss=loss)
    assert (result.n_eff, result.centroid[1]) == (200, pytest.approx(y.mean(), abs=0.03))
    assert result.rms == pytest.approx(y.std(), rel=0.05)


@shapes
@pytest.mark.parametrize(
    ("options", "clutter"),
    [
        ({}, 0),
        ({"half_life": 40}, 0),
        ({"sigma": "list"}, 0),
        ({"loss": "huber"}, 0.05),
        ({"loss": "tukey"}, 0.3),
        ({"loss": "tukey", "sigma": 0.01}, 0.3),
        ({"loss": "l1"}, 0.05),
    ],
)
def test_the_covariance_covers(shape, options, clutter):
    scene, noise, covered = Scene(shape), 0.01, []
    if options.get("sigma") == "list":
        noise = np.array([0.01, 0.05, 0.002][: scene.size])
        options = {"sigma": noise.tolist()}
    fit = Fit(model=scene.model, points="p", **options)
    for _ in range(250):
        fit.reset()
        fit.update({"p": scene.points(200, noise, clutter)})
        covered.append(stats.chi2.cdf(*scene.surprise(fit.result())) < 0.95)
    assert 0.89 <= np.mean(covered) <= 0.985


@pytest.mark.parametrize("options", [{}, {"loss": "tukey"}, {"sigma": [1, 2, 3]}])
def test_a_pickled_fit_goes_on(options):
    scene, fit = Scene("plane"), Fit(model="plane", points="p", pose=POSE, window=40, **options)
    fit.update({"p": scene.points(50), "px": 1, "py": 2, "heading": 3})
    result = fit.result()
    assert_same(pickle.loads(pickle.dumps(fit)).result(), result)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model": "plane", "points": ["x", "y"]}, "a plane needs three"),
        ({"loss": "max"}, "loss: a line takes"),
        ({"loss": "huber", "half_life": 9}, "use a window"),
        ({"sigma": [1, 2], "half_life": 9}, "use a window"),
        ({"sigma": [1, 2, 3]}, "each of the 2 axes"),
        ({"sigma": [0, 0]}, "can be exact"),
        ({"sigma": [1, 2], "loss": "l1"}, "huber"),
        ({"frame": "sensor"}, "needs pose"),
        ({"model": "plane", "points": "p", "window": 2}, "can't fix 3"),
    ],
)
def test_options_that_do_not_go_together(options, words):
    with pytest.raises(ValueError, match=words):
        Fit(**{"model": "line", "points": ["x", "y"], **options})

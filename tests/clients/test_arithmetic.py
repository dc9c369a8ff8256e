import math
import pickle

import numpy as np
import pytest

from fitd_client.arithmetic import parse

X, Y = np.random.default_rng(1).uniform(0.1, 0.9, (2, 20))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x**2 + 3*y/2 - 1", lambda x, y: -(x**2) + 3 * y / 2 - 1),
        ("x // 0.25 + -y % 0.3", lambda x, y: x // 0.25 + -y % 0.3),
        (
            "sin(2*pi*x) * acos(y) + tanh(x)",
            lambda x, y: math.sin(math.tau * x) * math.acos(y) + math.tanh(x),
        ),
        ("exp(x) + log(y) + sqrt(abs(-x))", lambda x, y: math.exp(x) + math.log(y) + x**0.5),
        ("floor(9*x) + ceil(9*y) + round(9*x)", lambda x, y: 9 * x // 1 - (-9 * y // 1) + round(9 * x)),
        ("min(x, y, 0.5) - max(x, y)", lambda x, y: min(x, y, 0.5) - max(x, y)),
        ("hypot(x, y, 1) * atan2(y, -x)", lambda x, y: math.hypot(x, y, 1) * math.atan2(y, -x)),
        ("(0.3 < x <= y) - (x > y)", lambda x, y: int(0.3 < x <= y) - int(x > y)),
        ("x > 0.5 and not y > 0.5 or x < 0.2", lambda x, y: (x > 0.5 and not y > 0.5) or x < 0.2),
        ("where(x > y, x, -y)", lambda x, y: x if x > y else -y),
    ],
)
def test_columns_agree_with_python_on_each_row(text, expected):
    wanted = [expected(x, y) for x, y in zip(X.tolist(), Y.tolist(), strict=True)]
    np.testing.assert_allclose(parse(text).evaluate({"x": X, "y": Y}), wanted, rtol=1e-13, atol=1e-15)


def test_names_come_in_order_of_first_use():
    expression = parse(" b*`Time (s)` + imu.accel[2]/b + points[:, 0] + µ*`pi` + pi + a.`x y`")
    assert expression.names == ("b", "Time (s)", "imu.accel[2]", "points[:,0]", "µ", "pi", "a.`x y`")


@pytest.mark.filterwarnings("error")
def test_what_cannot_be_computed_is_not_finite():
    for text in ("9**9**9", "1/(x-x)", "log(-x)", "(-x)**0.5", "x**x**x**x**x", "x % 0"):
        assert not np.isfinite(parse(text).evaluate({"x": 9}))


def test_an_unknown_truth_stays_unknown_unless_the_other_side_settles_it():
    texts = ("x > 0", "not x", "where(x, 1, 2)", "x and 1", "x or 0", "x and 0", "x or 2")
    np.testing.assert_equal(
        [parse(text).evaluate({"x": math.nan}) for text in texts], [math.nan] * 5 + [0, 1]
    )


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("`é é` + x^2", r"column 10: .*\*\*"),
        ("1 + sinn(x)", "column 5: .*did you mean sin"),
        ("__import__('os')", "no function"),
        ("x.real.conjugate()", "no function"),
        ("(1).real", "only a field"),
        ("x +", "column 4: it ends too soon"),
        ("sin(x", "column 4: the brackets"),
        ("x = 1", "compare with =="),
        ("x # y", "column 3"),
        ("lambda: 1", "not arithmetic"),
        ("[x for x in y]", "not arithmetic"),
        ("x if y else 1", "where"),
        ("x[y]", "an index is"),
        ("x == 'a'", "not arithmetic"),
        ("lag(x, 1)", "no function"),
        ("sin(x, y)", "give sin 1 argument"),
        ("1j", "not arithmetic"),
        ("", "column 1"),
        pytest.param("9" * 400, "too large", id="huge"),
        pytest.param("x+" * 5000 + "x", "characters long", id="long"),
        pytest.param("-" * 1900 + "x", "deep", id="signs"),
        pytest.param("(" * 900 + "x" + ")" * 900, "deep", id="brackets"),
    ],
)
def test_anything_else_is_refused_with_its_place_and_mend(text, error):
    with pytest.raises(ValueError, match=error):
        parse(text)


def test_an_expression_can_go_to_another_process():
    assert pickle.loads(pickle.dumps(parse("a*x"))).evaluate({"a": 2, "x": 3}) == 6

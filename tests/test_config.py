from pathlib import Path

import pytest

from fitd.config import load_config
from fitd.engine.warmup import warm_up

EXAMPLES = sorted((Path(__file__).parent.parent / "config").glob("*.toml"))
INPUT = '[input.a]\nconnect = "tcp://127.0.0.1:5555"\n'
FIT = '[fit.f]\nmodel = "polynomial"\ny = "y"\n'


def load(folder, text):
    (folder / "fitd.toml").write_bytes(text.encode())
    return load_config(folder / "fitd.toml")


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_example_loads_and_runs(path):
    config = load_config(path)
    warm_up(config)
    assert all(f"fit {name}: " in config.describe() for name in config.fits)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (INPUT + FIT + "windw = 5", r"\[fit.f\] windw: unknown option; did you mean window\?"),
        (INPUT + FIT + "Degree = 5", r"did you mean degree\?"),
        (INPUT + FIT + 'degree = "2"', r"degree: should be an integer or 'auto', not '2'"),
        (INPUT + FIT + 'window = "60"', r"window: give a number of samples \(unquoted\), a duration"),
        (INPUT + FIT + 'window = "5m"', "in us, ms, s, min, h or d"),
        (INPUT + FIT + "window = 2.5", 'for a duration write "2.5s"'),
        (INPUT + FIT + "window = 9\nhalf_life = 3", "window and half_life don't go together"),
        (INPUT + FIT + "window = 1", "can't fix 2 parameters"),
        (INPUT + FIT + "window = 99999999", "max_window_samples"),
        (INPUT + FIT + "tumbling = true", "tumbling: needs a window"),
        (INPUT + FIT + 'fields = ["coeff"]', r"did you mean coef\?"),
        (INPUT + FIT + 'input = "b"', "input: there is no 'b'"),
        (INPUT + '[fit.f]\nmodel = "polynomal"', r"did you mean polynomial\?"),
        (INPUT + '[fit.f]\nmodel = "linear"\ny = "y"', "x: missing"),
        (INPUT + '[fit]\nmodel = "linear"', r"as in \[fit.oven\]"),
        (INPUT + FIT.replace("fit.f", 'fit."a/b"'), "use letters, digits"),
        (INPUT + FIT + "[outputs]", r"did you mean output\?"),
        (INPUT + FIT + '[output]\nbind = "tcp://*:5556"', "open to other machines.*insecure = true"),
        (INPUT + FIT + '[output]\nbind = "127.0.0.1:5556"', "is not an endpoint"),
        (INPUT + FIT + f'[output]\nbind = "ipc://{"a" * 110}"', "over 107 bytes"),
        (INPUT.replace("connect", "bind").replace("5555", "5556") + FIT, r"\[input.a\] binds .* too"),
        (INPUT + 'format = "raw"\n' + FIT, "needs dtype and columns"),
        (INPUT + 'dtype = "object"\n' + FIT, "dtype: give a type of real number"),
        (INPUT + FIT + "window = 60s", "not TOML.*line 6"),
        (FIT, r"\[input\] needs at least one"),
    ],
)
def test_a_fault_names_the_key_and_the_mend(folder, text, fault):
    with pytest.raises(ValueError, match=fault):
        load(folder, text)


def test_all_faults_come_at_once(folder):
    with pytest.raises(ValueError, match="has 3 faults"):
        load(folder, INPUT + 'socket = "req"\n' + FIT + "degree = -1\nwindow = 0")


def test_a_file_saved_on_windows_with_relative_paths(folder):
    text = '\ufeff[input.a]\nbind = "ipc://in"\n[state]\ndir = "kept"\n' + FIT + 'window = "1.5 Min"'
    config = load(folder, text.replace("\n", "\r\n"))
    assert (config.inputs["a"].bind, config.state_folder) == ([f"ipc://{folder}/in"], folder / "kept")
    assert config.fits["f"].describe_window() == "last 90s"


@pytest.mark.parametrize(
    ("line", "mend"),
    [
        ("topic = “oven/”", "line 6.*straight quotes"),
        ("```", "code fence"),
        ("degree\u00a0= 2", "retype the no-break space"),
        ("missing = [−200]", "retype the minus sign"),
        ('time = "Time\u00a0(s)"', r"no-break space inside the quotes at line 6.*\\u00a0"),
        ('topic = "oven\u200b/"', "zero width space"),
        ("forgetting = 0,99", "decimal point"),
        ('window = "1,5s"', "decimal point"),
        ("tumbling = True", "true or false, in lower case"),
        ("degree: 2", "name = value"),
        ("degree = 2 ; a parabola", "comment with #"),
        ("window = 60s", "in quotes"),
        ("topic = oven/", "in quotes"),
        (r'topic = "C:\data"', "single quotes"),
        ('basis = "Legendre"', 'write exactly "legendre"'),
        ('basis = "ｐｏｗｅｒ."', 'write exactly "power"'),
        ('max_rate = "20"', "remove the quotes"),
        ('tumbling = "true"', "remove the quotes"),
        ('[fit.g]\nModel = "linear"', "write Model in lower case"),
        ('[fit.g]\nmodel = "Linear"', r"did you mean linear\?"),
        ("[Output]", r"did you mean output\?"),
    ],
)
def test_a_slip_of_typing_is_named(folder, line, mend):
    with pytest.raises(ValueError, match=mend):
        load(folder, INPUT + FIT + line + "\n")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_another_encoding_is_named(folder, encoding):
    (folder / "fitd.toml").write_text(INPUT + FIT + "# °C" * (encoding == "cp1252"), encoding)
    with pytest.raises(ValueError, match="save the file as UTF-8, not as UTF-16"):
        load_config(folder / "fitd.toml")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_odd_spaces_may_be_in_comments_or_spelt_out(folder, end):
    text = INPUT + FIT + 'time = "t\\u00a0(s)"  # it\'s "60\u00a0s"\n'
    assert load(folder, text.replace("\n", end)).fits["f"].time == "t\u00a0(s)"

import subprocess
import sys
from importlib.metadata import version

import pytest


def test_version(fitd, capsys):
    with pytest.raises(SystemExit):
        fitd("--version")
    assert capsys.readouterr().out == f"fitd {version('fitd')}\n"


def test_client_commands_load_nothing_slow(folder):
    (folder / "a.csv").write_text("t,y\n0,1\n")
    script = f"""
import sys
from fitd.cli import main
assert "numpy" not in sys.modules
for command in (["status"], ["get"], ["watch"], ["predict", "a", "1"], ["send", "{folder}/a.csv"]):
    assert main([*command, "--timeout", "0.01"]) == 1
import fitd.cli.board, fitd.cli.demo_run
print(sorted(set(sys.modules) & {{"numba", "scipy", "pydantic"}}))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=30)
    assert done.stdout == "[]\n", done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["status", "--timeout", "0.01"], "no such socket"),
        (["get", "--control", "5557"], "an endpoint looks like"),
        (["send", "absent.csv"], "absent.csv: No such file or directory"),
        (["reset", "a", "--fit", "b"], "not both ways"),
    ],
)
def test_an_error_is_one_line(fitd, arguments, message):
    done = fitd(*arguments)
    assert (done.code, done.out, done.err.count("\n")) == (1, "", 1)
    assert done.err.startswith("fitd: ")
    assert message in done.err

from types import SimpleNamespace

import pytest

from fitd.cli import main


@pytest.fixture(autouse=True)
def _no_real_daemon(monkeypatch, folder):
    monkeypatch.setenv("FITD_CONTROL", f"ipc://{folder}/nobody")


@pytest.fixture
def fitd(capsys):
    """Runs a command in this process."""

    def fitd(*arguments):
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return fitd

import json
import shlex
from types import SimpleNamespace

import pandas as pd
import pytest

from fitd.cli import main


@pytest.fixture
def fit(capsys, folder, monkeypatch):
    """fit("a.csv --y y", a={...}) writes each keyword as a CSV file, and runs `fitd fit` in this process."""
    monkeypatch.chdir(folder)

    def fit(arguments, **tables):
        for name, columns in tables.items():
            pd.DataFrame(columns).to_csv(f"{name}.csv", index=False)
        code = main(["fit", *shlex.split(arguments)])
        out, err = capsys.readouterr()
        results = list(map(json.loads, out.splitlines())) if "--json" in arguments else []
        return SimpleNamespace(code=code, out=out, err=err, results=results, last=results and results[-1])

    return fit

"""The systemd units, as systemd itself reads them."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

UNITS = Path(__file__).parent.parent / "systemd"


def test_the_template_differs_only_by_its_instance():
    template = (UNITS / "fitd@.service").read_text().replace("%i.toml", "fitd.toml")
    assert re.sub("[- ]%i", "", template) == (UNITS / "fitd.service").read_text()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize("name", ["fitd.service", "fitd@.service"])
def test_a_unit_verifies_and_is_little_exposed(folder, name):
    unit = folder / name.replace("@", "@plant")
    unit.write_text((UNITS / name).read_text().replace("/opt/fitd/bin/fitd", sys.executable))
    verified = subprocess.run(
        ["systemd-analyze", "verify", "--recursive-errors=no", unit], capture_output=True, text=True
    )
    assert (verified.returncode, verified.stderr) == (0, "")
    report = subprocess.check_output(["systemd-analyze", "security", "--offline=true", unit], text=True)
    assert float(re.search(r"exposure level for \S+ (\S+)", report)[1]) <= 2.5

"""The examples in the docs run."""

import re
from pathlib import Path

import pytest

from fitd.config import load_config

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(("page", "printed"), [("README.md", "ok ["), ("docs/fit.md", "(500, 2)")])
def test_fit_examples(page, printed, capsys):
    for code in blocks(page, "python"):
        if "fitd.Fit" in code:
            exec(code, {})
    assert printed in capsys.readouterr().out


def test_the_readme_config(folder):
    (folder / "oven.toml").write_text(*blocks("README.md", "toml"))
    assert list(load_config(folder / "oven.toml").fits) == ["oven"]


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (
                    page,
                    anchor,
                )

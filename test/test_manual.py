import re
from pathlib import Path

import pytest

from grasp_ungraspable.learning import presets
from grasp_ungraspable.sim.randomization import PARAMETERS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "code", re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S), ids=len
)
def test_the_python_pages_examples_run(code, capsys):
    exec(code, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_training_page_names_every_preset_and_parameter():
    text = (ROOT / "docs/training.md").read_text()
    assert [name for name in (*presets.PRESETS, *PARAMETERS) if f"`{name}`" not in text] == []

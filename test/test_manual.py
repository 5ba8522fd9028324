import re
import shlex
from pathlib import Path

import pivots
import pytest

from grasp_ungraspable.cli import main
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.learning import presets
from grasp_ungraspable.sim.randomization import PARAMETERS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_COMMAND = r"^grasp-ungraspable (.*)$"


@pytest.mark.parametrize(
    "code", re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S), ids=len
)
def test_the_python_pages_examples_run(code, capsys):
    exec(code, {})
    assert capsys.readouterr().out


def test_the_tracking_pages_example_finds_a_box(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/tracking.md").read_text(), re.S)
    (camera, _), T_true = pivots.make(), pivots.resting(BOX_0)
    given = {"camera_matrix": camera.camera_matrix, "T_base_camera": camera.T_base_camera}
    given |= {"k": camera.distortion, "joints": pivots.HOME, "stamp": 0.0}
    given["depth"] = camera.render_metres(pivots.HOME, T_base_object=T_true)
    exec(code, given)
    pivots.assert_near(given["estimate"], T_true)


@pytest.mark.parametrize(
    "line",
    [line for page in PAGES for line in re.findall(_COMMAND, page.read_text(), re.M)],
)
def test_each_command_that_the_manual_shows_is_understood(line):
    args = main.parse(shlex.split(line, comments=True))
    if args.command == "train" and args.preset in presets.PRESETS:
        presets.resolve(args.preset, None, args.set)
    assert callable(args.run)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_training_page_names_every_preset_and_parameter():
    text = (ROOT / "docs/training.md").read_text()
    assert [name for name in (*presets.PRESETS, *PARAMETERS) if f"`{name}`" not in text] == []

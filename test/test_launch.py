"""twin.launch.py under the real `ros2 launch`, where there is one and this package is installed."""

import json
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="needs ROS 2's `ros2 launch`")


def launch(*arguments):
    command = ["ros2", "launch", "grasp_ungraspable", "twin.launch.py", *arguments]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=900)
    return ended.returncode, ended.stdout + ended.stderr


def test_it_lifts_and_ends_by_itself(binned_rig, tmp_path):
    status, output = launch("episodes:=1", f"out:={tmp_path}", f"rig:={binned_rig}", "speed:=3")
    assert status == 0 and "Traceback" not in output, output
    assert json.loads((tmp_path / "summary.json").read_text())["successes"] == 1


@pytest.mark.parametrize("argument", ["episodes:=many", "object:=15x20", "episode:=3"])
def test_a_bad_argument_is_named_before_any_node_starts(argument, tmp_path):
    status, output = launch(argument, f"out:={tmp_path / 'out'}")
    (error,) = (line for line in output.splitlines() if "ERROR" in line)
    assert status != 0 and any(part in error for part in argument.split(":="))
    assert not (tmp_path / "out").exists()

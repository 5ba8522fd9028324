"""The real launch: its graph, its options, and a lift through each driver."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from standins.rehearsal import rehearsal

from grasp_ungraspable.control import lift
from grasp_ungraspable.core import settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.nodes import isolation, real


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def graph_of(**arguments):
    return real.real_graph(settings.validate(real.RealOptions, arguments, "launch argument"))


@pytest.mark.parametrize("driver", ["frankapy", "franky"])
def test_the_real_graph_lifts_the_box(driver, tmp_path):
    with rehearsal(driver, tmp_path) as far:
        assert far.run(30, lambda: far.phase == "idle")
        far.run(0.5)
        assert far.robot.sessions == 0
        # Timing varies these episodes, and a policy may miss. The graph may never fault.
        for attempts in range(1, 5):
            if attempts > 1:
                far.try_again()
            far.start()
            assert far.run(40, lambda: far.phase == "pivoting"), far.controller
            sessions = far.robot.sessions
            far.run(60, lambda: far.phase in ("holding", "idle", "fault"))
            if far.phase != "idle":
                break
        assert far.phase == "holding", far.controller
        assert far.robot.clearance > lift.SUCCESS_CLEARANCE
        assert far.robot.sessions == sessions
        far.run(0.5)
    assert {process.returncode for process in far.processes.values()} == {0}
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert (summary["episodes"], summary["successes"]) == (attempts, 1)
    assert (tmp_path / "run" / "bag" / "metadata.yaml").exists()


def test_by_default_the_graph_is_on_loopback_with_a_watchdog_and_no_rig():
    graph = graph_of()
    assert graph.environment == isolation.loopback()
    assert {"panda", "watchdog", "camera", "policy", "controller"} <= set(graph.nodes)
    assert graph.nodes["camera"]["source"] == "kinect"
    assert not graph.nodes["controller"]["simulated"] and not graph.nodes["controller"]["rig"]


def test_the_rig_that_calibration_keeps_reaches_every_node():
    Rig.own_file().parent.mkdir()
    Rig().save(Rig.own_file())
    nodes = graph_of(driver="franky", address="127.0.0.1").nodes
    assert {parameters["rig"] for parameters in nodes.values()} == {str(Rig.own_file())}


def test_calibrating_starts_nothing_that_commands_the_arm_and_leaves_no_run():
    assert set(graph_of(calibrating="true").nodes) == {"panda", "watchdog", "camera"}
    assert not Path("runs").exists()


def test_a_control_computer_opens_only_the_link_to_it():
    profile = graph_of(address="127.0.0.9").environment["FASTRTPS_DEFAULT_PROFILES_FILE"]
    root = ElementTree.parse(profile).getroot()
    peers = [e.text for e in root.findall(".//{*}initialPeersList//{*}address")]
    assert peers == ["127.0.0.1", "127.0.0.9"]
    assert {e.text for e in root.findall(".//{*}interfaceWhiteList/*")} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"driver": "franky"}, "needs `address`"),
        ({"driver": "libfranka"}, "'frankapy' or 'franky'"),
        ({"address": "10.0.0"}, "not an IPv4 address"),
        ({"panda_python": "nowhere/python"}, "no file"),
        ({"rig": "absent.yaml"}, "cannot read absent.yaml"),
        ({"rig": "absent.yaml", "calibrating": "true"}, "cannot read absent.yaml"),
    ],
)
def test_a_wrong_argument_is_named_before_anything_starts(arguments, message):
    with pytest.raises(InputError, match=message):
        graph_of(**arguments)
    assert not Path("runs").exists()

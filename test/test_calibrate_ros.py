"""Calibrating through the arm's topics and services, as on a real arm."""

import io
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from bags import refusal

from grasp_ungraspable.calibrate import procedures, surface, twin
from grasp_ungraspable.calibrate.procedures import Procedure
from grasp_ungraspable.cli import calibrate
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.rig import Camera, Rig
from grasp_ungraspable.nodes import calibration, interface
from grasp_ungraspable.nodes.graph import Graph
from grasp_ungraspable.nodes.lockstep import Lockstep
from grasp_ungraspable.sim.depth import DepthCamera

BINNED = Rig(camera=Camera(mode="nfov_binned"))
TRUTH = twin.hidden_rig(2, BINNED)


def agree(_):
    pass


@contextmanager
def graph_of(tmp_path, rate, frame_rate):
    TRUTH.save(tmp_path / "truth.yaml")
    arm = {"rig": tmp_path / "truth.yaml", "rate": rate, "frame_rate": frame_rate}
    graph = Graph.isolated("twin", {"twin": arm})
    with Lockstep(graph, tick=1 / rate) as run:
        if frame_rate:
            run.nodes["twin"].camera = DepthCamera(TRUTH, None, arm=surface.solids())
        arguments = replace(graph, nodes={"calibrate": {}}).ros_arguments("calibrate")
        ros = {"context": run.executor.context, "cli_args": arguments}
        station = calibration.RosStation("calibrate", run.tick, **ros)
        run.executor.add_node(station)
        station.connect(agree)
        yield run, station
        station.destroy_node()


def test_the_camera_and_the_bin(tmp_path):
    with graph_of(tmp_path, rate=10, frame_rate=10) as (run, station):
        procedure = Procedure(station, agree)
        rig = procedure.run("bin", procedure.run("camera", BINNED).rig).rig
        run.run(1)
        interlock = run.nodes["twin"].interlock
        assert (interlock.mode, interlock.fault) == ("resting", "")
    assert all(twin.errors(part, rig, TRUTH)["error_mm"] < 2 for part in ("camera", "bin"))
    assert rig.calibrated.keys() == {"camera", "bin"}


def test_the_arm(tmp_path, monkeypatch):
    monkeypatch.setattr(procedures, "STEPS", 20)
    with graph_of(tmp_path, rate=50, frame_rate=0) as (_, station):
        rig = Procedure(station, agree).run("arm", BINNED).rig
    assert twin.errors("arm", rig, TRUTH)["error_percent"] < 10
    assert rig.arm.delay == pytest.approx(TRUTH.arm.delay, abs=0.01)


def test_a_stop_request_ends_it_and_stays_until_a_person_clears_it(tmp_path):
    with graph_of(tmp_path, rate=10, frame_rate=0) as (run, station):
        arm = run.nodes["twin"]
        with pytest.raises(InputError, match="no fresh depth"):
            Procedure(station, lambda _: pytest.fail("it went on")).run("camera", BINNED)
        station.move(arm.twin.state().joints - (0, 0.5, 0, 0, 0, 0, 0))
        station.watch(0.5)
        run.ask(interface.ARM_STOP)
        with pytest.raises(InputError, match="the arm stopped: a stop request"):
            station.watch(0.5)
        station.rest()
        run.run(1)
        assert arm.interlock.fault and np.abs(arm.twin.state().velocities).max() < 0.01
        asked = []
        station.connect(asked.append)
        assert "a stop request" in asked[0] and not arm.interlock.fault
        station.guide()
        assert arm.interlock.mode == "guided"


def test_with_no_arm_the_command_says_so(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(calibration, "PATIENCE", 0.3)
    assert "no arm answers" in refusal(capsys, "calibrate", "camera", "--out", tmp_path)


@pytest.mark.parametrize("answer", ["", "\n", "n\n", "yy\n"])
def test_only_a_yes_confirms(answer, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"Yes\n{answer}"))
    calibrate.confirm("It will move.")
    with pytest.raises(InputError, match="not confirmed"):
        calibrate.confirm("It will move.")

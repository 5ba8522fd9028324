"""`doctor`: without hardware, over the wire, and on each kind of wrong set-up."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from standins import franky_robot, interfaces

from grasp_ungraspable.control.senses import ArmSample
from grasp_ungraspable.core import panda, poses
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.core.rig import Camera, Rig
from grasp_ungraspable.hardware import checks
from grasp_ungraspable.nodes import isolation
from grasp_ungraspable.perception.messages import Frame
from grasp_ungraspable.sim.depth import DepthCamera

CALIBRATED = Rig(calibrated={"camera": 1.0, "bin": 1.0})


def fixes(findings):
    return " | ".join(f"{finding.text}: {finding.fix}" for finding in findings if finding.fix)


def steady(rate=30, age=0.05, **readings):
    return checks.Readings(times=list(np.arange(20) / rate), ages=[age] * 20, **readings)


def arm_at(joints=panda.PAPER_HOME, turn=0.0):
    T_base_tcp = panda.tcp_pose(joints) @ poses.pose(rotation=poses.from_rotvec((0, 0, turn)))
    return ArmSample(0.0, joints, T_base_tcp, 0.08)


def camera_at(eye, target=(0.58, 0, 0.1)):
    T = poses.look_at(eye, target)
    return Camera(eye, tuple(poses.to_quaternion(T).tolist()))


@cache
def frame_from(camera):
    twin = DepthCamera(Rig(camera=camera), BOX_0)
    return Frame(
        twin.render_metres(panda.PAPER_HOME, 0.08, poses.pose((0.65, 0, 0.09))), twin.lens, 0
    )


def doctor(folder, *arguments):
    environment = {**os.environ, **isolation.simulation(), "XDG_CONFIG_HOME": str(folder)}
    command = [sys.executable, "-m", "grasp_ungraspable", "doctor", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_without_hardware_both_devices_are_reported_missing(tmp_path):
    interfaces.install()
    run = doctor(tmp_path)
    assert run.returncode == 1 and "Traceback" not in run.stderr
    assert "no arm was found" in run.stdout and "no camera was found" in run.stdout
    assert "/robot_state_publisher_node_1/robot_state" in run.stdout
    assert "calibrate camera" in run.stdout


@pytest.mark.skipif(not franky_robot.isolated(), reason="needs a network namespace")
def test_an_arm_is_examined_over_the_wire_and_never_controlled(tmp_path):
    rig = replace(CALIBRATED, robot="fr3")
    rig.save(tmp_path / "rig.yaml")
    robot = franky_robot.FrankyRobot(BOX_0, rig)
    try:
        link = ("--driver", "franky", "--address", franky_robot.ADDRESS, "--realtime", "false")
        run = doctor(tmp_path, *link, "--rig", tmp_path / "rig.yaml")
        robot.advance(0.001)
    finally:
        robot.close()
    assert "ok    arm       the TCP is the Franka Hand's" in run.stdout
    assert robot.sessions == 0


def test_a_good_set_up_needs_no_fix():
    assert not fixes(checks.check_rig(CALIBRATED, "rig.yaml"))
    assert not fixes(checks.check_arm(steady(arm=arm_at()), CALIBRATED))
    for rig in (CALIBRATED, Rig()):
        assert not fixes(checks.check_camera(steady(frame=frame_from(Camera())), rig, kinect=True))


@pytest.mark.parametrize(
    ("seen", "fix"),
    [
        (steady(rate=5, arm=arm_at()), "it needs 20 Hz"),
        (steady(arm=arm_at(turn=np.pi / 2)), "90 degrees"),
        (steady(arm=arm_at(panda.PAPER_HOME * (1, 1, 1, 1, 1, 1, 3.68))), "joint 7"),
        (steady(arm=arm_at(), force=np.array([0, 0, 15])), "end effector's mass"),
        (steady(arm=arm_at(), problem="the robot stopped in a reflex"), "robot reset"),
    ],
)
def test_each_problem_of_the_arm_has_its_fix(seen, fix):
    assert fix in fixes(checks.check_arm(seen, CALIBRATED))


NEAR = camera_at((0.5, -0.25, 0.35))
AVERTED = camera_at((0.38, -0.55, 0.55), target=(0.0, 0.0, 0.1))
KNOCKED = replace(Camera(), position=(0.38, -0.55, 0.575))


@pytest.mark.parametrize(
    ("true", "rig", "fix"),
    [
        (NEAR, Rig(), "wfov_binned"),
        (NEAR, replace(CALIBRATED, camera=NEAR), "it reads from 0.5 m"),
        (AVERTED, replace(CALIBRATED, camera=AVERTED), "aim it at the wall"),
        (KNOCKED, CALIBRATED, "the camera or the bin has moved"),
    ],
)
def test_each_problem_of_the_cameras_view_has_its_fix(true, rig, fix):
    assert fix in fixes(checks.check_camera(steady(frame=frame_from(true)), rig, kinect=True))


def test_slow_or_late_depth_has_its_fix():
    found = fixes(checks.check_camera(steady(2, 3.0, frame=frame_from(Camera())), Rig(), True))
    assert "it needs 4 Hz" in found and "synchronize the clock" in found

"""What the graph may assume of an arm, through its topics and services, whatever is behind them."""

import numpy as np
import pytest
from standins.bench import bench

from grasp_ungraspable.core import kinematics, panda, poses
from grasp_ungraspable.nodes import interface, messages


@pytest.fixture(scope="module", params=["twin", "frankapy", "franky"])
def connected(request, tmp_path_factory):
    with bench(request.param, tmp_path_factory.mktemp("arm")) as run:
        yield run


@pytest.fixture
def arm(connected):
    yield connected
    connected.rest()
    connected.ask(interface.ARM_RECOVER)
    connected.run(0.6)


def drift(arm, seconds):
    before = arm.true_tcp
    arm.run(seconds)
    return poses.distance(before, arm.true_tcp)[0]


def test_connecting_moves_nothing_and_tells_the_true_state(arm):
    assert drift(arm, 0.5) < 1e-4
    assert arm.far is None or arm.far.sessions == 0
    assert (arm.status.level, arm.status.values["mode"]) == (messages.OK, "resting")
    assert arm.T_base_tcp == pytest.approx(arm.true_tcp, abs=1e-3)
    assert panda.tcp_pose(arm.joints) == pytest.approx(arm.T_base_tcp, abs=1e-3)
    assert arm.width == pytest.approx(panda.GRIPPER_WIDTH, abs=1e-3)
    assert 0 <= arm.now - messages.stamp_of(arm.heard[interface.TCP_POSE]) < 0.15


def test_a_joint_target_is_reached_slowly(arm):
    arm.joint_target = goal = arm.joints + np.array([0.1, -0.25, 0, 0, 0.1, -0.1, 0.2])
    trace = []
    assert arm.run(6, lambda: trace.append(arm.joints) or np.abs(arm.joints - goal).max() < 0.02)
    assert np.abs(np.subtract(trace[4:], trace[:-4])).max() / 0.2 < 0.6
    assert not arm.fault


def test_a_pose_target_is_reached_with_its_rotation(arm):
    arm.track(seconds=0)
    start = arm.T_base_tcp
    arm.target = poses.displace(start, np.array([-0.04, 0.03, 0.04, 0.1, -0.3, 0.15]))
    arm.run(2)
    metres, radians = poses.distance(arm.true_tcp, arm.target)
    assert metres < 0.02 and radians < 0.12  # joint friction keeps it short of the target
    arm.target = start
    arm.run(1)


def test_a_distant_target_is_one_bounded_step_and_no_reflex(arm):
    start = arm.true_tcp
    arm.track((0, -0.5, 0))
    assert 0.04 < poses.distance(start, arm.true_tcp)[0] < 0.085
    assert not arm.fault


def test_the_gripper_closes_and_opens_while_one_session_goes_on(arm):
    arm.track(seconds=0)
    sessions = arm.far and arm.far.sessions
    for service, width in ((interface.CLOSE_GRIPPER, 0), (interface.OPEN_GRIPPER, 0.08)):
        assert arm.ask(service)[0]
        arm.tick()
        assert arm.status.values["gripper"] == "moving"
        assert arm.run(4, lambda: arm.status.values["gripper"] == "still")
        arm.run(0.15)
        assert arm.width == pytest.approx(width, abs=2e-3)
    assert (arm.far and arm.far.sessions) == sessions
    assert not arm.fault


def test_a_stop_holds_the_arm_and_stays_until_recovery(arm):
    arm.track((0, 0.06, 0), seconds=0.15)
    assert arm.ask(interface.ARM_STOP)[0]
    arm.run(1)
    assert drift(arm, 0.5) < 2e-3
    assert arm.fault == "a stop request"
    assert not arm.ask(interface.CLOSE_GRIPPER)[0]
    arm.target = None
    arm.ask(interface.ARM_RECOVER)
    assert drift(arm, 0.7) < 2e-3 and not arm.fault
    start = arm.true_tcp
    arm.track((0, 0.05, 0), seconds=1)
    assert arm.true_tcp[1, 3] - start[1, 3] > 0.03


def test_a_commander_that_falls_silent_stops_a_joint_move(arm):
    arm.joint_target = arm.joints + np.array([-0.6, 0, 0, 0, 0, 0, 0])
    start = arm.joints[0]
    assert arm.run(3, lambda: arm.joints[0] < start - 0.03), arm.status
    arm.joint_target = None
    arm.run(1)
    assert "silent" in arm.fault
    assert drift(arm, 0.3) < 2e-3 and arm.joints[0] > start - 0.4


def test_an_arm_that_is_left_for_guiding_stays_up(arm):
    assert arm.ask(interface.ARM_GUIDE)[0]
    assert drift(arm, 1) < 5e-3
    assert (arm.status.values["mode"], arm.fault) == ("guided", "")


def test_pressing_on_the_floor_is_felt_and_is_no_fault(arm):
    T_base_above = panda.tcp_pose(panda.PAPER_HOME)
    T_base_above[:3, 3] = 0.45, 0, 0.12
    arm.joint_target = goal = kinematics.solve_joints(T_base_above)
    assert arm.run(8, lambda: np.abs(arm.joints - goal).max() < 0.02), arm.status
    arm.track((0, 0, -0.07))
    arm.track((0, 0, -0.07), seconds=0.7)
    force = messages.read_force(arm.heard[interface.WRENCH])
    assert -25 < force[2] < -1
    assert not arm.fault
    arm.track((0, 0, 0.06), seconds=0.5)

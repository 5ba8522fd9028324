"""The frankapy driver and its watchdog, against each of franka-interface's bad habits."""

import numpy as np
import pytest
from standins.bench import bench

from grasp_ungraspable.core import kinematics, panda, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.nodes import interface, messages


@pytest.fixture
def arm(tmp_path):
    with bench("frankapy", tmp_path) as run:
        yield run


def recover(arm):
    arm.target = None
    arm.ask(interface.ARM_RECOVER)
    arm.run(0.7)


def test_the_skill_and_the_grasp_have_the_values_of_training(arm):
    arm.track(seconds=0)
    assert arm.far.gains == [300, 300, 300, 30, 30, 30]
    arm.ask(interface.CLOSE_GRIPPER)
    assert arm.run(1, lambda: arm.far.grasps == [40])


def test_a_target_and_an_ending_get_through_when_most_messages_are_lost(arm):
    arm.far.loss, start = 0.8, arm.true_tcp
    arm.target = poses.pose((0, 0, 0.05)) @ start  # before there is a skill to hear it
    arm.run(2)
    assert arm.true_tcp[2, 3] - start[2, 3] > 0.03
    arm.rest()
    assert arm.run(2, lambda: not arm.far.in_control)
    assert not arm.run(0.5, lambda: arm.fault)


@pytest.mark.parametrize("server", ["execute_skill", "grasp"])
def test_a_missing_server_is_named_after_a_timeout(server, tmp_path):
    with (
        bench("frankapy", tmp_path, connect=False, without=[server]) as arm,
        pytest.raises(InputError, match=rf"after 10 s, .* does not answer on /\S+/{server}:"),
    ):
        arm.run(11)


def test_a_skill_that_never_starts_is_a_fault_and_states_go_on(arm):
    arm.far.deaf, arm.target = True, arm.T_base_tcp
    assert arm.run(4, lambda: arm.fault)
    assert arm.fault == "franka-interface did not begin pose control in 3 s"
    assert arm.now - messages.stamp_of(arm.heard[interface.TCP_POSE]) < 0.15
    arm.far.deaf = False
    recover(arm)
    arm.track(seconds=0)


@pytest.mark.parametrize("status_lost", [False, True])
def test_a_reflex_stays_latched_after_the_server_has_recovered(arm, status_lost):
    arm.track(seconds=0)
    arm.far.quiet_faults = status_lost
    arm.far.reflex()
    arm.run(2)
    assert ("aborted the skill" if status_lost else "cartesian_reflex") in arm.fault
    assert arm.far.sessions == 1
    recover(arm)
    assert not arm.fault and arm.far.sessions == 1
    arm.track(seconds=0)


def test_no_target_takes_the_flange_to_a_virtual_wall(tmp_path):
    T_base_start = panda.tcp_pose(panda.PAPER_HOME)
    T_base_start[:3, 3] = 0.56, 0, 0.3
    with bench("frankapy", tmp_path, home=kinematics.solve_joints(T_base_start)) as arm:
        for _ in range(5):
            arm.track((0.07, 0, 0), seconds=0.7)
        assert 0.61 < kinematics.frames(arm.far.joints)[7, 0, 3] < 0.65
        assert not arm.fault and arm.far.sessions == 1


def test_a_virtual_wall_is_named_if_the_arm_is_put_at_one(tmp_path):
    T_base_start = panda.tcp_pose(panda.PAPER_HOME)
    T_base_start[:3, 3] = 0.42, 0.42, 0.3
    with bench("frankapy", tmp_path, home=kinematics.solve_joints(T_base_start)) as arm:
        arm.target = arm.T_base_tcp
        assert arm.run(1, lambda: arm.fault)
        assert "virtual wall at y = 0.47 m" in arm.fault


def test_a_state_that_is_repeated_as_fresh_counts_as_stale(arm):
    arm.track(seconds=0)
    arm.far.frozen = True
    assert arm.run(0.5, lambda: "stale" in arm.fault)
    assert arm.run(0.5, lambda: not arm.far.in_control)


@pytest.mark.parametrize(
    ("habit", "cause"),
    [("hand_fails", "Command failed!"), ("hand_blocked", "did not finish in 5 s")],
)
def test_a_gripper_that_aborts_or_blocks_is_a_fault(arm, habit, cause):
    setattr(arm.far, habit, True)
    arm.ask(interface.CLOSE_GRIPPER)
    assert arm.run(6, lambda: arm.fault)
    assert arm.fault.startswith("the gripper failed to close") and cause in arm.fault


def test_a_hand_that_is_turned_in_desk_gets_no_skill(arm):
    arm.far.T_tcp_configured = poses.pose(rotation=poses.from_rotvec((0, 0, np.pi / 2)))
    arm.run(0.2)
    arm.target = arm.T_base_tcp
    arm.run(0.5)
    assert "90 degrees" in arm.fault and arm.far.sessions == 0


def test_the_user_stop_is_no_fault_until_the_arm_is_wanted(arm):
    arm.far.user_stop = True
    assert not arm.run(0.5, lambda: arm.fault)
    arm.target = arm.T_base_tcp
    assert arm.run(0.5, lambda: "the user stop is pressed" in arm.fault)


def test_another_programs_skill_is_never_fed(arm):
    arm.track(seconds=0)
    arm.halt("watchdog")
    driver = arm.nodes["panda"].driver
    driver._session = None  # as when the node is started over a skill that is running
    start = arm.true_tcp
    arm.target = poses.pose((0, 0, 0.05)) @ start
    assert arm.run(4, lambda: "another program" in arm.fault)
    assert poses.distance(start, arm.true_tcp)[0] < 2e-3


@pytest.mark.parametrize("watched", [True, False])
def test_only_the_watchdog_ends_the_skill_of_a_dead_driver(arm, watched):
    arm.track(seconds=0)
    arm.ask(interface.CLOSE_GRIPPER)
    arm.run(1.5)
    arm.halt("panda")
    if not watched:
        arm.halt("watchdog")
    assert arm.run(1, lambda: not arm.far.in_control) == watched
    assert arm.far.gripper_width < 0.005


@pytest.mark.parametrize("name", ["panda", "watchdog"])
def test_either_node_ends_the_skill_as_it_closes(arm, name):
    arm.track(seconds=0)
    arm.halt("panda")
    arm.halt("watchdog")
    arm.nodes[name].close()
    assert arm.run(0.2, lambda: not arm.far.in_control)

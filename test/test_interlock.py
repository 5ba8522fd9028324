"""What the arm enforces whoever commands it, against the twin's physics and without ROS."""

from dataclasses import replace

import numpy as np
import pytest

from grasp_ungraspable.control import guards, paths
from grasp_ungraspable.control.interlock import Interlock
from grasp_ungraspable.core import kinematics, panda, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.core.rig import Arm, Rig
from grasp_ungraspable.sim.twin import Twin

RAISED = kinematics.solve_joints(poses.pose((0, 0, 0.2)) @ panda.tcp_pose(panda.PAPER_HOME))


class Bench:
    def __init__(self, rig):
        self.twin = Twin(BOX_0, rig)
        self.twin.reset(RAISED)
        self.interlock, self.now = Interlock(self.twin, Rig()), 0.0

    @property
    def T_base_tcp(self):
        return self.twin.state().T_base_tcp

    def run(self, seconds, pose=None, joints=None):
        for _ in range(round(seconds / 0.05)):
            if pose is not None:
                self.interlock.track(self.now, self.now, pose)
            if joints is not None:
                self.interlock.move(self.now, self.now, joints)
            self.twin.advance(0.05)
            self.now += 0.05
            self.interlock.update(self.now)

    def falsify(self, **fields):
        self.twin.state = lambda: replace(Twin.state(self.twin), **fields)


@pytest.fixture
def bench():
    return Bench(Rig())


def test_wild_targets_are_bounded_and_reach_no_limit_or_wall(bench):
    rng, (low, high) = np.random.default_rng(0), guards.workspace(Rig().bin)
    for _ in range(40):
        T_base_tcp = bench.T_base_tcp
        wild = poses.displace(T_base_tcp, rng.normal(size=6) * (3, 3, 3, 0.3, 0.3, 0.3))
        last = bench.interlock.T_base_target
        bench.run(0.7, pose=wild)
        target, joints = bench.interlock.T_base_target, bench.twin.state().joints
        if not np.array_equal(target, last):
            metres, radians = poses.distance(T_base_tcp, target)
            assert metres <= guards.MAX_STEP[0] and radians <= guards.MAX_STEP[1] + 1e-6
            assert (target[:3, 3] >= np.minimum(low, T_base_tcp[:3, 3]) - 1e-6).all()
            assert (target[:3, 3] <= np.maximum(high, T_base_tcp[:3, 3]) + 1e-6).all()
        assert guards.joint_room(joints).min() > 0
        assert guards.wall_room(kinematics.frames(joints)).min() > 0
    assert not bench.interlock.fault


def test_repeating_a_distant_target_takes_only_one_step(bench):
    start = bench.T_base_tcp
    bench.run(3, pose=poses.pose((0, 0.5, 0)) @ start)
    assert 0.04 < poses.distance(start, bench.T_base_tcp)[0] < 0.09


def test_silence_latches_until_recovery(bench):
    start = bench.T_base_tcp
    bench.run(0.2, pose=start)
    bench.run(0.6)
    assert "silent" in bench.interlock.fault
    bench.run(1, pose=poses.pose((0, 0.05, 0)) @ start)
    assert poses.distance(start, bench.T_base_tcp)[0] < 0.002
    with pytest.raises(InputError, match="stopped until reset"):
        bench.interlock.grip(close=False)
    bench.interlock.recover(bench.now)
    bench.run(1, pose=poses.pose((0, 0.05, 0)) @ start)
    assert not bench.interlock.fault and poses.distance(start, bench.T_base_tcp)[0] > 0.03


@pytest.mark.parametrize("step", [(0, 0, -0.07), (-0.07, 0, 0), (0, 0.07, 0), (0.05, 0, 0.05)])
def test_an_arm_stopped_at_full_speed_is_still_in_time(bench, step):
    bench.run(0.2, pose=poses.pose(step) @ bench.T_base_tcp)
    told = bench.T_base_tcp
    bench.interlock.trip("a test")
    bench.run(0.3)
    stopped = bench.T_base_tcp
    bench.run(1)
    assert poses.distance(told, stopped)[0] < 0.035
    assert poses.distance(stopped, bench.T_base_tcp)[0] < 0.003


def test_a_fault_stays_when_the_robot_clears_its_own_error(bench):
    bench.twin.fault = "cartesian_reflex"
    bench.run(0.05)
    bench.twin.fault = ""
    bench.run(1)
    assert bench.interlock.fault == "cartesian_reflex"


def test_recovery_does_not_clear_a_fault_that_is_still_there(bench):
    bench.falsify(fault="user stop")
    bench.run(0.1)
    bench.interlock.recover(bench.now)
    bench.run(6)
    del bench.twin.state
    bench.run(0.1)
    assert bench.interlock.fault == "user stop"


@pytest.mark.parametrize("stamp", [-2.0, 2.0])
def test_a_stale_target_is_not_obeyed(bench, stamp):
    bench.interlock.track(0.0, stamp, bench.T_base_tcp)
    assert "stale" in bench.interlock.fault and bench.interlock.T_base_target is None


def test_a_hand_turned_by_90_degrees_gets_no_target(bench):
    turned = bench.T_base_tcp @ poses.pose(rotation=poses.from_rotvec((0, 0, np.pi / 2)))
    bench.falsify(T_base_tcp=turned)
    bench.run(0.1, pose=turned)
    assert "90 degrees" in bench.interlock.fault and bench.interlock.T_base_target is None


def test_a_garbled_tcp_never_becomes_the_pose_to_hold(bench):
    start = bench.T_base_tcp
    bench.run(0.2, pose=start)
    bench.falsify(T_base_tcp=poses.pose((0.3, 0, 0)) @ start)
    bench.run(1, pose=start)
    assert "TCP" in bench.interlock.fault
    assert poses.distance(start, Twin.state(bench.twin).T_base_tcp)[0] < 0.002


def test_a_virtual_wall_is_named(bench):
    bench.run(0.1, pose=bench.T_base_tcp)
    beyond = kinematics.solve_joints(poses.pose((0.16, 0, 0)) @ bench.T_base_tcp, RAISED)
    bench.falsify(joints=beyond, T_base_tcp=panda.tcp_pose(beyond))
    bench.run(0.05)
    assert bench.interlock.fault == "the flange has reached a virtual wall"


def test_joint_moves_are_slow_and_arrive(bench):
    goal, fastest = np.add(RAISED, (0.4, -0.2, 0, 0.2, 0, -0.2, 1.0)), 0.0
    for _ in range(100):
        bench.run(0.05, joints=goal)
        fastest = max(fastest, np.abs(bench.twin.state().velocities).max())
    assert 0.1 < fastest < 1.1 * paths.SPEED
    assert np.abs(bench.twin.state().joints - goal).max() < 0.01


@pytest.mark.parametrize(
    ("goal", "obstacle"),
    [
        (
            kinematics.solve_joints(poses.pose((0, 0, -0.09)) @ panda.tcp_pose(panda.PAPER_HOME)),
            "bin",
        ),
        (np.add(RAISED, (0, 0, 0, 0, 0, 0, -2.1)), "joint limit"),
        (np.add(RAISED, (1.2, 0, 0, 0, 0, 0, 0)), "virtual wall"),
        (np.full(7, 1e300), "joint limit"),
    ],
)
def test_a_joint_path_that_is_not_clear_is_refused(bench, goal, obstacle):
    bench.run(0.5, joints=goal)
    assert obstacle in bench.interlock.fault
    assert np.abs(bench.twin.state().joints - RAISED).max() < 1e-3


def test_a_joint_move_stops_on_a_floor_that_is_higher_than_the_rig_says():
    bench = Bench(Rig(bin=replace(Rig().bin, floor_z=0.2)))
    bench.run(4, joints=panda.PAPER_HOME)
    assert "excess force" in bench.interlock.fault
    assert np.linalg.norm(bench.twin.state().force) < 20


def test_the_twin_delays_targets_as_its_rig_says():
    bench = Bench(Rig(arm=Arm(delay=0.2)))
    start = bench.T_base_tcp
    bench.run(0.2, pose=poses.pose((0, 0.05, 0)) @ start)
    assert poses.distance(start, bench.T_base_tcp)[0] < 1e-4
    bench.run(0.2)
    assert poses.distance(start, bench.T_base_tcp)[0] > 0.01

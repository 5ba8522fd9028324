import numpy as np
import pytest

from grasp_ungraspable import Bin, Rig
from grasp_ungraspable.control import guards
from grasp_ungraspable.control.guards import Verdict
from grasp_ungraspable.core import kinematics, panda, poses
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.sim import conditions, scene
from grasp_ungraspable.sim.world import World

WORKSPACE = guards.workspace(Bin())


@pytest.fixture(scope="module")
def wild():
    """Thousands of large random steps from safe states, many of them close to a limit."""
    rng = np.random.default_rng(0)
    joints = panda.PAPER_HOME + rng.normal(0, (0.1, 0.3, 0.1, 0.4, 0.2, 0.6, 0.3), (20_000, 7))
    chain = kinematics.frames(joints)
    tcp = chain[:, -1, :3, 3]
    safe = (guards.joint_room(joints).min(1) > 0.1) & (guards.wall_room(chain).min(1) > 0.012)
    joints = joints[safe & (tcp > WORKSPACE[0]).all(1) & (tcp < WORKSPACE[1]).all(1)]
    T = panda.tcp_pose(joints)
    wanted = poses.displace(T, rng.normal(0, np.repeat([0.08, 0.4], 3), (len(T), 6)))
    return joints, T, wanted, *guards.guard(joints, T, wanted, T, WORKSPACE)


def test_no_target_is_further_than_a_step_or_outside_the_workspace(wild):
    _, T, _, target, verdict = wild
    metres, radians = poses.distance(T, target)
    assert set(verdict) >= {Verdict.PASSED, Verdict.CLIPPED, Verdict.JOINT_LIMIT}
    assert metres.max() <= 0.07 and radians.max() <= 0.45
    assert (target[:, :3, 3] >= WORKSPACE[0] - 1e-9).all()
    assert (target[:, :3, 3] <= WORKSPACE[1] + 1e-9).all()


def test_in_a_period_no_target_takes_the_twin_to_a_joint_limit_or_a_virtual_wall(wild):
    joints, _, _, target, _ = wild
    aimed = kinematics.solve_joints(target, joints)
    tightest = np.argsort(guards.joint_room(aimed).min(1))[:200]
    nearest = np.argsort(guards.wall_room(kinematics.frames(aimed)).min(1))[:200]
    chosen, rows = np.concatenate([tightest, nearest]), np.arange(400)
    world, empty = World(400, scene.FAST), Rig(bin=Bin(wall_x=1.5, floor_z=-0.4))
    world.reset(rows, conditions.nominal(400, BOX_0, empty), joints[chosen])
    world.set_target(target[chosen])
    path, _ = world.advance_watching(1.0, rows)
    assert guards.joint_room(path).min() > 0
    assert guards.wall_room(kinematics.frames(path)).min() > 0


def test_a_sidestep_at_the_wrists_singularity_passes():
    joints = np.array([0, 0.3, 0, -2.4, 0, 3.05, -0.784])
    T = panda.tcp_pose(joints)
    wanted = poses.displace(T, np.array([0.03, 0.01, 0.02, 0.03, -0.15, 0.05]))
    assert guards.guard(joints, T, wanted, T, WORKSPACE)[1] == Verdict.PASSED


def test_one_pose_gets_the_same_answer_as_its_row_in_a_batch(wild):
    for joints, T, wanted, target, verdict in list(zip(*wild, strict=True))[:200]:
        alone = guards.guard(joints, T, wanted, T, WORKSPACE)
        np.testing.assert_allclose(alone[0], target, atol=1e-12)
        assert alone[1] == verdict


@pytest.mark.parametrize(("turn", "expected"), [(-0.2, Verdict.JOINT_LIMIT), (0.1, Verdict.PASSED)])
def test_near_a_limit_a_step_towards_it_keeps_the_last_target_and_one_away_passes(turn, expected):
    joints = np.array([0, 0.15, 0, -2.44, 0, 3.7, -0.784])
    T = panda.tcp_pose(joints)
    wanted, previous = (
        poses.displace(T, np.array([0, 0, 0, 0, turn, 0])),
        poses.pose((0, 0, 0.01)) @ T,
    )
    target, verdict = guards.guard(joints, T, wanted, previous, WORKSPACE)
    assert verdict == expected
    np.testing.assert_allclose(target, previous if turn < 0 else wanted, atol=1e-9)


def test_the_fr3_has_its_own_limits():
    joints = np.array([0, 0.15, 0, -2.44, 0, 3.7, -0.784])
    T = panda.tcp_pose(joints)
    wanted = poses.displace(T, np.array([0, 0, 0, 0, -0.2, 0]))
    assert guards.guard(joints, T, wanted, T, WORKSPACE, "fr3")[1] == Verdict.PASSED


def test_the_flange_stops_short_of_frankapys_front_wall():
    joints = panda.PAPER_HOME
    for _ in range(12):
        T = panda.tcp_pose(joints)
        target, _ = guards.guard(joints, T, poses.pose((0.05, 0, 0)) @ T, T, WORKSPACE)
        joints = kinematics.solve_joints(target, joints)
    assert 0.63 < kinematics.frames(joints)[7, 0, 3] < 0.645

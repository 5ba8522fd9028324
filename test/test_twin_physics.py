import mujoco
import numpy as np
import pytest

from grasp_ungraspable import Rig
from grasp_ungraspable.control.spec import Control
from grasp_ungraspable.core import panda, poses
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.learning import guide
from grasp_ungraspable.sim import conditions, scene
from grasp_ungraspable.sim.randomization import Distribution
from grasp_ungraspable.sim.shapes import generated_shapes
from grasp_ungraspable.sim.task import Task
from grasp_ungraspable.sim.world import World

ONE = np.array([0])


def started(physics, record, joints=panda.PAPER_HOME, scans=()):
    world = World(1, physics, scans)
    world.reset(ONE, record, joints[None])
    return world


def a_pivot(distribution, seed, act):
    """The conditions, first joints and targets with which `act` pivots the box past 45 degrees."""
    task = Task(1, Control(stall_seconds=0), distribution, seed=seed)
    observation = task.reset(ONE)
    joints, targets = task.world.joints[0], []
    while task.T_base_object[0, 2, 2] > np.cos(np.pi / 4):
        observation = task.step(ONE, act(task, observation)).observation
        targets.append(task.pilot.T_base_target[0].copy())
        assert len(targets) < 16
    return task.conditions, joints, targets


def script(task, observation):
    return guide.pivot(task.pilot)[0]


def scraping(task, observation):
    return guide.pivot(task.pilot, low=True)[0]


def torque_controlled(world, targets):
    """The real robot's law, written out, at 1 kHz, with none of the twin's actuators at work."""
    model, data = world.batch.get_model(0), world.batch.get_data(0)
    assert (model.opt.timestep, model.opt.noslip_iterations) == (0.001, 20)
    model.actuator_gainprm[:13] = model.actuator_biasprm[:13] = model.body_gravcomp[:] = 0
    K, J, tcp = np.repeat([300.0, 30.0], 3), np.zeros((6, model.nv)), data.site("tcp")
    turn, quaternion, path = np.zeros(3), np.zeros(4), []
    for target in targets:
        for tick in range(1000):
            mujoco.mj_step1(model, data)
            if tick % 100 == 0:
                path.append(tcp.xpos.copy())
            mujoco.mj_jacSite(model, data, J[:3], J[3:], tcp.id)
            mujoco.mju_mat2Quat(quaternion, (target[:3, :3] @ tcp.xmat.reshape(3, 3).T).ravel())
            mujoco.mju_quat2Vel(turn, quaternion, 1)
            error = np.concatenate([target[:3, 3] - tcp.xpos, turn])
            torque = J.T @ (K * error - 2 * np.sqrt(K) * (J @ data.qvel)) + data.qfrc_bias
            data.qfrc_applied[:7] = np.clip(torque[:7], -panda.TORQUE_LIMITS, panda.TORQUE_LIMITS)
            mujoco.mj_step2(model, data)
    return np.array(path), data.body("object").xmat[8]


def tcp_path(world, targets):
    path = []
    for target in targets:
        world.set_target(target)
        for _ in range(10):
            path.append(panda.tcp_pose(world.joints[0])[:3, 3])
            world.advance(0.1)
    return np.array(path)


def worst_errors(seed, act, twins=(scene.FAST, scene.STICKING, scene.FINE)):
    """How far each twin's TCP get from the torque controller's, in metres."""
    record, joints, targets = a_pivot(Distribution(), seed, act)
    reference, upright = torque_controlled(started(scene.FINE, record, joints), targets)
    assert upright < np.cos(np.radians(35))
    paths = [tcp_path(started(p, record, joints), targets) for p in twins]
    return np.linalg.norm(paths - reference, axis=2).max(axis=1)


@pytest.mark.parametrize("seed", range(5))
def test_the_twins_follow_a_torque_controller_within_3_mm_through_a_pivot(seed):
    assert worst_errors(seed, script).max() < 0.003


@pytest.mark.parametrize("seed", [0, 2])
def test_sticking_physics_also_follows_it_when_the_fingers_scrape_the_floor(seed):
    assert worst_errors(seed, scraping, [scene.STICKING]).max() < 0.003


def test_joint_torques_are_limited():
    world = started(scene.FINE, conditions.nominal(1, BOX_0, Rig()))
    torque = world.batch.bind("qfrc_actuator")
    world.set_target(
        poses.displace(panda.tcp_pose(panda.PAPER_HOME), np.array([0, 0, 0, 0, 1.5, 0]))
    )
    world.advance(0.001)
    assert abs(torque[0, 5]) == pytest.approx(12)


def test_the_contact_force_is_what_the_spring_pushes_with():
    record = conditions.nominal(1, BOX_0, Rig())
    record.friction = 0.01
    world = started(scene.FINE, record)
    target = poses.pose((0, 0, -0.11)) @ panda.tcp_pose(panda.PAPER_HOME)
    world.set_target(target)
    world.advance(2)
    stretch = target[2, 3] - panda.tcp_pose(world.joints[0])[2, 3]
    assert world.contact_force[0, 2] == pytest.approx(300 * stretch, rel=0.05)


def test_each_row_has_its_own_shape_and_bin_and_rests_on_its_floor():
    ranges = {
        "shaped": (0.5, 0.5),
        "size_z": (0.03, 0.07),
        "floor_z": (0.03, 0.12),
        "yaw": (-0.5, 0.5),
    }
    task = Task(16, Control(), Distribution(ranges=ranges, extra_shapes=generated_shapes()[:3]))
    for _ in range(2):  # the second reset swaps shapes within the rows
        task.reset(task.all)
        task.world.advance(1)
        assert len(set(task.conditions.scan)) > 2
        assert np.abs(task.world.clearance).max() < 0.001
        drift = poses.distance(task.world.T_base_object, task.T_base_object)[0]
        assert drift.max() < 0.002


def test_a_delay_holds_the_old_target_for_that_long():
    task = Task(2, Control(), Distribution(ranges={"home_noise": (0, 0)}))
    record = task.distribution.draw(task.rng, 2)
    record.delay = (0, 0.2)
    task.reset(task.all, record)
    target = poses.pose((0, 0, 0.04)) @ task.pilot.T_base_tcp
    task.drive(task.all, target)
    prompt, late = task.world.joints
    assert np.abs(prompt - late).max() > 1e-4
    task.reset(task.all, record)
    task.world.set_target(target)
    task.world.advance(0.8)
    np.testing.assert_allclose(task.world.joints[0], late, atol=1e-5)  # the solver stops early


def test_closing_on_air_is_not_a_lift():
    task = Task(1, Control(), Distribution(), scene.FINE)
    task.reset(ONE)
    assert not task.lift(ONE)[0]
    assert task.world.gripper_width[0] < 0.002

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from grasp_ungraspable import Bin, Box, Policy
from grasp_ungraspable.control import actions, failures, policy, turning
from grasp_ungraspable.control.guards import Verdict
from grasp_ungraspable.core import grasps, kinematics, panda, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.objects import BOX_0, Scan
from grasp_ungraspable.sim import scene
from grasp_ungraspable.sim.randomization import Distribution
from grasp_ungraspable.sim.shapes import generated_shapes
from grasp_ungraspable.sim.task import Task

ONE = np.array([0])
AT_WALL = poses.pose((0.65, 0, 0.09))


@pytest.fixture(scope="module")
def default():
    return Policy.load()


@pytest.fixture
def start(default):
    episode = default.start(BOX_0)
    return episode, episode.home, panda.tcp_pose(episode.home)


def lift_by_both_paths(policy, ranges, seed, grasp=1.5):
    """Run training's Task, and demand the same targets of an Episode that gets its measurements."""
    ranges = {**ranges, "grasp": (grasp, grasp)}
    task = Task(1, policy.spec.control, Distribution(ranges=ranges), scene.FINE, seed=seed)
    observation, pilot = task.reset(ONE), task.pilot
    episode = policy.start(BOX_0, Bin(wall_x=task.conditions.wall_x[0]), grasp)
    np.testing.assert_allclose(episode.T_object_grasp, grasps.locate(BOX_0, grasp)[0], atol=1e-9)
    T_front_object = pilot.T_object_grasp[0] @ poses.inverse(episode.T_object_grasp)
    for _ in range(55):
        seen = pilot.T_base_object[0] @ T_front_object if pilot.seen[0] else None
        command = episode.step(pilot.joints[0], pilot.T_base_tcp[0], seen)
        assert command.close_gripper == pilot.reached(ONE)[0]
        if not command.close_gripper:
            observation = task.step(ONE, policy.act(observation)).observation
        np.testing.assert_allclose(command.T_base_target, pilot.T_base_target[0], atol=1e-5)
        if command.close_gripper:
            break
    assert episode.step(pilot.joints[0], pilot.T_base_tcp[0], None).close_gripper
    T_base_grasp = task.T_base_object[0] @ T_front_object @ episode.T_object_grasp
    assert task.lift(ONE)[0]
    return poses.distance(pilot.T_base_tcp[0], T_base_grasp)


@pytest.mark.parametrize("seed", range(3))
def test_training_and_the_robot_get_the_same_targets_and_lift_the_box(default, seed):
    ranges = {"gap": (0, 0.05), "yaw": (-0.3, 0.3), "dropped_frames": (0.15, 0.15)}
    lift_by_both_paths(default, ranges, seed)


@pytest.mark.parametrize("grasp", [0.5, 1.05, 1.7, 2.1])
def test_sides_and_corners_are_grasped_as_requested(grasp):
    metres, radians = lift_by_both_paths(Policy.load("grasps"), {"wall_x": (0.65, 0.65)}, 0, grasp)
    assert metres < 0.03 and radians < np.radians(10)


def test_training_and_the_robot_get_the_same_targets_for_a_scan_that_rests_askew():
    bag, scans = generated_shapes(("bag",))[0], Policy.load("scans")
    task = Task(1, scans.spec.control, Distribution(shapes=(bag,)), scene.STICKING)
    observation, pilot, episode = task.reset(ONE), task.pilot, scans.start(bag)
    assert poses.distance(episode.T_object_front, np.eye(4))[1] > 0.05
    for _ in range(4):
        command = episode.step(pilot.joints[0], pilot.T_base_tcp[0], task.world.T_base_object[0])
        observation = task.step(ONE, scans.act(observation)).observation
        np.testing.assert_allclose(command.T_base_target, pilot.T_base_target[0], atol=1e-5)


def test_a_wedge_is_pushed_on_its_thicker_side_until_it_is_up():
    box = BOX_0.hulls[0]
    wedge = box * np.where(box[:, 1:2] < 0, (1, 1, 0.2), 1)
    aside = actions.thicker_side(np.stack([box, wedge, wedge * (1, -1, 1)]))
    np.testing.assert_array_equal(aside, (0, 0.025, -0.025))
    for tilt, expected in ((0, aside), (1.1, 0)):
        T_base_object = poses.pose(rotation=poses.from_rotvec([(0, tilt, 0)]))
        line = actions.pushing_line(T_base_object, np.eye(4)[None], aside)
        np.testing.assert_allclose(line, expected, atol=1e-12)


def test_a_round_object_gets_the_same_targets_however_it_is_spun():
    rings = [
        poses.from_rotvec((0, 0, a)) @ (0.075, 0, z)
        for a in np.arange(32) * np.pi / 16
        for z in (-0.03, 0.03)
    ]
    tub, targets = Scan("tub", *[np.array(rings)] * 2, (np.array(rings),)), []
    for spin in (0, 0.3, 2, -3):
        episode = Policy.load().start(tub)
        T_base_tub = poses.pose((0.65, 0, 0.095), poses.from_rotvec((0, 0, spin)))
        command = episode.step(episode.home, panda.tcp_pose(episode.home), T_base_tub)
        assert not command.gave_up
        targets.append(command.T_base_target)
    np.testing.assert_allclose(targets, [targets[0]] * 4, atol=1e-4)


def test_a_grasp_is_the_same_pose_described_from_its_own_side():
    rng = np.random.default_rng(0)
    size, numbers = rng.uniform(0.05, 0.3, (205, 3)), np.append(rng.uniform(0, 4, 200), range(5))
    yaw, turned, fronts = turning.facing(size, numbers)
    T_object_front = poses.pose(rotation=poses.from_rotvec(np.outer(yaw, (0, 0, 1))))
    described = T_object_front @ grasps.box_grasp(turned, fronts)
    np.testing.assert_allclose(described, grasps.box_grasp(size, numbers), atol=1e-9)
    assert np.all((fronts >= 1) & (fronts <= 2))


def test_of_a_set_of_grasps_those_that_need_least_turning_are_kept():
    policy, near = Policy.load("grasps"), Bin(wall_x=0.65)
    assert policy.start(BOX_0, near, [3.5, 0.5, 1.2]).grasp == 1.2
    assert policy.start(BOX_0, near, [3.5, 2.5]).grasp == 2.5
    with pytest.raises(InputError, match=r"once turned for grasp 0\.5, .* is 26\.0 cm"):
        policy.start(Box(0.15, 0.26, 0.05), near, 0.5)


def test_a_policy_runs_without_torch_open3d_or_mujoco():
    code = (
        "import sys; from grasp_ungraspable import Box, Policy;"
        "Policy.load().start(Box(0.15, 0.2, 0.05));"
        "assert not {'torch', 'open3d', 'mujoco', 'rclpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("pose", "cause"),
    [
        (None, "lost"),
        (poses.pose((0.65, 0, -0.1)), "below the bin's floor"),
        (poses.pose((0.65, 0, 0.5)), "above the bin's floor"),
        (poses.pose((0.75, 0, 0.09)), "outside the bin"),
        (poses.pose((0.65, 0.6, 0.09)), "outside the bin"),
        (poses.pose((650, 0, 90)), "above"),
    ],
)
def test_a_lost_or_implausible_object_holds_the_last_target(start, pose, cause):
    episode, joints, tcp = start
    np.testing.assert_allclose(episode.step(joints, tcp, pose).T_base_target, tcp, atol=1e-12)
    moved = episode.step(joints, tcp, AT_WALL).T_base_target
    assert poses.distance(moved, tcp)[0] > 0.01
    held = episode.step(joints, tcp, pose)
    np.testing.assert_array_equal(held.T_base_target, moved)
    assert cause in held.reason and not held.close_gripper and not held.gave_up


def test_a_tcp_of_another_convention_moves_nothing(start):
    episode, joints, tcp = start
    turned = tcp @ poses.pose(rotation=poses.from_rotvec((0, 0, np.pi / 2)))
    command = episode.step(joints, turned, AT_WALL)
    np.testing.assert_allclose(command.T_base_target, turned, atol=1e-12)
    assert "90 degrees" in command.reason


def test_input_that_is_not_finite_or_not_a_pose_raises(start):
    episode, joints, tcp = start
    for arguments in [
        (joints * np.nan, tcp, AT_WALL),
        (joints, 2 * tcp, AT_WALL),
        (joints, tcp, [1]),
    ]:
        with pytest.raises(ValueError):
            episode.step(*arguments)


@pytest.mark.parametrize("axis", range(3))
def test_a_box_turned_over_is_the_same_box(default, start, axis):
    episode, joints, tcp = start
    flipped = AT_WALL @ poses.pose(rotation=poses.from_rotvec(np.pi * np.eye(3)[axis]))
    expected = default.start(BOX_0).step(joints, tcp, AT_WALL).T_base_target
    np.testing.assert_allclose(
        episode.step(joints, tcp, flipped).T_base_target, expected, atol=1e-6
    )


def test_a_box_lying_crosswise_is_given_up_on(start):
    episode, joints, tcp = start
    command = episode.step(joints, tcp, poses.pose((0.62, 0, 0.09), poses.from_rotvec((0, 0, 1.5))))
    assert command.gave_up and "turned 86 degrees" in command.reason


def test_a_stalled_episode_backs_off_and_in_the_end_gives_up(start):
    episode, joints, tcp = start
    commands = [episode.step(joints, tcp, AT_WALL) for _ in range(62)]
    assert any("backing off" in command.reason for command in commands[:15])
    assert not commands[59].gave_up and commands[60].gave_up and commands[61].gave_up


def step_with_the_box_in_hand(start, short):
    """The box leans at 45 degrees on the lower finger, `short` metres out from the grasp."""
    episode, home, _ = start
    T_base_box = poses.pose((0.655, 0, 0.135), poses.from_rotvec((0, np.pi / 4, 0)))
    offset = poses.pose((0, 0.014, -short), poses.from_rotvec((0.2, 0, 0)))
    T_base_tcp = T_base_box @ episode.T_object_grasp @ offset
    return episode.step(kinematics.solve_joints(T_base_tcp, home), T_base_tcp, T_base_box)


def test_a_finger_wedged_just_short_of_the_grasp_closes_after_three_seconds(start):
    closes = [step_with_the_box_in_hand(start, 0.01).close_gripper for _ in range(5)]
    assert closes == [False] * 4 + [True]


def test_a_finger_wedged_far_short_backs_off_and_does_not_close_on_the_way(start):
    commands = [step_with_the_box_in_hand(start, 0.014) for _ in range(10)]
    assert "backing off" in commands[-1].reason
    assert not any(command.close_gripper for command in commands)
    assert not step_with_the_box_in_hand(start, 0).close_gripper


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"shape": Box(0.15, 0.2, 0.09)}, "9.0 cm thick"),
        ({"shape": Box(0.3, 0.2, 0.05)}, "length towards the wall is 30.0 cm"),
        ({"shape": BOX_0, "bin": Bin(wall_x=0.9)}, "wall_x"),
        ({"shape": BOX_0, "grasp": 3.5}, "grasp 3.5 is outside"),
        ({"shape": BOX_0, "grasp": []}, "number of grasps"),
        ({"shape": (0.15, 0.2, 0.05)}, "must be a Box"),
    ],
)
def test_what_cannot_be_grasped_is_refused_with_the_reason(default, arguments, cause):
    with pytest.raises(InputError, match=cause):
        default.start(**arguments)


def test_only_shipped_policies_hand_scans_on(default, tmp_path, monkeypatch):
    scan = generated_shapes()[0]
    assert default.for_shape(scan).name == "scans" and default.for_shape(BOX_0) is default
    assert Policy.load("plain").for_shape(scan).name == "plain-scans"
    monkeypatch.chdir(tmp_path)
    mine = Policy.load(Path(shutil.copytree(policy.find(None), "default")))
    assert mine.for_shape(scan) is mine


def test_of_a_set_of_grasps_only_the_feasible_are_kept(default):
    assert default.start(BOX_0, grasp=[3.5, 1.5]).grasp == 1.5


def edit(path, **changes):
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda f: (f / "policy.onnx").unlink(), "has no policy.onnx"),
        (lambda f: (f / "policy.onnx").write_bytes(b"junk"), "unusable policy.onnx"),
        (lambda f: (f / "policy.json").write_text("{"), "policy.json"),
        (lambda f: edit(f / "policy.json", version=99), "upgrade"),
        (lambda f: edit(f / "policy.json", observation={"tcp": 3}), "layout"),
        (lambda f: edit(f / "policy.json", ranges={}), "ranges"),
        (lambda f: edit(f / "policy.json", control={"translation": 1}), "translation is 1"),
        (shutil.rmtree, "neither a folder nor"),
    ],
)
def test_a_bad_policy_folder_is_named(tmp_path, damage, cause):
    folder = shutil.copytree(policy.find(None), tmp_path / "mine")
    damage(folder)
    with pytest.raises(InputError, match=cause) as error:
        Policy.load(folder)
    assert "mine" in str(error.value) and "\n" not in str(error.value)


def test_a_stored_version_1_policy_gives_its_stored_target():
    folder = Path(__file__).parent / "samples" / "policy-v1"
    episode = Policy.load(folder).start(BOX_0)
    for _ in range(3):
        command = episode.step(episode.home, panda.tcp_pose(episode.home), AT_WALL)
    np.testing.assert_allclose(command.T_base_target, np.loadtxt(folder / "target.txt"), atol=1e-5)


@pytest.mark.parametrize(
    ("degrees", "near", "held", "expected"),
    [
        ([0] * 8, False, False, "missing initial contact"),
        ([0, 20, 40, 0, 0, 0, 0, 0], False, False, "object drops"),
        ([0, 30, 0, 30, 0, 30, 0, 0], False, False, "repeated rotation"),
        ([0, 20, 30, 30, 30, 30, 30, 30], False, True, "joint limit"),
        ([0, 40, 90, 180, 180, 180, 180, 180], False, False, "unexpected object dynamics"),
        ([0, 40, 90, 90, 90, 90, 90, 90], False, False, "stop reaching"),
        ([0, 0, 0, 0, 20, 40, 60, 70], True, False, "timeout"),
    ],
)
def test_failures_are_sorted_into_the_papers_classes(degrees, near, held, expected):
    T_object = AT_WALL @ poses.pose(
        rotation=poses.from_rotvec(np.outer(np.radians(degrees), (0, 1, 0)))
    )
    T_grasp = grasps.locate(BOX_0, 1.5)[0]
    behind = np.linspace(0.15, 0.02, 8) if near else np.full(8, 0.1)
    T_tcp = T_object @ T_grasp @ poses.pose(np.outer(behind, (0, 0, -1)))
    verdicts = np.full(8, Verdict.JOINT_LIMIT if held else Verdict.PASSED)
    assert failures.classify(T_tcp, T_object, T_grasp, verdicts) == expected

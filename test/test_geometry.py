import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from grasp_ungraspable.core import description, grasps, kinematics, panda, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.objects import BOX_0, Scan
from grasp_ungraspable.core.resting import at_rest
from grasp_ungraspable.sim import scene
from grasp_ungraspable.sim.shapes import generated_shapes


def random_joints(n, seed=0):
    return np.random.default_rng(seed).uniform(*panda.JOINT_LIMITS["panda"], (n, 7))


def test_rotations_agree_with_scipy_from_no_turn_to_half_a_turn():
    axes = Rotation.random(300, 0).apply((1, 0, 0))
    for angle in (0, 1e-9, 1e-4, 1, 3, np.pi - 1e-6):
        R = Rotation.from_rotvec(axes * angle).as_matrix()
        np.testing.assert_allclose(poses.from_rotvec(axes * angle), R, atol=1e-12)
        np.testing.assert_allclose(poses.to_rotvec(R), axes * angle, atol=1e-9)
        again = Rotation.from_quat(poses.to_quaternion(poses.pose(rotation=R))).as_matrix()
        np.testing.assert_allclose(again, R, atol=1e-12)


def test_displace_undoes_difference():
    a, b = panda.tcp_pose(random_joints(100, 1)), panda.tcp_pose(random_joints(100, 2))
    np.testing.assert_allclose(poses.displace(a, poses.difference(a, b)), b, atol=1e-9)
    np.testing.assert_allclose(a @ poses.inverse(a), np.tile(np.eye(4), (100, 1, 1)), atol=1e-12)


def test_kinematics_agree_with_frankas_urdf():
    spec = mujoco.MjSpec.from_file(str(description.urdf_file()))
    for element in (*spec.geoms, *spec.meshes):
        spec.delete(element)
    spec.compiler.fusestatic = False
    model = spec.compile()
    data = mujoco.MjData(model)
    for joints in random_joints(20):
        data.qpos[:7] = joints
        mujoco.mj_kinematics(model, data)
        body = data.body("panda_hand_tcp")
        expected = poses.pose(body.xpos, body.xmat.reshape(3, 3))
        np.testing.assert_allclose(panda.tcp_pose(joints), expected, atol=1e-9)


def test_the_twins_parts_are_where_the_description_puts_them():
    model = scene.build(scene.FINE)
    data = mujoco.MjData(model)
    data.qpos[:7], data.qpos[7:9] = random_joints(1)[0], 0.01
    mujoco.mj_kinematics(model, data)
    names = [*(f"link{i}" for i in range(1, 8)), "hand", "leftfinger", "rightfinger"]
    twin = [poses.pose(data.body(n).xpos, data.body(n).xmat.reshape(3, 3)) for n in names]
    np.testing.assert_allclose(twin, description.part_poses(data.qpos[:7], 0.06)[1:], atol=1e-9)


def test_jacobian_agrees_with_finite_differences():
    joints = random_joints(30)
    J = kinematics.jacobian(kinematics.frames(joints))
    for i, nudge in enumerate(1e-6 * np.eye(7)):
        moved = poses.difference(panda.tcp_pose(joints), panda.tcp_pose(joints + nudge))
        np.testing.assert_allclose(J[:, :, i], moved / 1e-6, atol=1e-5)


def test_a_joint_step_is_the_damped_least_squares_one():
    chain = kinematics.frames(random_joints(50))
    J, delta = kinematics.jacobian(chain), np.random.default_rng(0).normal(0, 0.05, (50, 6))
    wrench = np.linalg.solve(J @ J.swapaxes(1, 2) + 1e-3 * np.eye(6), delta[..., None])
    expected = (J.swapaxes(1, 2) @ wrench)[..., 0]
    np.testing.assert_allclose(kinematics.joint_step(chain, delta, 1e-3), expected, atol=1e-9)


@pytest.mark.parametrize("shape", [(), (12,), (3, 4)])
def test_an_approach_is_its_joint_steps_in_turn_and_leaves_its_input_alone(shape):
    start = random_joints(int(np.prod(shape))).reshape(*shape, 7)
    delta = np.random.default_rng(1).normal(0, (0.05,) * 3 + (0.5,) * 3, (*shape, 6))
    T_base_goal, joints = poses.displace(panda.tcp_pose(start), delta), start.copy()
    path = kinematics.approach(joints, T_base_goal, 1e-3, 4)
    np.testing.assert_array_equal(joints, start)
    assert path.shape == (4, *shape, 7)
    for reached in path:
        chain = kinematics.frames(joints)
        missing = poses.difference(chain[..., -1, :, :], T_base_goal)
        joints = joints + kinematics.joint_step(chain, missing, 1e-3)
        np.testing.assert_allclose(reached, joints, atol=1e-7)


def test_an_approach_to_the_present_pose_stays_there():
    joints = random_joints(20)
    path = kinematics.approach(joints, panda.tcp_pose(joints), 1e-3, 2)
    np.testing.assert_allclose(path, [joints, joints], atol=1e-9)


def test_inverse_kinematics_reaches_poses_near_home():
    wanted = panda.tcp_pose(panda.PAPER_HOME + np.random.default_rng(0).normal(0, 0.2, (50, 7)))
    np.testing.assert_allclose(panda.tcp_pose(kinematics.solve_joints(wanted)), wanted, atol=1e-4)


@pytest.mark.parametrize(
    ("grasp", "position", "approach"),
    [
        (0.5, (0, -0.08), (0, 1)),
        (1.0, (-0.055, -0.08), (0.5**0.5, 0.5**0.5)),
        (1.25, (-0.055, -0.08), (1, 0)),
        (1.5, (-0.055, 0), (1, 0)),
        (2.5, (0, 0.08), (0, -1)),
        (3.5, (0.055, 0), (-1, 0)),
    ],
)
def test_grasps_are_numbered_as_in_the_paper(grasp, position, approach):
    T, thickness = grasps.locate(BOX_0, grasp)
    np.testing.assert_allclose(T[:3, 3], (*position, 0), atol=1e-12)
    np.testing.assert_allclose(T[:3, 2], (*approach, 0), atol=1e-12)
    np.testing.assert_allclose(T[:3, 1], (0, 0, 1), atol=1e-12)
    assert thickness == 0.05


def test_grasps_go_round_the_box_without_a_jump():
    T = grasps.box_grasp(BOX_0.size, np.linspace(0, 4, 801))
    metres, radians = poses.distance(T[:-1], T[1:])
    assert metres.max() < 0.002 and radians.max() < 0.02


@pytest.mark.parametrize("seed", range(8))
def test_a_scan_that_is_askew_in_its_own_frame_rests_square(seed):
    R = poses.from_rotvec(np.random.default_rng(seed).uniform(-0.18, 0.18, 3))
    corners = BOX_0.hulls[0] @ R.T
    rested, T_object_rest = at_rest(Scan("askew", corners, corners, (corners,)))
    np.testing.assert_allclose(T_object_rest, poses.pose(rotation=R), atol=1e-9)
    np.testing.assert_allclose(rested.hulls[0], BOX_0.hulls[0], atol=1e-9)


def test_coming_to_rest_only_changes_the_frame_and_by_little():
    for scan in generated_shapes(("tub", "pillow", "bag", "bottle"))[::7]:
        rested, T = at_rest(scan)
        np.testing.assert_allclose(poses.transform(T, rested.points), scan.points, atol=1e-12)
        vertices = np.concatenate(rested.hulls)
        np.testing.assert_allclose(vertices.min(axis=0), -vertices.max(axis=0), atol=1e-12)
        assert poses.distance(T, np.eye(4))[1] < np.radians(29)


def test_a_grasp_on_a_rounded_shape_is_thinner_than_the_shape():
    located = [(grasps.locate(shape, 1.5), shape.size) for shape in generated_shapes()]
    assert all(thickness <= size[2] + 1e-9 for (_, thickness), size in located)
    assert any(thickness < size[2] - 0.005 for (_, thickness), size in located)
    assert all(0.019 < T[0, 3] + size[0] / 2 < 0.03 for (T, _), size in located)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.eye(3), "shape"),
        (np.full((4, 4), np.nan), "not finite"),
        (np.diag([1, 1, -1, 1]), "not a rotation"),
        (np.diag([2, 2, 2, 1]), "not a rotation"),
        (poses.pose((1, 2, 3)).T, "transposed"),
        ("pose", "not an array"),
    ],
)
def test_what_is_not_a_pose_is_named(value, cause):
    with pytest.raises(InputError, match=f"T_a_b .*{cause}"):
        poses.checked_pose("T_a_b", value)

"""Conversions, through real serialization."""

import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message
from scipy.spatial.transform import Rotation

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.nodes import messages


def sent(message):
    return deserialize_message(serialize_message(message), type(message))


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_poses_and_stamps_survive(kind):
    rng = np.random.default_rng(0)
    for rotation in Rotation.random(30, random_state=0).as_matrix():
        T, stamp = poses.pose(rng.normal(size=3), rotation).astype(kind), rng.uniform(0, 2e9)
        message = sent(messages.pose(stamp, T))
        np.testing.assert_allclose(messages.read_pose(message), T, atol=1e-6)
        assert messages.stamp_of(message) == pytest.approx(stamp, abs=1e-6)


def test_whole_numbers_survive():
    assert messages.read_delta(sent(messages.delta(1, np.arange(6)))).tolist() == [*range(6)]


def test_joints_are_read_by_name():
    message = messages.joint_states(1.0, np.arange(7), np.zeros(7), 0.05)
    message.name.reverse()
    message.position.reverse()
    assert messages.read_joints(sent(message)).tolist() == [*range(7)]
    assert messages.read_gripper_width(message) == 0.05
    message.position.pop()
    with pytest.raises(InputError, match="no position for panda_joint1"):
        messages.read_joints(message)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda m: setattr(m.pose.position, "x", float("nan")), "not finite"),
        (lambda m: setattr(m.pose.position, "x", 1e300), "far away"),
        (lambda m: setattr(m.pose.orientation, "w", 0.0), "no rotation"),
        (lambda m: setattr(m.header, "frame_id", "map"), "'map'"),
    ],
)
def test_a_pose_that_cannot_be_trusted_is_refused(spoil, cause):
    spoil(message := messages.pose(1.0, np.eye(4)))
    with pytest.raises(InputError, match=cause):
        messages.read_pose(sent(message))

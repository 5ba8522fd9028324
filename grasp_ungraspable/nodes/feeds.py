"""Subscriptions that several nodes make, with untrustworthy messages kept out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from grasp_ungraspable.control.senses import ArmSample
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.nodes import interface, messages
from grasp_ungraspable.nodes.base import GraphNode, Parameters
from grasp_ungraspable.nodes.interface import Topic
from grasp_ungraspable.nodes.job import ObjectOptions

OnCorrupt = Callable[[str], object]
_UNPAIRED = 20  # messages that may wait for their other half


@dataclass(frozen=True)
class ObjectParameters(ObjectOptions, Parameters):
    """Of a node that watches the scene: the rig and the object."""


def follow_arm(node: GraphNode, take: Callable[[ArmSample], object], corrupt: OnCorrupt) -> None:
    """Pair each joint state with the TCP pose that bears its stamp."""
    waiting: dict[float, dict[Topic, Any]] = {}

    def pair(topic: Topic, message: Any) -> None:
        stamp = messages.stamp_of(message)
        halves = waiting.setdefault(stamp, {})
        halves[topic] = message
        if len(halves) < 2:
            if len(waiting) > _UNPAIRED:
                del waiting[next(iter(waiting))]
            return
        del waiting[stamp]
        joints, tcp = halves[interface.JOINT_STATES], halves[interface.TCP_POSE]
        try:
            sample = ArmSample(
                stamp,
                messages.read_joints(joints, "the arm's joint state"),
                messages.read_pose(tcp, "the arm's TCP pose"),
                messages.read_gripper_width(joints),
            )
        except InputError as error:
            corrupt(str(error))
        else:
            take(sample)

    node.subscribe(interface.JOINT_STATES, lambda m: pair(interface.JOINT_STATES, m))
    node.subscribe(interface.TCP_POSE, lambda m: pair(interface.TCP_POSE, m))


def follow_pose(
    node: GraphNode, topic: Topic, take: Callable[[float, Array], object], corrupt: OnCorrupt
) -> None:
    def read(message: Any) -> None:
        try:
            T_base_object = messages.read_pose(message, "the object's pose")
        except InputError as error:
            corrupt(str(error))
        else:
            take(messages.stamp_of(message), T_base_object)

    node.subscribe(topic, read)


def ignore(_: str) -> None:
    """For nodes that only watch. The controller deals with a corrupt message."""

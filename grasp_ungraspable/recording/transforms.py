"""Where a frame is, according to a bag's transforms."""

from typing import Any

import numpy as np

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.recording.bag import Bag, types

TF_MESSAGE = "tf2_msgs/msg/TFMessage"
BASE_FRAMES = ("panda_link0", "fr3_link0")
Tree = dict[str, tuple[str, Array]]  # each child's parent, and its x y z qx qy qz qw there


def tf_message(parent: str, child: str, T_parent_child: Array) -> Any:
    kinds = types().types
    header = kinds["std_msgs/msg/Header"](kinds["builtin_interfaces/msg/Time"](0, 0), parent)
    transform = kinds["geometry_msgs/msg/Transform"](
        kinds["geometry_msgs/msg/Vector3"](*T_parent_child[:3, 3]),
        kinds["geometry_msgs/msg/Quaternion"](*poses.to_quaternion(T_parent_child)),
    )
    stamped = kinds["geometry_msgs/msg/TransformStamped"](header, child, transform)
    return kinds[TF_MESSAGE]([stamped])


def fixed_transforms(bag: Bag, repeated: bool = False) -> Tree:
    """The static transforms, wherever in the bag they are. As in tf2, the last one counts.

    `repeated` adds those on /tf that never change, which is how ROS 1 often sends a fixed one.
    """
    edges: dict[str, tuple[str, tuple[float, ...]] | None] = {}
    topics = [name for name in bag.of_type(TF_MESSAGE) if repeated or "static" in name]
    for topic, _, message in bag.messages(topics):
        for stamped in message.transforms:
            child, parent = stamped.child_frame_id.lstrip("/"), stamped.header.frame_id.lstrip("/")
            p, q = stamped.transform.translation, stamped.transform.rotation
            edge = parent, (p.x, p.y, p.z, q.x, q.y, q.z, q.w)
            edges[child] = edge if "static" in topic or edges.get(child, edge) == edge else None
    return {child: (edge[0], np.array(edge[1])) for child, edge in edges.items() if edge}


def locate(bag: Bag, tree: Tree, frame: str, bases: tuple[str, ...] = BASE_FRAMES) -> Array | None:
    """T_base_frame through any chain, up or down the tree, or None if no chain joins them."""
    ancestors = _ancestors(bag, tree, frame.lstrip("/"))
    for base in bases:
        for name, T_name_base in _ancestors(bag, tree, base).items():
            if name in ancestors:
                return poses.inverse(T_name_base) @ ancestors[name]
    return None


def _ancestors(bag: Bag, tree: Tree, frame: str) -> dict[str, Array]:
    """The frame's pose in itself and in each frame above it."""
    found, T = {frame: np.eye(4)}, np.eye(4)
    while frame in tree and tree[frame][0] not in found:
        parent, values = tree[frame]
        if not (np.isfinite(values).all() and abs(np.linalg.norm(values[3:]) - 1) < 0.01):
            raise bag.error(f"has a transform from {parent} to {frame} that is not a pose")
        T = poses.from_quaternion(values[:3], values[3:]) @ T
        found[parent], frame = T, parent
    return found

"""The arm, the bin and the tracked object as markers for RViz."""

from importlib.util import find_spec
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, TransformStamped
from scipy.spatial import ConvexHull
from visualization_msgs.msg import Marker, MarkerArray

from grasp_ungraspable.control.senses import MAX_POSE_AGE, ArmSample
from grasp_ungraspable.core import description, poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.nodes import feeds, interface, messages
from grasp_ungraspable.nodes.base import GraphNode
from grasp_ungraspable.nodes.feeds import ObjectParameters
from grasp_ungraspable.nodes.interface import message_type

_TF_STATIC = interface.Topic("/tf_static", "tf2_msgs/msg/TFMessage", depth=1, latched=True)
_BIN, _TRACKED, _LOST = (0.55, 0.65, 0.78, 0.6), (0.92, 0.62, 0.27, 1.0), (0.9, 0.1, 0.1, 0.4)
_THICKNESS = 0.01


class MarkersNode(GraphNode):
    PARAMETERS = ObjectParameters

    def __init__(self, name: str, **ros: Any) -> None:
        super().__init__(name, **ros)
        self._arm: ArmSample | None = None
        self._seen = -np.inf
        self._parts = [
            _marker("arm", i, Marker.MESH_RESOURCE) for i in range(len(description.PARTS))
        ]
        for marker, part in zip(self._parts, description.PARTS, strict=True):
            marker.mesh_resource = description.visual_mesh_file(part).as_uri()
            marker.mesh_use_embedded_materials = True
        self._object = _marker("object", 0, Marker.TRIANGLE_LIST)
        for hull in self.parameters.shape.hulls:
            faces = hull[ConvexHull(hull).simplices]
            corners = np.concatenate([faces, faces[:, ::-1]]).reshape(-1, 3)  # both windings
            self._object.points.extend(Point(x=x, y=y, z=z) for x, y, z in corners.tolist())
        self._bin = self._bin_markers()
        self._markers = self.publisher(interface.MARKERS)
        feeds.follow_arm(self, self._take_arm, feeds.ignore)
        feeds.follow_pose(self, interface.OBJECT_POSE, self._take_pose, feeds.ignore)
        self.create_timer(0.1, self._draw)
        if find_spec("tf2_msgs"):  # every ROS installation has it, and the rclpy wheels do not
            self._place_camera()

    def _take_arm(self, sample: ArmSample) -> None:
        self._arm = sample

    def _take_pose(self, stamp: float, T_base_object: Array) -> None:
        self._seen = stamp
        messages.set_pose(self._object.pose, T_base_object)

    def _draw(self) -> None:
        shown = list(self._bin)
        if self._arm:
            T_base_parts = description.part_poses(self._arm.joints, self._arm.gripper_width)
            for marker, T_base_part in zip(self._parts, T_base_parts, strict=True):
                messages.set_pose(marker.pose, T_base_part)
            shown += self._parts
        if np.isfinite(self._seen):
            _paint(self._object, _TRACKED if self.now() - self._seen < MAX_POSE_AGE else _LOST)
            shown.append(self._object)
        self._markers.publish(MarkerArray(markers=shown))

    def _bin_markers(self) -> list[Marker]:
        """The floor and the far wall, which are what a calibration measures."""
        bin, markers = self.rig.bin, []
        floor = (bin.wall_x - bin.length / 2, bin.centre_y, bin.floor_z - _THICKNESS / 2)
        wall = (bin.wall_x + _THICKNESS / 2, bin.centre_y, bin.floor_z + bin.wall_height / 2)
        sizes = np.array(
            [(bin.length, bin.width, _THICKNESS), (_THICKNESS, bin.width, bin.wall_height)]
        )
        for i, (centre, size) in enumerate(zip((floor, wall), sizes, strict=True)):
            marker = _marker("bin", i, Marker.CUBE)
            messages.set_pose(marker.pose, poses.pose(centre))
            messages.set_xyz(marker.scale, size)
            _paint(marker, _BIN)
            markers.append(marker)
        return markers

    def _place_camera(self) -> None:
        camera = messages.pose(0.0, self.rig.camera.T_base_camera)
        placed = TransformStamped(header=camera.header, child_frame_id=interface.DEPTH_FRAME)
        messages.set_xyz(placed.transform.translation, np.array(self.rig.camera.position))
        placed.transform.rotation = camera.pose.orientation
        self.publisher(_TF_STATIC).publish(message_type(_TF_STATIC)(transforms=[placed]))


def _marker(group: str, number: int, kind: int) -> Marker:
    marker = Marker(header=messages.header(0.0), ns=group, id=number, type=kind)
    messages.set_xyz(marker.scale, np.ones(3))
    return marker


def _paint(marker: Marker, rgba: tuple[float, float, float, float]) -> None:
    marker.color.r, marker.color.g, marker.color.b, marker.color.a = rgba

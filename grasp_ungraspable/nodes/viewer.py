"""The twin in MuJoCo's viewer. It only watches, so closing it leaves the run as it is."""

import threading
from typing import Any

import mujoco
import mujoco.viewer

from grasp_ungraspable.control.senses import ArmSample
from grasp_ungraspable.core import panda
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.nodes import feeds, interface
from grasp_ungraspable.nodes.base import GraphNode
from grasp_ungraspable.sim import scene
from grasp_ungraspable.sim.twin import Twin


class ViewerNode(GraphNode):
    PARAMETERS = feeds.ObjectParameters

    def __init__(self, name: str, **ros: Any) -> None:
        super().__init__(name, **ros)
        self._model, self._data = Twin(self.parameters.shape, self.rig).snapshot()
        self._window = mujoco.viewer.launch_passive(
            self._model, self._data, show_left_ui=False, show_right_ui=False
        )
        self._window.opt.sitegroup[:] = 0
        view, bin = self._window.cam, self.rig.bin
        view.lookat = bin.wall_x - 0.25, bin.centre_y, bin.floor_z + 0.15
        view.distance, view.azimuth, view.elevation = 1.2, 75, -25
        feeds.follow_arm(self, self._show_arm, feeds.ignore)
        feeds.follow_pose(self, interface.TRUE_POSE, self._place_object, feeds.ignore)

    def close(self) -> None:
        self._window.close()
        for thread in threading.enumerate():  # or it would still be drawing as Python exits
            if thread is not threading.current_thread():
                thread.join(5)

    def _place_object(self, _: float, T_base_object: Array) -> None:
        self._data.qpos[-7:] = *T_base_object[:3, 3], *scene.to_wxyz(T_base_object)

    def _show_arm(self, arm: ArmSample) -> None:
        with self._window.lock():
            self._data.qpos[:7] = arm.joints
            self._data.qpos[7:9] = (panda.GRIPPER_WIDTH - arm.gripper_width) / 2
            mujoco.mj_kinematics(self._model, self._data)
        self._window.sync()
        self.finished = not self._window.is_running()

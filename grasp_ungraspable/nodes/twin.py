"""MuJoCo in place of the Panda and the Kinect, on the same topics and services."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from grasp_ungraspable.control.interlock import Interlock
from grasp_ungraspable.core import panda, poses
from grasp_ungraspable.core.errors import require_within
from grasp_ungraspable.nodes import interface, messages
from grasp_ungraspable.nodes.arm import ArmNode, ArmParameters
from grasp_ungraspable.nodes.job import ObjectOptions
from grasp_ungraspable.nodes.pacer import Pacer
from grasp_ungraspable.sim.depth import DepthCamera
from grasp_ungraspable.sim.twin import Twin

_LONGEST_ADVANCE = 1.0  # a jump of the clock is not played out


@dataclass(frozen=True)
class TwinParameters(ObjectOptions, ArmParameters):
    mass: float = 0.0  # kg; 0 leaves it to the object
    friction: float = 0.3  # between the object and the bin
    seed: int = 0
    home: str = ",".join(map(str, panda.PAPER_HOME.tolist()))  # the arm starts about here
    frame_rate: float = 5.0  # 0 switches the camera off
    peers: str = ""  # with any, this node is the clock of those nodes' processes
    speed: float = 1.0
    patience: float = 15.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("frame_rate", self.frame_rate, 0, min(self.rate, 30), "Hz")
        require_within("friction", self.friction, 0.01, 3)
        require_within("speed", self.speed, 0.01, 100)
        require_within("seed", self.seed, 0, 2**32 - 1)
        if self.mass:
            require_within("mass", self.mass, 0.001, 10, "kg")


class TwinNode(ArmNode):
    PARAMETERS = TwinParameters

    def __init__(self, name: str, **ros: Any) -> None:
        super().__init__(name, **ros)
        given = self.parameters
        self.camera = DepthCamera(self.rig, given.shape, given.seed) if given.frame_rate else None
        self.simulated_until: float | None = None
        self._frame = -1
        self._in_flight: deque[Any] = deque()
        self._truth = self.publisher(interface.TRUE_POSE)
        self._depth = self.publisher(interface.DEPTH)
        self._info = self.publisher(interface.DEPTH_INFO)
        self.serve(interface.TWIN_RESET, self._reset)
        if given.peers:
            self._pacer = Pacer(self, 1 / given.rate, given.speed, given.peers, given.patience)

    def connect(self) -> Twin:
        given = self.parameters
        home = poses.checked_array("home", given.home.split(","), (7,))
        self.twin = Twin(given.shape, self.rig, given.seed, home, given.mass, given.friction)
        return self.twin

    def advance(self) -> None:
        """Bring the physics up to the clock."""
        now = self.now()
        if self.simulated_until is not None and now > self.simulated_until:
            self.twin.advance(min(now - self.simulated_until, _LONGEST_ADVANCE))
        self.simulated_until = now

    def tick(self) -> None:
        self.advance()
        super().tick()
        self._truth.publish(messages.pose(self.now(), self.twin.T_base_object))
        if self.camera is not None:
            self._film(self.camera, self.now())

    def _film(self, camera: DepthCamera, now: float) -> None:
        """Capture at the frame rate, and deliver each frame as late as a Kinect does."""
        while (
            self._in_flight and now - messages.stamp_of(self._in_flight[0]) >= camera.faults.delay
        ):
            image = self._in_flight.popleft()
            lens = camera.image_shape, camera.camera_matrix, np.array(camera.distortion)
            self._info.publish(messages.camera_info(messages.stamp_of(image), *lens))
            self._depth.publish(image)
        frame = int(now * self.parameters.frame_rate + 1e-6)
        if frame != self._frame:
            self._frame, state = frame, self.twin.state()
            depth = camera.render(state.joints, state.gripper_width, self.twin.T_base_object)
            self._in_flight.append(messages.depth_image(now, depth))

    def _reset(self) -> None:
        self.twin.reset()
        self.interlock = Interlock(self.twin, self.rig)
        self._in_flight.clear()

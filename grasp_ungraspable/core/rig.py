"""The rig: where the bin and the camera are, and how the arm responds. Defaults are the paper's."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from grasp_ungraspable.core import files, panda, poses, settings
from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.settings import Settings

VERSION = 1
DepthMode = Literal["nfov_unbinned", "nfov_binned", "wfov_binned", "wfov_unbinned"]
PerJoint = tuple[float, float, float, float, float, float, float]


@dataclass(frozen=True)
class Bin(Settings):
    """The bin's inside, in metres, square to the base. Objects pivot against its far wall."""

    wall_x: float = 0.725
    floor_z: float = 0.065
    centre_y: float = 0.0
    length: float = 0.45  # along x
    width: float = 0.54  # along y
    wall_height: float = 0.107

    def __post_init__(self) -> None:
        require_within("wall_x", self.wall_x, 0.2, 1.5, "metres")
        require_within("floor_z", self.floor_z, -0.5, 0.8, "metres")
        require_within("centre_y", self.centre_y, -0.8, 0.8, "metres")
        require_within("length", self.length, 0.1, 2.0, "metres")
        require_within("width", self.width, 0.1, 2.0, "metres")
        require_within("wall_height", self.wall_height, 0.01, 0.5, "metres")


@dataclass(frozen=True)
class Camera(Settings):
    """The depth camera's optical frame in the base. The default looks in from beside the bin."""

    position: tuple[float, float, float] = (0.38, -0.55, 0.55)
    quaternion_xyzw: tuple[float, float, float, float] = (0.8756, -0.1827, 0.0914, -0.4378)
    mode: DepthMode = "nfov_unbinned"
    depth_offset: float = 0.0  # metres by which it reads too deep; taken off every reading

    def __post_init__(self) -> None:
        require_within("position's length", float(np.linalg.norm(self.position)), 0, 5, "metres")
        require_within("depth_offset", self.depth_offset, -0.05, 0.05, "metres")
        norm = float(np.linalg.norm(self.quaternion_xyzw))
        if not abs(norm - 1) <= 0.01:
            raise InputError(f"quaternion_xyzw has length {norm:.3g}; a rotation's is 1")

    @property
    def T_base_camera(self) -> Array:
        return poses.from_quaternion(self.position, self.quaternion_xyzw)


@dataclass(frozen=True)
class Arm(Settings):
    """How the arm responds to a target."""

    friction: PerJoint = panda.JOINT_FRICTION  # Nm
    damping: PerJoint = (0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1)  # Nm s/rad
    armature: PerJoint = (0.3, 0.3, 0.3, 0.3, 0.1, 0.1, 0.1)  # motor inertia, kg m^2
    delay: float = 0.0  # seconds from sending a target to its taking effect
    action_scale: float = 1.0  # multiplies a policy's steps

    def __post_init__(self) -> None:
        for name, low in (("friction", 0.0), ("damping", 0.0), ("armature", 0.01)):
            for value in getattr(self, name):
                require_within(name, value, low, 20.0)
        require_within("delay", self.delay, 0.0, 0.5, "seconds")
        require_within("action_scale", self.action_scale, 0.5, 2.0)


@dataclass(frozen=True)
class Rig(Settings):
    """`calibrated` lists the parts that were measured, each with its held-out error in mm."""

    robot: panda.Robot = "panda"
    bin: Bin = Bin()
    camera: Camera = Camera()
    arm: Arm = Arm()
    calibrated: dict[Literal["camera", "bin", "arm"], float] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path | str | None = None) -> "Rig":
        """Read a rig file. With no path, the default rig."""
        if not path:
            return cls()
        data = settings.read_mapping(path)
        settings.take_version(data, VERSION, path)
        return settings.validate(cls, data, path)

    @staticmethod
    def own_file() -> Path:
        """Where `calibrate` keeps the user's rig, unless it is given another file."""
        return files.config_folder() / "rig.yaml"

    def to_yaml(self) -> str:
        return settings.to_yaml({"version": VERSION, **settings.to_data(self)})

    def save(self, path: Path) -> None:
        files.write_atomically(path, self.to_yaml().encode())

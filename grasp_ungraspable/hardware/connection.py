"""Which driver reaches the arm, and where. A driver's libraries are imported only to open it."""

import ipaddress
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.core.panda import Robot
from grasp_ungraspable.core.settings import Settings
from grasp_ungraspable.hardware.real_arm import RealArm

DriverName = Literal["frankapy", "franky"]
_INSTALL = {
    "frankapy": "install frankapy's ros2_humble branch, and source its ros2_ws/install/setup.bash",
    "franky": "pip install franky-control (a Panda needs the build on franky's own index)",
}


@contextmanager
def libraries_of(driver: DriverName) -> Iterator[None]:
    """Turn a failed import into a line that says what to install."""
    try:
        yield
    except ImportError as error:
        raise InputError(f"the {driver} driver cannot load ({error}): {_INSTALL[driver]}") from None


@dataclass(frozen=True)
class Connection(Settings):
    driver: DriverName = field(default="frankapy", metadata={"help": "frankapy or franky"})
    address: str = field(
        default="",
        metadata={
            "help": "franky: the robot's; frankapy: the control computer's, unless it is this"
        },
    )
    robot_num: int = field(default=1, metadata={"help": "frankapy's robot number"})
    realtime: bool = field(
        default=True, metadata={"help": "false lets franky drive a simulator on any kernel"}
    )

    def __post_init__(self) -> None:
        require_within("robot_num", self.robot_num, 0, 999)
        if self.driver == "franky" and not self.address:
            raise InputError("the franky driver needs `address`, the IP address of the robot")
        try:
            ipaddress.IPv4Address(self.address or "127.0.0.1")
        except ValueError:
            raise InputError(f"address is {self.address!r:.60}, not an IPv4 address") from None

    def open(self, node: Any, now: Callable[[], float], robot: Robot) -> RealArm:
        """Begin connecting, which moves nothing. frankapy's traffic goes through the rclpy node."""
        with libraries_of(self.driver):
            if self.driver == "franky":
                from grasp_ungraspable.hardware.franky_driver import FrankyDriver

                return FrankyDriver(self.address, robot, now, self.realtime)
            from grasp_ungraspable.hardware.frankapy_driver import FrankapyDriver

            return FrankapyDriver(node, now, self.robot_num)

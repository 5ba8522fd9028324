"""The real arm, on the same topics and services as the twin."""

from dataclasses import dataclass

from grasp_ungraspable.control.arm import Driver
from grasp_ungraspable.hardware.connection import Connection
from grasp_ungraspable.nodes.arm import ArmNode, ArmParameters


@dataclass(frozen=True)
class PandaParameters(Connection, ArmParameters):
    def __post_init__(self) -> None:
        Connection.__post_init__(self)
        ArmParameters.__post_init__(self)


class PandaNode(ArmNode):
    PARAMETERS = PandaParameters

    def connect(self) -> Driver:
        connection: Connection = self.parameters
        return connection.open(self, self.now, self.rig.robot)

"""One plain description of a graph, which launch files, `demo` and the tests all run."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from grasp_ungraspable.nodes import isolation

# The node NAME is this class in nodes/NAME.py, and libexec/NAME runs it.
NODES = {
    "camera": "CameraNode",
    "policy": "PolicyNode",
    "controller": "ControllerNode",
    "twin": "TwinNode",
    "panda": "PandaNode",
    "watchdog": "WatchdogNode",
    "trial": "TrialNode",
    "recorder": "RecorderNode",
    "player": "PlayerNode",
    "markers": "MarkersNode",
    "viewer": "ViewerNode",
}
Nodes = dict[str, dict[str, Any]]  # each node's parameters, by its name


@dataclass(frozen=True)
class Graph:
    nodes: Nodes
    namespace: str = "/"
    environment: dict[str, str] = field(default_factory=isolation.loopback)
    sim_time: bool = False
    interpreters: dict[str, str] = field(default_factory=dict)  # for nodes with their own Python
    survives: tuple[str, ...] = ()  # nodes whose exit leaves the others running
    rviz: bool = False

    @classmethod
    def isolated(cls, kind: str, nodes: Nodes, sim_time: bool = True) -> "Graph":
        """A simulated or replayed graph, which can reach no real arm."""
        return cls(nodes, isolation.new_namespace(kind), isolation.simulation(), sim_time)

    @property
    def remappings(self) -> list[tuple[str, str]]:
        """Bring ROS's global topics into the namespace."""
        return [(f"/{name}", name) for name in ("clock", "tf", "tf_static")]

    def parameters(self, node: str) -> dict[str, Any]:
        given = {key: str(value) for key, value in self.nodes.get(node, {}).items()}
        return {**given, "use_sim_time": self.sim_time}

    def ros_arguments(self, node: str) -> list[str]:
        """The command line that places a node in this graph. Text is quoted, and so stays text."""
        arguments = ["--ros-args", "-r", f"__ns:={self.namespace}"]
        for old, new in self.remappings:
            arguments += ["-r", f"{old}:={new}"]
        for key, value in self.parameters(node).items():
            quoted = "'" + value.replace("'", "''") + "'" if isinstance(value, str) else value
            arguments += ["-p", f"{key}:={quoted}"]
        return arguments


def peers(nodes: Nodes) -> str:
    """For `GraphNode.absent`: the nodes that a run waits for, which is all but the displays."""
    return " ".join(name for name in nodes if name not in ("markers", "viewer"))


def node_class(name: str) -> Any:
    return getattr(import_module(f"grasp_ungraspable.nodes.{name}"), NODES[name])

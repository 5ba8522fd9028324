"""The options of a run of episodes, and the graph that they describe."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

from grasp_ungraspable.core import files
from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.nodes.graph import Graph, Nodes, peers
from grasp_ungraspable.nodes.job import Job, JobOptions, option
from grasp_ungraspable.recording.recorder import Mode


@dataclass(frozen=True)
class RunOptions(JobOptions):
    rig: str = option("", "a rig file; empty for the paper's rig")
    episodes: int = option(0, "end after this many; 0 runs until Ctrl-C")
    out: str = option("", "the folder for the results; empty for a new one in runs/")
    record: Mode = option("thinned", "the bag's depth: thinned, all, or off")  # noqa: RUF009
    confirm: bool = option(False, "wait for `robot start` before each motion")
    rviz: bool = option(False, "show the run in RViz")

    def __post_init__(self) -> None:
        require_within("episodes", self.episodes, 0, 1_000_000)

    def prepare(self, command: str) -> Path:
        """Check the object, rig and policy, and only then make the run's folder."""
        Job(self, Rig.load(self.rig)).start()
        return files.new_run_folder(self.out, command).resolve()


@dataclass(frozen=True)
class TwinOptions(RunOptions):
    episodes: int = option(1, "end after this many; 0 runs until Ctrl-C")
    seed: int = option(0, "decides the arm's starting poses and the camera's noise")
    mass: float = option(0.0, "the object's, in kg; 0 makes it as dense as the paper's Box-0")
    friction: float = option(0.3, "between the object and the bin")
    autostart: bool = option(True, "false leaves start, reset and release to `robot --twin`")
    frame_rate: float = option(5.0, "depth frames a second, from 3 to 20")
    speed: float = option(1.0, "at most this many times real time")
    viewer: bool = option(False, "show the run in MuJoCo's viewer")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("seed", self.seed, 0, 2**32 - 1)
        require_within("frame_rate", self.frame_rate, 3, 20, "Hz")
        require_within("friction", self.friction, 0.01, 3)
        require_within("speed", self.speed, 0.01, 100)
        if self.mass:
            require_within("mass", self.mass, 0.001, 10, "kg")


def episode_nodes(options: RunOptions, folder: Path, real: bool, arm: Nodes | None = None) -> Nodes:
    """The `arm` nodes, and all those that are the same for the twin and the robot."""
    common = {"rig": options.rig, "object": options.object}
    job = {"policy": options.policy, "grasp": options.grasp, "seconds": options.seconds}
    trial = {"out": folder, "episodes": options.episodes}
    nodes: Nodes = {
        "controller": {**common, "simulated": not real, "confirm": options.confirm},
        "policy": {**common, **job},
        "camera": {**common},
        **(arm or {}),
        "trial": {**common, **trial, "policy": options.policy, "simulated": not real},
    }
    if options.rviz:
        nodes["markers"] = {**common}
    if options.record != "off":
        stored = json.dumps(nodes, default=str)
        nodes["recorder"] = {**common, "out": folder, "record": options.record, "nodes": stored}
    return nodes


def twin_graph(options: TwinOptions, command: str = "twin", lockstep: bool = False) -> Graph:
    """For `Lockstep`, or with a process a node and the twin as their clock."""
    if options.viewer and not any(os.environ.get(v) for v in ("DISPLAY", "WAYLAND_DISPLAY")):
        raise InputError("viewer:=true needs a display, and there is none")
    home = Job(options, Rig.load(options.rig)).start().home
    folder = options.prepare(command)
    common = {"rig": options.rig, "object": options.object}
    twin = {
        **common,
        "mass": options.mass,
        "friction": options.friction,
        "seed": options.seed,
        "home": ",".join(map(str, home.tolist())),
        "frame_rate": options.frame_rate,
        "rate": 10 if lockstep else 20,
    }
    nodes = episode_nodes(options, folder, real=False, arm={"twin": twin})
    nodes["trial"] |= {"autostart": options.autostart, "mass": options.mass, "seed": options.seed}
    if not lockstep:
        twin |= {"speed": options.speed, "peers": peers(nodes)}
    if options.viewer:
        nodes["viewer"] = common
    return replace(Graph.isolated("twin", nodes), survives=("viewer",), rviz=options.rviz)

"""The options and the graph of a run on the real robot."""

import socket
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from grasp_ungraspable.core import files
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.hardware.connection import Connection
from grasp_ungraspable.nodes import isolation, runs
from grasp_ungraspable.nodes.graph import Graph, Nodes, peers
from grasp_ungraspable.nodes.job import option

_XMLNS = "http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles"


@dataclass(frozen=True)
class Devices(Connection):
    source: Literal["kinect", "topic", "cloud"] = option(
        "kinect", "of depth: kinect, or another driver's image (topic) or point cloud (cloud)"
    )
    topic: str = option("", "that driver's topic, such as /camera/depth/image_raw")

    def nodes(self, rig: str) -> Nodes:
        """The parameters of the two nodes that open a device."""
        connection = {field.name: getattr(self, field.name) for field in fields(Connection)}
        camera = {"source": self.source, "topic": self.topic}
        return {"panda": {"rig": rig, **connection}, "camera": {"rig": rig, **camera}}


@dataclass(frozen=True)
class RealOptions(Devices, runs.RunOptions):
    rig: str = option("", "a rig file; empty for the one that `calibrate` keeps")
    calibrating: bool = option(False, "start only the arm and the camera, for `calibrate`")
    panda_python: str = option("", "another interpreter for the panda and watchdog nodes")
    camera_python: str = option("", "another interpreter for the camera node")

    def __post_init__(self) -> None:
        Devices.__post_init__(self)
        runs.RunOptions.__post_init__(self)
        for name in ("panda_python", "camera_python"):
            if (path := getattr(self, name)) and not Path(path).expanduser().is_file():
                raise InputError(f"{name} is {path}, which is no file")


def real_graph(options: RealOptions) -> Graph:
    """Nothing in it moves the arm until asked."""
    options = replace(options, rig=rig_file(options.rig))
    devices = options.nodes(options.rig)
    arm: Nodes = {"panda": devices["panda"]}
    if options.driver == "frankapy":
        arm["watchdog"] = {"robot_num": options.robot_num}
    network = environment(options)
    if options.calibrating:
        Rig.load(options.rig)
        nodes = {**arm, "camera": {}}
    else:
        nodes = runs.episode_nodes(options, options.prepare("real"), real=True, arm=arm)
        nodes["controller"]["peers"] = peers(nodes)
    nodes["camera"] |= devices["camera"]
    pythons = {**dict.fromkeys(arm, options.panda_python), "camera": options.camera_python}
    return Graph(
        nodes,
        environment=network,
        interpreters={name: str(Path(path).expanduser()) for name, path in pythons.items() if path},
        survives=("recorder", "markers"),
        rviz=options.rviz,
    )


def rig_file(given: Path | str | None) -> str:
    """The rig for the real robot: the one given, else the user's own. Empty if there is neither."""
    return str(given or (Rig.own_file() if Rig.own_file().exists() else ""))


def environment(connection: Connection) -> dict[str, str]:
    """Loopback alone, unless frankapy has a control computer: then also the link to that one."""
    confined = isolation.loopback()
    if connection.driver != "frankapy" or not connection.address:
        return confined
    loopback = confined["FASTRTPS_DEFAULT_PROFILES_FILE"]
    profile = files.config_folder() / f"network-{connection.address}.xml"
    profile.parent.mkdir(parents=True, exist_ok=True)
    files.write_atomically(profile, _widen(loopback, connection.address))
    return {key: str(profile) if value == loopback else value for key, value in confined.items()}


def _widen(profile: str, peer: str) -> bytes:
    """A Fast DDS profile that also listens where the route to `peer` leaves, and greets it."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            probe.connect((peer, 7400))  # this only looks up the route
        except OSError as error:
            raise InputError(
                f"cannot reach the control computer, {peer}: {error.strerror}"
            ) from None
        own = probe.getsockname()[0]
    ElementTree.register_namespace("", _XMLNS)
    root = ElementTree.parse(profile).getroot()
    locator = ("locator", "udpv4", "address")
    for name, path, address in (
        ("interfaceWhiteList", ("address",), own),
        ("metatrafficUnicastLocatorList", locator, own),
        ("initialPeersList", locator, peer),
    ):
        (element,) = root.iter(f"{{{_XMLNS}}}{name}")
        for tag in path:
            element = ElementTree.SubElement(element, f"{{{_XMLNS}}}{tag}")
        element.text = address
    return ElementTree.tostring(root)

"""A user's copy of PartNet-Mobility's faucets: a folder for each, with a URDF and semantics.txt."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.sim.tabletop import faucet_shapes, meshes
from grasp_ungraspable.sim.tabletop.faucet_shapes import Handle
from grasp_ungraspable.sim.tabletop.items import Hinge, Item

_PARTS = 8  # for each link
_HINGES = ("revolute", "continuous")


def sources(folder: Path) -> Iterator[meshes.Source]:
    """ManiSkill's mobility_cvx.urdf is taken where there is one."""
    for model in [folder, *sorted(folder.iterdir())]:
        if found := [p for n in ("_cvx", "") if (p := model / f"mobility{n}.urdf").is_file()]:
            yield model.name, partial(_checked, found[0])


def _checked(urdf: Path) -> list[Item]:
    try:
        return _read(urdf)
    except InputError:
        raise
    except (ElementTree.ParseError, KeyError, IndexError, ValueError) as error:
        raise InputError(f"{urdf} is damaged: {error!r:.100}") from None


def _read(urdf: Path) -> list[Item]:
    """Each handle starts at its lower limit. Every other joint is fixed at zero."""
    robot = ElementTree.parse(urdf).getroot()
    labels = (urdf.parent / "semantics.txt").read_text("utf-8-sig").splitlines()
    switches = {line.split()[0] for line in labels if line.split()[-1:] == ["switch"]}
    links = {link.attrib["name"]: link for link in robot.findall("link")}
    joints = {_link(joint, "child"): joint for joint in robot.findall("joint")}
    body: list[Array] = []
    handles: list[Handle] = []
    waiting = [(name, np.eye(4), body) for name in links if name not in joints]
    while waiting:
        name, T_root_link, hulls = waiting.pop()
        hulls += [poses.transform(T_root_link, hull) for hull in _hulls(links[name], urdf.parent)]
        for child, joint in joints.items():
            if _link(joint, "parent") != name:
                continue
            T_root_child, owner = T_root_link @ _origin(joint), hulls
            if child in switches and joint.get("type") in _HINGES:
                axis = _numbers(joint.find("axis"), "xyz", "1 0 0")
                axis /= np.linalg.norm(axis)
                low, high = _limits(joint)
                T_root_child = T_root_child @ poses.pose(rotation=poses.from_rotvec(axis * low))
                hinge = Hinge(T_root_child[:3, :3] @ axis, T_root_child[:3, 3], high - low)
                handles.append(Handle(owner := [], hinge))
            waiting.append((child, T_root_child, owner))
    handles = [handle for handle in handles if handle.hulls and handle.hinge.travel > 0]
    if not (handles and body):
        raise InputError(f"{urdf} needs a body, and a hinged link labelled switch in semantics.txt")
    return faucet_shapes.assemble(urdf.parent.name, "faucet", body, handles)


def _hulls(link: ElementTree.Element, folder: Path) -> list[Array]:
    parts = []
    for element in link.findall("collision") or link.findall("visual"):
        for mesh in element.findall("geometry/mesh"):
            part = meshes.read(folder / mesh.attrib["filename"])
            part.apply_scale(_numbers(mesh, "scale", "1 1 1"))
            parts.append(part.apply_transform(_origin(element)))
    return meshes.decompose(sum(parts[1:], parts[0]), _PARTS)[0] if parts else []


def _limits(joint: ElementTree.Element) -> tuple[float, float]:
    if joint.get("type") == "continuous":
        return 0.0, np.pi / 2
    low, high = (_numbers(joint.find("limit"), end, "0")[0] for end in ("lower", "upper"))
    return low, high


def _link(joint: ElementTree.Element, role: str) -> str:
    return joint.findall(role)[0].attrib["link"]


def _origin(element: ElementTree.Element) -> Array:
    xyz, rpy = (_numbers(element.find("origin"), key, "0 0 0") for key in ("xyz", "rpy"))
    return poses.pose(xyz, Rotation.from_euler("xyz", rpy).as_matrix())


def _numbers(element: ElementTree.Element | None, key: str, default: str) -> Array:
    words = (default if element is None else element.get(key, default)).split()
    return poses.checked_array(key, words, (len(default.split()),))

"""A trained policy: a folder with policy.onnx and policy.json. Loading one runs no code from it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from grasp_ungraspable.control import observation
from grasp_ungraspable.control.episode import Episode
from grasp_ungraspable.control.selection import Selection
from grasp_ungraspable.control.spec import Spec
from grasp_ungraspable.core import files, grasps, settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.objects import Scan, Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Bin, Rig

VERSION = 1
DEFAULT = "default"
_FOR_SCANS = {DEFAULT: "scans", "plain": "plain-scans"}


def find(policy: str | Path | None) -> Path:
    """The folder of a shipped policy's name, or the given folder."""
    shipped = {path.parent.name: path.parent for path in files.shipped("policies").glob("*/*.json")}
    if not isinstance(policy, Path) and (policy or DEFAULT) in shipped:
        return shipped[policy or DEFAULT]
    folder = Path(policy or DEFAULT).expanduser()
    if not folder.is_dir():
        names = ", ".join(sorted(shipped))
        raise InputError(f"the policy {str(folder)!r} is neither a folder nor one of: {names}")
    return folder


def read_folder(policy: str | Path | None) -> tuple[dict[str, Any], bytes, Path]:
    """A policy's JSON without its version, its graph, and the JSON's path."""
    folder = find(policy)
    for name in ("policy.json", "policy.onnx"):
        if not (folder / name).is_file():
            raise InputError(f"the policy folder {folder} has no {name}")
    data = settings.read_mapping(folder / "policy.json")
    settings.take_version(data, VERSION, folder / "policy.json")
    return data, (folder / "policy.onnx").read_bytes(), folder / "policy.json"


def open_graph(graph: bytes, name: str, trial: Mapping[str, Array], actions: int) -> Any:
    """A session that has made this many finite actions of one row of trial inputs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        (action,) = session.run(["action"], trial)
    except Exception as error:  # onnxruntime's errors share no narrower base
        cause = " ".join(str(error).split())
        raise InputError(f"the policy {name} has an unusable policy.onnx: {cause}") from None
    if action.shape != (1, actions) or not np.isfinite(action).all():
        raise InputError(f"the policy {name} does not give {actions} finite actions")
    return session


class Policy:
    def __init__(self, spec: Spec, graph: bytes, name: str) -> None:
        self.spec, self.name = spec, name
        layout = observation.layout(spec.control)
        if list(spec.observation.items()) != list(layout.items()):
            raise InputError(f"the policy {name} has an observation layout other than {layout}")
        trial = {"observation": np.zeros((1, sum(layout.values())), np.float32)}
        self._session = open_graph(graph, name, trial, spec.control.action_size)

    @classmethod
    def load(cls, policy: str | Path | None = None) -> "Policy":
        """Load a shipped policy by name, or a folder that `train` wrote."""
        data, graph, path = read_folder(policy)
        if "task" in data:
            raise InputError(f"the policy {policy} is for {data['task']!r}, not occluded grasping")
        name = str(policy.absolute()) if isinstance(policy, Path) else policy or DEFAULT
        return cls(settings.validate(Spec, data, path), graph, name)

    def for_shape(self, shape: Shape) -> "Policy":
        """This policy, except that those shipped for boxes hand a scan to one made for scans."""
        return self._scans if self.name in _FOR_SCANS and isinstance(shape, Scan) else self

    @cached_property
    def _scans(self) -> "Policy":
        return Policy.load(_FOR_SCANS[self.name])

    def act(self, observations: Array) -> Array:
        """Actions in [-1, 1] for a batch of observations."""
        return self._session.run(["action"], {"observation": observations})[0]

    def value(self, observations: Array) -> Array:
        """The critic's Q value for each observation, under the policy's own action."""
        return self._session.run(["value"], {"observation": observations})[0][:, 0]

    def start(
        self,
        shape: Shape,
        bin: Bin | None = None,
        grasp: float | Sequence[float] = grasps.DEFAULT_GRASP,
        rig: Rig | None = None,
        selection: Selection = "value",
        reselect: bool = False,
        seconds: float = 60.0,
    ) -> Episode:
        """Begin an episode, or raise InputError saying why this policy cannot do the job.

        Args:
            shape: the object, as it lies.
            bin: the measured bin; by default the rig's.
            grasp: a grasp number from 0 to 4, or several to choose from.
            rig: gives the robot's joint limits and action scale; by default the paper's.
            selection: choose among grasps by Q "value" or by "pose" difference.
            reselect: choose again at every step, not only at the first.
            seconds: give up after this long.
        """
        rig, policy = rig or Rig(), self.for_shape(shape)
        return Episode(policy, shape, bin or rig.bin, grasp, rig, selection, reselect, seconds)

"""What to pick up and how, from the text of options and parameters."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from grasp_ungraspable.control.episode import Episode
from grasp_ungraspable.control.policy import Policy
from grasp_ungraspable.core import grasps
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.objects import BOX_0, Shape
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.core.settings import Settings
from grasp_ungraspable.perception.scans import load_object


def option(default: Any, help: str) -> Any:
    """A dataclass field that a launch file can describe."""
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True)
class ObjectOptions(Settings):
    object: str = option(BOX_0.name, "a size such as 15x20x5cm, a scan file or an added object")

    @property
    def shape(self) -> Shape:
        return _load_object(self.object)


@dataclass(frozen=True)
class JobOptions(ObjectOptions):
    policy: str = option("", "a shipped policy's name or a policy folder; empty for the default")
    grasp: str = option(
        str(grasps.DEFAULT_GRASP), "0 to 4 round the object, or several with commas"
    )
    seconds: float = option(0.0, "allowed for reaching the grasp; 0 for 30, or 45 with turning")


class Job:
    def __init__(self, options: JobOptions, rig: Rig) -> None:
        self._options, self._rig, self._shape = options, rig, options.shape
        try:
            self._grasps = [float(number) for number in options.grasp.strip("[]").split(",")]
        except ValueError:
            raise InputError(f"the grasp {options.grasp!r} is not numbers from 0 to 4") from None
        self._policy = Policy.load(options.policy or None)

    def start(self) -> Episode:
        """A new episode, or InputError if the policy does not fit the object and the bin."""
        seconds = self._options.seconds or (45.0 if self._policy.spec.control.turning else 30.0)
        return self._policy.start(self._shape, grasp=self._grasps, rig=self._rig, seconds=seconds)


_load_object = lru_cache(maxsize=4)(
    load_object
)  # a scan is slow to read, and nodes share a process

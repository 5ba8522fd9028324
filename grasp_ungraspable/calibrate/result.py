"""What each calibration hands back."""

from dataclasses import dataclass, field
from typing import Literal

from matplotlib.figure import Figure

from grasp_ungraspable.core.rig import Rig

Part = Literal["camera", "bin", "arm"]


@dataclass(frozen=True)
class Result:
    part: Part
    rig: Rig  # the rig that it started from, with this part as measured
    held_out_mm: float  # its error on data that the fit did not see
    poor: str  # why it must not be used, and what to do; empty if it is good
    figure: Figure
    caption: str
    details: dict[str, float] = field(default_factory=dict)  # each name ends in its unit

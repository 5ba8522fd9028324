"""Whether a pose explains the frame.

ICP's own score counts only the points that agree, so a box sunk into the floor scores as well as
the true one. These checks also count what the pose predicts and the camera does not see.
"""

from dataclasses import dataclass

import numpy as np

from grasp_ungraspable.core.errors import require_within
from grasp_ungraspable.core.settings import Settings
from grasp_ungraspable.perception.icp import Alignment
from grasp_ungraspable.perception.template import Template, plane_rows
from grasp_ungraspable.perception.view import View, dot, inverse, moved, unit

TRACKING = "tracking"
HIDDEN = "the object is hidden or gone"
MISFIT = "what the camera sees does not fit the object"
LOOSE = "too little of the object is in view to fix its pose"
_AGREES = 0.006  # how far from the template a reading may be and still count as the object


@dataclass(frozen=True)
class Tuning(Settings):
    """The tracker's settings. The limits are on the fields of `Fit`."""

    samples: int = 1600  # pixels read round the object in each frame
    robot_margin: float = 0.006  # points this near the arm are the arm's, metres
    min_seen: float = 0.25
    max_conflict: float = 0.06
    max_spill: float = 0.05
    max_rmse: float = 0.003
    max_slack: float = 1.2
    search_period: float = 0.3  # seconds between searches while the object is lost

    def __post_init__(self) -> None:
        require_within("samples", self.samples, 500, 100_000)
        require_within("robot_margin", self.robot_margin, 0, 0.05, "metres")
        require_within("max_rmse", self.max_rmse, 0, 0.05, "metres")
        require_within("max_slack", self.max_slack, 0, 100)
        require_within("search_period", self.search_period, 0, 60, "seconds")
        for name in ("min_seen", "max_conflict", "max_spill"):
            require_within(name, getattr(self, name), 0, 1)


@dataclass(frozen=True)
class Fit:
    """How well a pose explains a frame."""

    seen: float  # the share of the side facing the camera that is measured where it should be
    conflict: float  # the share of it, hidden parts aside, that the camera sees straight through
    spill: float  # points that carry a face on beyond its edge, for each point on the object
    rmse: float  # of the object's points from the template, metres
    slack: float  # how far the surface could be off, for each unit of noise in a reading

    def verdict(self, limits: Tuning) -> str:
        if self.seen < limits.min_seen:
            return HIDDEN
        if (
            self.conflict > limits.max_conflict
            or self.spill > limits.max_spill
            or self.rmse > limits.max_rmse
        ):
            return MISFIT
        return LOOSE if self.slack > limits.max_slack else TRACKING

    @property
    def score(self) -> float:
        """For choosing between poses in one frame: more is better."""
        doubt = 2 * self.conflict + 2 * self.spill + 400 * self.rmse + max(self.slack - 1, 0)
        return self.seen - doubt


def judge(view: View, template: Template, alignment: Alignment) -> Fit:
    T_camera_object = alignment.T_camera_object
    T_object_camera = inverse(T_camera_object)

    # From the template to the image: is each point that faces the camera there, or hidden?
    cosine = dot(unit(T_object_camera[:3, 3:] - template.probes), template.probe_normals)
    front = cosine > 0.3
    probes, cosine = moved(T_camera_object, template.probes.compress(front, 1)), cosine[front]
    depth = view.depth(view.pixels(*view.project(probes)))
    beyond = (depth - probes[2]) * cosine
    agreed = cosine[np.abs(beyond) < _AGREES].sum()
    through = cosine[(beyond > 1.5 * _AGREES) & (depth > 0)].sum()

    # From the image to the template: does each surface end where the object does?
    matches = alignment.matches
    height, aside, alike = matches.height, matches.aside, matches.alike
    on = (np.abs(height) < _AGREES) & (aside < template.cell**2) & (alike > 0.75)
    spilt = (np.abs(height) < _AGREES / 2) & (aside > 3 * template.cell**2) & (alike > 0.9)
    spilt &= template.outermost[matches.index]

    rows = plane_rows(alignment.pairs[1], alignment.pairs[2], template.radius)
    covariance = np.linalg.inv(rows @ rows.T + 0.02 * np.eye(6))
    count = max(int(on.sum()), 1)
    return Fit(
        seen=float(agreed / max(cosine.sum(), 1e-9)),
        conflict=float(through / max(agreed + through, 1e-9)),
        spill=int(spilt.sum()) / count,
        rmse=float(np.sqrt((height[on] ** 2).sum() / count)),
        slack=float(np.sqrt((covariance * template.sensitivity).sum())),
    )

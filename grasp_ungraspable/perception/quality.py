"""Whether a pose explains the frame.

ICP's own score counts only the points that agree, so a box sunk into the floor scores as well as
the true one. These checks also count what the pose predicts and the camera does not see.
"""

from dataclasses import dataclass

import numpy as np

from grasp_ungraspable.core.errors import require_within
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.settings import Settings
from grasp_ungraspable.perception.icp import Alignment
from grasp_ungraspable.perception.template import Template, plane_rows
from grasp_ungraspable.perception.view import View, dot, inverse, moved, unit

TRACKING = "tracking"
HIDDEN = "the object is hidden or gone"
MISFIT = "what the camera sees does not fit the object"
LOOSE = "too little of the object is in view to fix its pose"
_AGREES = 0.006  # how far from the template a reading may be and still count as the object
_STRAY = 0.01


@dataclass(frozen=True)
class Tuning(Settings):
    """The tracker's settings. The limits are on the fields of `Fit`."""

    samples: int = 1200  # pixels read round the object in each frame
    robot_margin: float = 0.006  # points this near the arm are the arm's, metres
    min_seen: float = 0.2
    max_conflict: float = 0.06
    max_spill: float = 0.05
    max_stray: float = 0.4
    max_slack: float = 1.2
    min_score: float = -0.25  # to go on following the object
    min_first_score: float = 0.05  # to believe that it has been found
    search_period: float = 0.4  # seconds between searches while the object is lost

    def __post_init__(self) -> None:
        require_within("samples", self.samples, 500, 100_000)
        require_within("robot_margin", self.robot_margin, 0, 0.05, "metres")
        require_within("max_slack", self.max_slack, 0, 100)
        require_within("search_period", self.search_period, 0, 60, "seconds")
        for name in ("min_seen", "max_conflict", "max_spill", "max_stray"):
            require_within(name, getattr(self, name), 0, 1)
        for name in ("min_score", "min_first_score"):
            require_within(name, getattr(self, name), -10, 1)


@dataclass(frozen=True)
class Fit:
    """How well a pose explains a frame."""

    seen: float  # the share of the side facing the camera that is measured where it should be
    conflict: float  # the share of it, hidden parts aside, that the camera sees straight through
    spill: float  # points that carry a face on beyond its edge, for each point on the object
    rmse: float  # of the object's points from the template, less the camera's noise; metres
    slack: float  # how far the surface could be off, for each unit of noise in a reading
    stray: float = 0.0  # how far the outline is off, on average: 1 is a centimetre or more

    @property
    def score(self) -> float:
        """All of them in one number, which is 1 for a perfect fit in full view."""
        doubt = 2 * self.conflict + 2 * self.spill + 300 * self.rmse + self.stray
        return self.seen - doubt - max(self.slack - 1, 0)

    def verdict(self, limits: Tuning) -> str:
        if self.seen < limits.min_seen:
            return HIDDEN
        if (
            self.conflict > limits.max_conflict
            or self.spill > limits.max_spill
            or self.stray > limits.max_stray
        ):
            return MISFIT
        if self.slack > limits.max_slack:
            return LOOSE
        return MISFIT if self.score < limits.min_score else TRACKING


def judge(view: View, template: Template, alignment: Alignment) -> Fit:
    T_camera_object, agrees = alignment.T_camera_object, _AGREES * view.grain

    # From the template to the image: is each point that faces the camera there, or hidden?
    cosine = dot(unit(inverse(T_camera_object)[:3, 3:] - template.probes), template.probe_normals)
    front = cosine > 0.3
    probes, cosine = moved(T_camera_object, template.probes.compress(front, 1)), cosine[front]
    beyond = (view.depth(view.pixels(*view.project(probes))) - probes[2]) * cosine
    agreed, through = cosine @ (np.abs(beyond) < agrees), cosine @ (beyond > 1.5 * agrees)

    # From the image to the template: does each surface end where the object does?
    matches = alignment.matches
    level, aside = np.abs(matches.height) / agrees, matches.aside / template.cell**2
    heights = matches.height[(level < 1) & (aside < 1) & (matches.alike > 0.75)]
    spilt = (level < 0.5) & (aside > 3) & (matches.alike > 0.9) & template.outermost[matches.index]
    count = max(len(heights), 1)

    rows = plane_rows(alignment.pairs[1], alignment.pairs[2], template.radius)
    covariance = np.linalg.inv(rows @ rows.T + 0.02 * np.eye(6))
    offsets = np.minimum(np.abs(alignment.outline_offsets) / _STRAY, 1)
    return Fit(
        seen=float(agreed / max(cosine.sum(), 1e-9)),
        conflict=float(through / max(agreed + through, 1e-9)),
        spill=int(spilt.sum()) / count,
        # Neighbours share a misfit but not their noise, so their product keeps only the misfit.
        rmse=float(np.sqrt(max(heights[1:] @ heights[:-1], 0) / count)),
        slack=float(np.sqrt((covariance * template.sensitivity).sum())),
        stray=float(offsets.sum() / (len(offsets) + 3)),
    )


def buried(template: Template, alignment: Alignment, up: Array) -> float:
    """How far the pose reaches below the level ground that is seen beside it, in metres."""
    matches, up = alignment.matches, up @ alignment.T_camera_object[:3, :3]
    apart = matches.aside + matches.height**2 > (3 * template.cell) ** 2
    ground = up @ matches.points[:, apart & (up @ matches.normals > 0.9)]
    if len(ground) < 15:
        return 0.0
    return float(np.percentile(ground, 20) - (up @ template.vertices).min())

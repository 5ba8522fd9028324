"""Whether a pose explains the frame.

ICP's own score counts only the points that agree, so a box sunk into the floor scores as well as
the true one. These checks also count what the pose predicts and the camera does not see.
"""

from dataclasses import dataclass

import numpy as np

from grasp_ungraspable.core.errors import require_within
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Bin
from grasp_ungraspable.core.settings import Settings
from grasp_ungraspable.perception import compiled as c
from grasp_ungraspable.perception.compiled import Image, compiled
from grasp_ungraspable.perception.icp import ALIKE, Alignment
from grasp_ungraspable.perception.template import Template, information

TRACKING = "tracking"
HIDDEN = "the object is hidden or gone"
MISFIT = "what the camera sees does not fit the object"
LOOSE = "too little of the object is in view to fix its pose"
THROUGH_BIN = "the best fit reaches through the bin's floor or wall: is the rig's bin right?"
_IN_BIN = 0.025  # how far into the floor or the wall a pose may reach, for errors in the rig
_AGREES = 0.006  # how far from the template a reading may be and still count as the object
_STRAY = 0.01
NO_PLANES = np.empty((0, 4))


@dataclass(frozen=True)
class Tuning(Settings):
    """The tracker's settings. The limits are on the fields of `Fit`."""

    samples: int = 1400  # pixels read round the object in each frame
    robot_margin: float = 0.006  # points this near the arm are the arm's, metres
    min_seen: float = 0.2
    max_conflict: float = 0.06
    max_spill: float = 0.03
    max_stray: float = 0.4
    max_slack: float = 1.2
    min_score: float = -0.25  # to go on following the object
    min_first_score: float = 0.2  # to believe that it has been found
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


def judge(image: Image, template: Template, alignment: Alignment) -> Fit:
    T_camera_object, grain, matches, edges, pairs = alignment
    agrees = _AGREES * grain

    # From the template to the image: is each point that faces the camera there, or hidden?
    probes = template.probes, template.probe_normals
    front, agreed, _, through = probe(image, T_camera_object[None], *probes, agrees, NO_PLANES)[
        :, 0
    ]

    # From the image to the template: does each surface end where the object does?
    level, aside = np.abs(matches.height) / agrees, matches.aside / template.faces.cell**2
    heights = matches.height[(level < 1) & (aside < 1) & (matches.alike > ALIKE)]
    spilt = matches.nearest[(level < 0.5) & (aside > 3) & (matches.alike > 0.9)]
    count = max(len(heights), 1)

    held = information(pairs[1], pairs[2], template.radius) + 0.02 * np.eye(6)
    offsets = np.minimum(np.abs(((edges[0] - edges[1]) * edges[2]).sum(axis=1)) / _STRAY, 1)
    return Fit(
        seen=float(agreed / max(front, 1e-9)),
        conflict=float(through / max(agreed + through, 1e-9)),
        spill=int(template.outermost[spilt].sum()) / count,
        # Neighbours share a misfit but not their noise, so their product keeps only the misfit.
        rmse=float(np.sqrt(max(float(heights[1:] @ heights[:-1]), 0) / count)),
        slack=float(np.sqrt((np.linalg.inv(held) * template.sensitivity).sum())),
        stray=float(offsets.sum() / (len(offsets) + 3)),
    )


def buried(template: Template, alignment: Alignment, up: Array) -> float:
    """How far the pose reaches below the level ground that is seen beside it, in metres."""
    matches, up = alignment.matches, up @ alignment.T_camera_object[:3, :3]
    apart = matches.aside + matches.height**2 > (3 * template.faces.cell) ** 2
    ground = np.sort(matches.points[apart & (matches.normals @ up > 0.9)] @ up)
    if len(ground) < 15:
        return 0.0
    return float(ground[len(ground) // 5] - (template.vertices @ up).min())


def through_bin(template: Template, T_base_object: Array, bin: Bin) -> bool:
    """Whether the pose is partly under the floor, or through the far wall."""
    x, z = T_base_object[::2, :3] @ template.probes.T + T_base_object[::2, 3:]
    low = x[z < bin.floor_z + bin.wall_height] - bin.wall_x
    return z.min() < bin.floor_z - _IN_BIN or low.max(initial=0) > _IN_BIN


@compiled
def probe(
    image: Image, T_camera_objects: Array, points: Array, normals: Array, near: float, planes: Array
) -> Array:
    """Four areas (4, poses), as the camera sees them, of the points that face it in each pose.

    They are: all of them; those measured within `near`; the same, weighted by how near; and those
    that it sees through. A reading on one of the planes (n, 4) is not the object's.
    """
    areas = np.zeros((4, len(T_camera_objects)))
    for k in range(len(T_camera_objects)):
        T = T_camera_objects[k]
        for i in range(len(points)):
            p = c.moved(T, c.row(points, i))
            cosine = -c.dot(c.turned(T, c.row(normals, i)), p)
            if cosine <= 0 or (cosine := cosine / np.sqrt(c.dot(p, p))) < 0.3:
                continue
            areas[0, k] += cosine
            depth = c.reading(image, *c.to_pixel(*p, image.optics))
            beyond = (depth - p[2]) * cosine / near
            if depth > 0 and beyond > 1.5:
                areas[3, k] += cosine
            elif depth > 0 and abs(beyond) < 1:
                seen = c.scaled(p, depth / p[2])
                for j in range(len(planes)):
                    if abs(c.dot(c.row(planes, j), seen) + planes[j, 3]) < 0.005:
                        break
                else:
                    areas[1, k] += cosine
                    areas[2, k] += cosine * (1 - beyond**2)
    return areas

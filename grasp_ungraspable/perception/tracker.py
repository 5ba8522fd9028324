"""Following one object through depth images."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from grasp_ungraspable.core import panda, poses
from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.core.objects import Box, Scan, Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Bin
from grasp_ungraspable.perception import icp, quality, search
from grasp_ungraspable.perception.lens import MAX_PIXELS, Lens
from grasp_ungraspable.perception.quality import TRACKING, Fit, Tuning
from grasp_ungraspable.perception.robot_mask import RobotMask
from grasp_ungraspable.perception.template import template_of
from grasp_ungraspable.perception.view import MAX_DEPTH, View

WAITING = "no frame yet"
NO_DEPTH = f"the frame has no readings between 0 and {MAX_DEPTH:g} metres"
NOT_FOUND = "nothing in view fits the object"
_BEYOND_DOUBT = 0.4  # a merit that ends a search for a box
_TURN_COST = 0.04  # in merit, for each radian
_GUESSES = 16  # how many of a search's guesses are refined
_SAME_WAY = np.radians(50)


@dataclass(frozen=True, eq=False)
class Estimate:
    T_base_object: Array
    fit: Fit
    stamp: float | None = None


class Tracker:
    """Finds an object in depth images and follows it. The same calls give the same poses.

    `status` is "tracking", or why the last frame gave no pose. `attempt` is that frame's best try,
    good or not, for debugging. With a `bin` a search stays in and above it. `depth_offset` is
    how much too deep the camera reads.
    """

    def __init__(
        self,
        shape: Shape,
        camera_matrix: ArrayLike,
        T_base_camera: ArrayLike,
        distortion: ArrayLike | None = None,
        bin: Bin | None = None,
        tuning: Tuning | None = None,
        depth_offset: float = 0.0,
    ) -> None:
        if not isinstance(shape, Box | Scan):
            raise InputError(f"the object must be a Box or a Scan, not {type(shape).__name__}")
        self.lens = Lens.from_matrix(camera_matrix, distortion)
        self.T_base_camera = poses.checked_pose("T_base_camera", T_base_camera)
        self.bin, self.tuning, self.template = bin, tuning or Tuning(), template_of(shape)
        self._T_camera_base = poses.inverse(self.T_base_camera)
        require_within("depth_offset", depth_offset, -0.1, 0.1, "metres")
        self._depth_offset = depth_offset
        self.reset()

    def reset(self, T_base_object: ArrayLike | None = None) -> None:
        """Start again from this guess, or with a search."""
        given = T_base_object is not None
        self._last = poses.checked_pose("T_base_object", T_base_object) if given else None
        self._searched: float | None = None
        self.attempt: Estimate | None = None
        self.status = WAITING

    def update(
        self,
        depth: ArrayLike,
        joints: ArrayLike | None = None,
        stamp: float | None = None,
        gripper_width: float = panda.GRIPPER_WIDTH,
    ) -> Estimate | None:
        """The object's pose in this frame, or None if no pose can be trusted.

        `depth` is metres along the optical axis, with 0, NaN or infinity for no reading. `joints`
        are the arm's seven angles at the frame's time, `stamp`, in seconds.
        """
        stamp = None if stamp is None else float(poses.checked_array("stamp", stamp, ()))
        robot = self._mask(joints, gripper_width)
        view = View(_checked_depth(depth), self.lens, robot, self._depth_offset)

        # Follow it from where it was.
        best = None if self._last is None else self._refine(view, self._last)
        status = NOT_FOUND if best is None else best.fit.verdict(self.tuning)

        # If it has dropped, been moved or never been seen, look everywhere, but not in every frame.
        if status != TRACKING and self._may_search(stamp):
            found = self._search(view)
            if found is not None and (best is None or self._good(found)):
                best, status = found, TRACKING if self._good(found) else NOT_FOUND
        if status != TRACKING and not view.depth(view.grid(None, 5000)).any():
            status = NO_DEPTH

        self.status = status
        self.attempt = best and Estimate(best.T_base_object, best.fit, stamp)
        if best is None or status != TRACKING:
            return None
        self._last, self._searched = best.T_base_object.copy(), None
        return self.attempt

    def _mask(self, joints: ArrayLike | None, gripper_width: float) -> RobotMask | None:
        if joints is None:
            return None
        angles = poses.checked_array("joints", joints, (7,))
        width = float(poses.checked_array("gripper_width", gripper_width, ()))
        return RobotMask(angles, width, self._T_camera_base, self.tuning.robot_margin)

    def _refine(self, view: View, T_base_guess: Array) -> Estimate:
        guess = self._T_camera_base @ T_base_guess
        alignment = icp.align(
            view, self.template, guess, self.tuning.samples, self.T_base_camera[2, :3]
        )
        fit = quality.judge(view, self.template, alignment)
        return Estimate(self.T_base_camera @ alignment.T_camera_object, fit)

    def _good(self, estimate: Estimate) -> bool:
        return estimate.fit.verdict(self.tuning) == TRACKING

    def _may_search(self, stamp: float | None) -> bool:
        timed = stamp is not None and self._searched is not None
        if timed and 0 <= stamp - self._searched < self.tuning.search_period:
            return False
        self._searched = stamp
        return True

    def _search(self, view: View) -> Estimate | None:
        tried = []
        guesses = search.guesses(view, self.template, self.T_base_camera, self.bin)
        for guess in islice(guesses, _GUESSES):
            tried.append(self._refine(view, self.T_base_camera @ guess))
            if (
                self.template.is_box
                and self._good(tried[-1])
                and self._merit(tried[-1]) > _BEYOND_DOUBT
            ):
                break
        if not tried:
            return None
        best = max(tried, key=self._merit)
        spun = [self._refine(view, best.T_base_object @ T) for T in self.template.lookalikes]
        finalists = sorted([best, *spun], key=self._merit)[-3:]
        starts = (self._same_way_round(estimate.T_base_object) for estimate in finalists)
        return max((self._refine(view, T) for T in starts), key=self._merit)

    def _merit(self, estimate: Estimate) -> float:
        """The fit's score, and between close scores the pose that is turned least."""
        before = np.eye(4) if self._last is None else self._last
        turn = poses.distance(estimate.T_base_object @ self.template.symmetries, before)[1].min()
        return estimate.fit.score - _TURN_COST * float(turn)

    def _same_way_round(self, T_base_object: Array) -> Array:
        """Of the poses that look alike: the one near the last, or else upright and facing ahead."""
        alike = T_base_object @ self.template.symmetries
        if self._last is not None:
            turns = poses.distance(alike, self._last)[1]
            if turns.min() < _SAME_WAY:
                return alike[turns.argmin()]
        return alike[(3 * alike[:, 2, 2] + alike[:, 1, 1] + alike[:, 0, 0]).argmax()]


def _checked_depth(depth: ArrayLike) -> Array:
    image = np.asarray(depth)
    if image.ndim != 2 or not 0 < image.size <= MAX_PIXELS:
        raise InputError(
            f"depth has shape {image.shape}, not (rows, columns) of up to {MAX_PIXELS:,} pixels"
        )
    if image.dtype.kind != "f":
        raise InputError(
            f"depth is {image.dtype}, not floats in metres: divide millimetres by 1000"
        )
    return image

"""Following one object through depth images."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from grasp_ungraspable.core import panda, poses
from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.core.objects import Box, Scan, Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Bin
from grasp_ungraspable.perception import icp, quality, robot_mask, search, view
from grasp_ungraspable.perception.compiled import MAX_DEPTH, MIN_DEPTH, Image, one_thread
from grasp_ungraspable.perception.lens import MAX_PIXELS, Lens
from grasp_ungraspable.perception.quality import TRACKING, Fit, Tuning
from grasp_ungraspable.perception.template import template_of

WAITING = "no frame yet"
NO_DEPTH = f"the frame has no readings between {MIN_DEPTH:g} and {MAX_DEPTH:g} metres"
NOT_FOUND = "nothing in view fits the object"
SLOPING = (
    "the bin's floor slopes, so the camera's pose is wrong: "
    "it must be the depth camera's, not the colour camera's"
)
_EXPLAINS = (TRACKING, quality.THROUGH_BIN)  # a search's other failures are only poor guesses
_GUESSES = 20  # how many of a search's guesses are refined
_BEYOND_DOUBT = 0.55  # a score that ends the search for a box
_MAX_BURIED = 0.012
_MAX_SLOPE = np.radians(3.5)
_SAME_WAY = np.radians(50)
_TURN_COST = 0.02  # in score, for each radian from the last pose


@dataclass(frozen=True, eq=False)
class Estimate:
    T_base_object: Array
    fit: Fit
    status: str
    stamp: float | None = None

    @property
    def good(self) -> bool:
        return self.status == TRACKING


class Tracker:
    """Finds an object in depth images and follows it. The same calls give the same poses.

    `status` is "tracking", or why the last frame gave no pose. `attempt` is that frame's best try,
    good or not, for debugging. With a `bin` a search stays in and above it. `depth_offset` is how
    much too deep the camera reads.
    """

    @one_thread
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
        require_within("depth_offset", depth_offset, -0.05, 0.05, "metres")
        self.lens = Lens.from_matrix(camera_matrix, distortion)
        self.T_base_camera = poses.checked_pose("T_base_camera", T_base_camera)
        self.bin, self.tuning, self.template = bin, tuning or Tuning(), template_of(shape)
        self._T_camera_base, self._depth_offset = poses.inverse(self.T_base_camera), depth_offset
        self.reset()
        # Compile or load everything now, and not while a frame waits.
        robot = self._mask(panda.PAPER_HOME, 0.0)
        self._refine(view.image_of(np.zeros((1, 1)), self.lens, 0, robot), self.T_base_camera)

    def reset(self, T_base_object: ArrayLike | None = None) -> None:
        """Start again from this guess, or with a search."""
        self._last: Array | None = None
        if T_base_object is not None:
            self._last = poses.checked_pose("T_base_object", T_base_object)
        self._searched: float | None = None
        self.attempt: Estimate | None = None
        self.status = WAITING

    @one_thread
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
        image = view.image_of(_checked_depth(depth), self.lens, self._depth_offset, robot)

        # Follow it from where it was, which asks less of a fit than finding it anew.
        anew = self.status != TRACKING
        best = None if self._last is None else self._refine(image, self._last, anew)
        status = best.status if best else SLOPING if self.status == SLOPING else NOT_FOUND

        # If it has dropped, been moved or never been seen, look everywhere, but not in every frame.
        if status != TRACKING and self._may_search(stamp):
            scene = search.Scene(image, self.template, self.T_base_camera, self.bin)
            sloping = self.bin is not None and scene.floor_slope > _MAX_SLOPE
            found = None if sloping else self._search(image, scene)
            if best is None or (found and found.good):
                best, status = (
                    found,
                    found.status if found and found.status in _EXPLAINS else NOT_FOUND,
                )
            status = SLOPING if sloping else status
        if status != TRACKING and view.is_blank(image):
            status = NO_DEPTH

        self.status, self.attempt = status, best and replace(best, stamp=stamp)
        if best is None or status != TRACKING:
            return None
        self._last, self._searched = best.T_base_object.copy(), None
        return self.attempt

    def _mask(self, joints: ArrayLike | None, gripper_width: float) -> Array:
        if joints is None:
            return robot_mask.NO_ROBOT
        angles = poses.checked_array("joints", joints, (7,))
        width = float(poses.checked_array("gripper_width", gripper_width, ()))
        return robot_mask.planes(angles, width, self._T_camera_base, self.tuning.robot_margin)

    def _refine(self, image: Image, T_base_guess: Array, anew: bool = True) -> Estimate:
        T_camera_object, up = self._T_camera_base @ T_base_guess, self.T_base_camera[2, :3]
        for _ in range(2):  # again if its faces fit but it has yet to slide along them
            alignment = icp.align(image, self.template, T_camera_object, self.tuning.samples, up)
            fit = quality.judge(image, self.template, alignment)
            T_camera_object = alignment.T_camera_object
            if fit.seen < 0.5 or fit.spill > 0.3 or fit.stray < 0.25:
                break
        status = fit.verdict(self.tuning)
        if anew and status == TRACKING:
            sunk = quality.buried(self.template, alignment, up) > _MAX_BURIED
            status = quality.MISFIT if sunk or fit.score < self.tuning.min_first_score else status
        T_base_object = self.T_base_camera @ T_camera_object
        if (
            status == TRACKING
            and self.bin
            and quality.through_bin(self.template, T_base_object, self.bin)
        ):
            status = quality.THROUGH_BIN
        return Estimate(T_base_object, fit, status)

    def _may_search(self, stamp: float | None) -> bool:
        since = -1.0 if stamp is None or self._searched is None else stamp - self._searched
        if 0 <= since < self.tuning.search_period:
            return False
        self._searched = stamp
        return True

    def _search(self, image: Image, scene: search.Scene) -> Estimate | None:
        tried = []
        for guess in islice(scene.guesses(), _GUESSES):
            tried.append(self._refine(image, self.T_base_camera @ guess))
            if self.template.is_box and tried[-1].good and tried[-1].fit.score > _BEYOND_DOUBT:
                break
        best = max(tried, key=self._merit, default=None)
        if best is None or best.fit.score < self.tuning.min_score:
            return best
        turned = [self._refine(image, best.T_base_object @ T) for T in self.template.lookalikes]
        finalists = sorted([best, *turned], key=self._merit)[-3:]
        starts = (self._same_way_round(estimate.T_base_object) for estimate in finalists)
        return max((self._refine(image, T) for T in starts), key=self._merit)

    def _merit(self, estimate: Estimate) -> float:
        """The fit's score; between close scores, what is good and then what is turned least."""
        before = np.eye(4) if self._last is None else self._last
        turn = poses.distance(estimate.T_base_object @ self.template.symmetries, before)[1].min()
        return estimate.fit.score + 0.2 * estimate.good - _TURN_COST * float(turn)

    def _same_way_round(self, T_base_object: Array) -> Array:
        """Of the poses that look alike: the one near the last, or else upright and facing ahead."""
        alike = T_base_object @ self.template.symmetries
        if self._last is not None:
            turns = poses.distance(alike, self._last)[1]
            if turns.min() < _SAME_WAY:
                return alike[turns.argmin()]
        return alike[(3 * alike[:, 2, 2] + 2 * alike[:, 1, 1] + alike[:, 0, 0]).argmax()]


def _checked_depth(depth: ArrayLike) -> Array:
    image = np.asarray(depth)
    if image.ndim != 2 or not 0 < image.size <= MAX_PIXELS:
        raise InputError(
            f"depth has shape {image.shape}, not (rows, columns) of up to {MAX_PIXELS:,} pixels"
        )
    if image.dtype.kind != "f":
        raise InputError(f"depth is {image.dtype}, not float metres: divide millimetres by 1000")
    return image

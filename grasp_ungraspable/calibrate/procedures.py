"""The three calibrations, as what happens at a station. The twin and the real arm share them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from grasp_ungraspable.calibrate import arm, bin, camera, motions
from grasp_ungraspable.calibrate.response import Step
from grasp_ungraspable.calibrate.result import Part, Result
from grasp_ungraspable.calibrate.station import Sample, Station
from grasp_ungraspable.calibrate.views import View
from grasp_ungraspable.control import paths
from grasp_ungraspable.control.interlock import tcp_mismatch
from grasp_ungraspable.core import kinematics, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Rig

FRAMES = 6  # averaged into each view
GUIDED_POSES = 12
STEPS, STEP_SECONDS = 40, 1.5
_WELL_SEEN = 13  # poses; with fewer, the hand goes lower
_GOES_LIMP = "The arm will go limp, for you to move it by hand."
_STILL = 1e-3  # radians, over a view
_ARRIVED = 0.04  # radians; friction leaves a real arm about 0.01 short


@dataclass(frozen=True)
class Procedure:
    """`confirm` gets a sentence, and returns once a person has agreed to it, or raises."""

    station: Station
    confirm: Callable[[str], None]
    guided: bool = False  # a person places the arm by hand

    def run(self, part: Part, rig: Rig) -> Result:
        """Measure one part. A good result's rig lists it as calibrated."""
        sample = self._now()
        if mismatch := tcp_mismatch(sample.joints, sample.T_base_tcp):
            raise InputError(mismatch)
        result = {"camera": self._camera, "bin": self._bin, "arm": self._arm}[part](rig)
        if result.poor:
            return result
        calibrated = {**result.rig.calibrated, part: round(result.held_out_mm, 2)}
        return replace(result, rig=replace(result.rig, calibrated=calibrated))

    def _camera(self, rig: Rig) -> Result:
        self.station.look(1)  # a dead camera should show before the arm moves
        views = []
        if self.guided:
            self.confirm(_GOES_LIMP)
            for number in range(1, GUIDED_POSES + 1):
                self._by_hand(
                    f"Pose {number} of {GUIDED_POSES}: guide the hand to a new place and angle "
                    "above the bin, let go, and step out of the camera's view."
                )
                views.append(self._view())
            return camera.fit(views, rig)
        high, low = motions.viewing_joints(rig.bin), motions.low_joints(rig.bin)
        views = self._tour(
            high,
            rig,
            f"The hand will rise, then move slowly through {len(high)} poses, no lower than "
            f"{motions.clear_height(rig.bin):.2f} m above the robot's base. Clear that space and "
            "hold the stop button.",
        )
        if camera.well_seen(views) < _WELL_SEEN:
            views += self._tour(
                low,
                rig,
                f"The camera saw too little of the hand. It will visit {len(low)} lower poses, "
                f"with its fingers {motions.low_height(rig.bin):.2f} m above the robot's base, "
                "over the bin that the rig file describes. Check that they will touch nothing.",
            )
        return camera.fit(views, rig)

    def _tour(self, stops: Array, rig: Rig, question: str) -> list[View]:
        """A view at each stop. It ends high above the bin's middle."""
        route = self._route(list(stops), rig)
        self.confirm(question)
        try:
            views = self._visit(route, len(stops))
            self._visit(self._route([motions.viewing_joints(rig.bin)[0]], rig), 0)
        finally:
            self.station.rest()
        return views

    def _bin(self, rig: Rig) -> Result:
        view = self._view(3 * FRAMES)
        if "camera" not in rig.calibrated:  # imported or typed in: the arm in this view checks it
            error_mm = round(camera.check(view, rig), 2)
            rig = replace(rig, calibrated={**rig.calibrated, "camera": error_mm})
        return bin.fit(view, rig)

    def _arm(self, rig: Rig) -> Result:
        steps = (
            f"make {STEPS} quick, compliant steps within 5 cm of there, for a minute. "
            "Clear 15 cm round the hand and hold the stop button."
        )
        route = []
        if self.guided:
            self.confirm(_GOES_LIMP)
            self._by_hand(f"Guide the hand to point down, well above the bin. It will then {steps}")
        else:
            route = self._route([motions.viewing_joints(rig.bin)[0]], rig)
            self.confirm(f"The hand will move slowly to high above the bin, and {steps}")
        try:
            self._visit(route, 0)
            measured = self._steps(rig)
        finally:
            self.station.rest()
        return arm.fit(measured, rig)

    def _steps(self, rig: Rig) -> list[Step]:
        sample = self._now()
        if paths.bin_room(kinematics.frames(sample.joints), rig.bin) < motions.CLEARANCE:
            raise InputError("the hand is within 10 cm of the bin: guide it higher")
        T_base_centre = sample.T_base_tcp
        self.station.track(T_base_centre)
        sample = self.station.watch(2.0)[-1]  # a real driver restarts its skill meanwhile
        steps = []
        for offset in motions.swings(STEPS):
            target = poses.displace(T_base_centre, offset)
            if refused := arm.clipped(sample, target, rig):
                raise InputError(f"{refused}: start nearer the middle of the bin")
            sent = self.station.track(target)
            samples = [sample, *self.station.watch(STEP_SECONDS)]
            steps.append(Step.of(sent, target, samples))
            sample = samples[-1]
        return steps

    def _by_hand(self, request: str) -> None:
        self.station.guide()
        try:
            self.confirm(request)
        finally:
            self.station.rest()

    def _now(self) -> Sample:
        return self.station.watch(0.1)[-1]

    def _route(self, stops: list[Array], rig: Rig) -> list[Array]:
        """The stops after a way up from here, checked as a whole before anything moves."""
        start = self._now().joints
        route = [*motions.way_up(start, rig.bin), *stops]
        for here, there in zip([start, *route], route, strict=False):
            if obstacle := paths.obstacle(here, there, rig):
                raise InputError(
                    f"the way to the calibration's poses passes too near {obstacle}: "
                    "guide the hand to above the bin first, or use --guided"
                )
        return route

    def _visit(self, route: list[Array], views: int) -> list[View]:
        """Follow the route, and take a view at each of its last few stops."""
        taken = []
        for index, joints in enumerate(route):
            self._go(joints)
            if index >= len(route) - views:
                taken.append(self._view())
        return taken

    def _go(self, joints: Array) -> None:
        seconds = 5 + 3 * np.abs(joints - self._now().joints).max() / paths.SPEED
        self.station.move(joints)
        for _ in range(round(seconds / 0.2)):
            samples = self.station.watch(0.2)
            short = np.abs(samples[-1].joints - joints)
            if short.max() < _ARRIVED and _travel(samples) < _STILL:
                return
        raise InputError(
            f"the arm stopped {short.max():.2f} rad short of its pose on joint "
            f"{short.argmax() + 1}: is something in its way?"
        )

    def _view(self, frames: int = FRAMES) -> View:
        for _ in range(20):
            before = self._now()
            depths, lens = self.station.look(frames)
            after = self._now()
            if _travel([before, after]) < _STILL:
                joints = (before.joints + after.joints) / 2
                return View.of(depths, lens, joints, after.gripper_width)
        raise InputError("the arm does not keep still for the camera: let go of it")


def _travel(samples: list[Sample]) -> float:
    return float(np.ptp([sample.joints for sample in samples], axis=0).max())

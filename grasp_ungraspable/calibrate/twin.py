"""A twin whose camera, bin and arm are not where or what the rig says, to calibrate against."""

from dataclasses import replace

import numpy as np

from grasp_ungraspable.calibrate import camera, motions, response, surface
from grasp_ungraspable.calibrate.result import Part
from grasp_ungraspable.calibrate.station import Sample
from grasp_ungraspable.control.interlock import Interlock
from grasp_ungraspable.core import objects, panda, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Arm, Rig
from grasp_ungraspable.perception.lens import Lens
from grasp_ungraspable.sim.depth import DepthCamera
from grasp_ungraspable.sim.twin import Twin

_PERIOD = 0.02  # the arm node's


def hidden_rig(seed: int, rig: Rig) -> Rig:
    """A rig that someone might build from this one's description."""
    uniform = np.random.default_rng([seed, 1]).uniform
    bin = replace(
        rig.bin,
        wall_x=rig.bin.wall_x + uniform(-0.02, 0.02),
        floor_z=rig.bin.floor_z + uniform(-0.02, 0.02),
        wall_height=max(rig.bin.wall_height + uniform(-0.01, 0.01), 0.01),
        centre_y=rig.bin.centre_y + uniform(-0.02, 0.02),
    )
    target = np.array([bin.wall_x - 0.1, bin.centre_y, bin.floor_z + 0.05])
    side, behind, above = np.sign(uniform(-1, 1)), *np.radians(uniform((15, 30), (45, 55)))
    direction = np.array([-np.sin(behind), side * np.cos(behind), np.tan(above)]) * np.cos(above)
    T = poses.look_at(target + uniform(0.6, 1.2) * direction, target + uniform(-0.05, 0.05, 3))
    T = T @ poses.pose(rotation=poses.from_rotvec((0, 0, uniform(-0.15, 0.15))))

    def scaled(values: tuple[float, ...], low: float, high: float) -> tuple[float, ...]:
        whole = np.exp(uniform(np.log(low), np.log(high)))
        return tuple((whole * uniform(0.8, 1.25, 7) * values).round(3).tolist())

    default = Arm()
    friction, damping, armature = (
        scaled(default.friction, 0.5, 2.5),
        scaled(default.damping, 1, 10),
        scaled(default.armature, 0.6, 1.8),
    )
    arm = Arm(friction, damping, armature, round(uniform(0, 0.08), 3))  # type: ignore[arg-type]
    # With the sensor's own 2 mm and 0.1%, this makes the 11 mm that a Kinect is allowed.
    return Rig(rig.robot, bin, camera.placed(rig.camera, T, uniform(-0.008, 0.008)), arm)


def errors(part: Part, measured: Rig, truth: Rig) -> dict[str, float]:
    """A calibration's `error_mm` against the truth, and what else there is to compare."""
    if part == "camera":
        T, T_true = measured.camera.T_base_camera, truth.camera.T_base_camera
        corners = camera.working_corners(truth.bin)
        moved = poses.transform(T @ poses.inverse(T_true), corners) - corners
        return {
            "error_mm": 1e3 * float(np.linalg.norm(moved, axis=1).max()),
            "error_degrees": float(np.degrees(poses.distance(T, T_true)[1])),
        }
    if part == "bin":
        floor, wall = (
            measured.bin.floor_z - truth.bin.floor_z,
            measured.bin.wall_x - truth.bin.wall_x,
        )
        return {
            "error_mm": 1e3 * max(abs(floor), abs(wall)),
            "centre_error_mm": 1e3 * abs(measured.bin.centre_y - truth.bin.centre_y),
        }
    # Steps that the calibration never made, from where an episode starts.
    starts = np.tile(panda.PAPER_HOME, (6, 1))
    steps = np.diff(motions.swings(60)[-7:], axis=0)
    targets = poses.displace(panda.tcp_pose(starts), steps)
    metres, share = response.mismatch(
        *(response.simulate(rig.arm, starts, targets) for rig in (measured, truth))
    )
    return {"error_mm": 1e3 * metres, "error_percent": 100 * share}


class TwinStation:
    """The twin as it truly is, behind an interlock that knows only the `believed` rig."""

    def __init__(self, truth: Rig, believed: Rig, seed: int) -> None:
        self.twin = Twin(objects.BOX_0, truth, seed)
        self.twin.conditions.gap = -1.0  # the bin is empty: its box lies beyond the wall
        self.twin.reset(motions.viewing_joints(truth.bin)[0] + (0.1, 0.2, 0, 0, 0, 0, 0))
        self.camera = DepthCamera(truth, None, seed, arm=surface.solids())
        self.interlock = Interlock(self.twin, believed)
        self._repeat = lambda: None

    def move(self, joints: Array) -> None:
        self._repeat = lambda: self.interlock.move(self.twin.time, self.twin.time, joints)
        self._repeat()

    def track(self, T_base_target: Array) -> float:
        self._repeat = lambda: self.interlock.track(self.twin.time, self.twin.time, T_base_target)
        self._repeat()
        return self.twin.time

    def guide(self) -> None:
        self.interlock.guide()

    def rest(self) -> None:
        self._repeat = lambda: None
        self.interlock.rest(self.twin.time)

    def watch(self, seconds: float) -> list[Sample]:
        samples = []
        for _ in range(max(round(seconds / _PERIOD), 1)):
            self.twin.advance(_PERIOD)
            self._repeat()
            state = self.interlock.update(self.twin.time)
            if self.interlock.fault or state is None:
                raise InputError(f"the arm stopped: {self.interlock.fault}")
            fields = state.joints, state.velocities, state.T_base_tcp, state.gripper_width
            samples.append(Sample(self.twin.time, *fields))
        return samples

    def look(self, count: int) -> tuple[list[Array], Lens]:
        samples = [self.watch(_PERIOD)[-1] for _ in range(count)]
        frames = [self.camera.render_metres(s.joints, s.gripper_width) for s in samples]
        return frames, self.camera.lens

"""Friction, damping, inertia, delay and the action scale, from steps in free space.

The controller's torque is known from the targets and the joints, and the links' dynamics from the
model. What is left over is linear in each joint's friction, damping and armature.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import mujoco
import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import lsq_linear

from grasp_ungraspable.calibrate import motions, response
from grasp_ungraspable.calibrate.response import TICK, TIMES, Step
from grasp_ungraspable.calibrate.result import Result
from grasp_ungraspable.calibrate.station import Sample
from grasp_ungraspable.control import guards
from grasp_ungraspable.core import kinematics, panda, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Arm, Rig
from grasp_ungraspable.sim import scene

MAX_MISMATCH = 0.15  # of a held-out step's travel
MAX_DELAY = 0.4
TRAINED_FRICTION = (0.5, 2.0)  # the shipped policies cope with this, times the published friction
_HELD_OUT = 5  # every fifth step
_WINDOW = 20  # ticks over which torques are averaged, so that no acceleration is differentiated
_SLIDING = 0.01  # rad/s; a slower joint may be stuck, and then its friction is unknown
_SETTLING = 0.03  # seconds after the target takes effect that a few samples cannot resolve
_JITTER = 0.04  # by which one target may come sooner or later than the rest
_PRIOR = 0.05  # the weight of the default arm, for what the motion does not show
_MAX_PACE_ERROR = 0.15
_GAINS = np.repeat(panda.STIFFNESS, 3)


def clipped(sample: Sample, T_base_target: Array, rig: Rig) -> str:
    """Why the arm's guards would alter this step, which would falsify the fit; empty if not."""
    tcp, space = sample.T_base_tcp, guards.workspace(rig.bin)
    verdict = guards.guard(sample.joints, tcp, T_base_target, tcp, space, rig.robot)[1]
    limits = ("", "the edge of the workspace", "a joint limit", "a virtual wall")
    return f"a step would come too near {limits[verdict]}" if verdict else ""


def fit(steps: Sequence[Step], rig: Rig) -> Result:
    held = steps[_HELD_OUT - 1 :: _HELD_OUT]
    used = [step for i, step in enumerate(steps) if (i + 1) % _HELD_OUT]
    if np.median([np.ptp(step.joints, axis=0).max() for step in steps]) < 0.01:
        raise InputError("the arm did not follow the steps: is its stop button pressed?")
    if abs((pace := _pace(steps)) - 1) > _MAX_PACE_ERROR:
        raise InputError(
            f"the joints move {pace:.2f} times as far as their velocities and stamps say, which "
            "would falsify the inertias: the robot's clock and this computer's must run alike"
        )
    torques = np.stack([_unexplained_torque(step) for step in used])
    velocities = np.stack([step.velocities for step in used])
    arm = Arm(delay=_onset(velocities))
    for _ in range(2):
        arm = _fit_joints(torques, velocities, arm.delay)
        arm = replace(arm, delay=_fit_delay(arm, used[:8]))

    measured = _measured(held)
    predicted, jitter = _lined_up(_simulated(arm, held), measured, -_JITTER, _JITTER)
    metres, share = response.mismatch(predicted, measured)
    default = _simulated(Arm(), held)
    scale = _action_scale(arm, rig)
    poor = ""
    if share > MAX_MISMATCH:
        poor = (
            f"the fitted arm misses held-out steps by {share:.0%}, over the {MAX_MISMATCH:.0%} "
            "limit: check that nothing touches the arm, and the end effector's mass in Desk"
        )
    return Result(
        "arm",
        replace(rig, arm=replace(arm, action_scale=scale)),
        1e3 * metres,
        poor,
        _picture(measured, predicted, default),
        "Steps that the fit did not see: how far the TCP has moved and turned.",
        {
            "held_out_percent": 100 * share,
            "default_arm_percent": 100 * response.mismatch(default, measured)[1],
            "delay_ms": 1e3 * arm.delay,
            "delay_jitter_ms": 1e3 * float(jitter.std()),
            "action_scale": scale,
        },
    )


def _pace(steps: Sequence[Step]) -> float:
    """The robot's seconds to one of the stamps'."""
    moved = np.ravel([step.joints[-1] - step.joints[0] for step in steps])
    claimed = np.ravel([step.velocities.sum(axis=0) * TICK for step in steps])
    return float(moved @ claimed / (claimed @ claimed + 1e-12))


def _measured(steps: Sequence[Step]) -> Array:
    return panda.tcp_pose(np.stack([step.joints for step in steps]))


def _simulated(arm: Arm, steps: Sequence[Step]) -> Array:
    starts = np.stack([step.joints[0] for step in steps])
    return response.simulate(arm, starts, np.stack([step.T_base_target for step in steps]))


def _unexplained_torque(step: Step) -> Array:
    """The controller's torque (ticks, 7), less what moving the bare links takes."""
    chain = kinematics.frames(step.joints)
    J = kinematics.jacobian(chain)
    error = poses.difference(chain[:, -1], step.T_base_target)
    wrench = _GAINS * error - 2 * np.sqrt(_GAINS) * poses.rotate(J, step.velocities)
    torques = poses.rotate(J.swapaxes(1, 2), wrench)
    model, data = _links()
    accelerations, needed = np.gradient(step.velocities, TICK, axis=0), np.zeros(model.nv)
    for i, torque in enumerate(torques):
        data.qpos[:7], data.qvel[:7], data.qacc[:7] = (
            step.joints[i],
            step.velocities[i],
            accelerations[i],
        )
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
            stage(model, data)
        mujoco.mj_rne(model, data, 1, needed)
        torque -= needed[:7]
    return torques


@cache
def _links() -> tuple[mujoco.MjModel, mujoco.MjData]:
    model = scene.build(scene.FAST)
    model.opt.gravity = 0  # the robot carries its own weight
    return model, mujoco.MjData(model)


def _onset(velocities: Array) -> float:
    """Roughly the delay: when the joints' velocities first leave what they were."""
    change = np.linalg.norm(velocities - velocities[:, :1], axis=-1).mean(axis=0)
    return min(float(TIMES[np.argmax(change > 0.25 * change.max())]), MAX_DELAY)


def _fit_joints(torques: Array, velocities: Array, delay: float) -> Arm:
    first = int((delay + _SETTLING) / TICK) + 1
    ticks = np.arange(first, len(TIMES) - _WINDOW, _WINDOW // 4)[:, None] + np.arange(_WINDOW)
    accelerations = np.gradient(velocities, TICK, axis=1)
    v, a, torque = (
        x[:, ticks].reshape(-1, _WINDOW, 7) for x in (velocities, accelerations, torques)
    )
    sliding: Array = np.asarray((v > _SLIDING).all(axis=1) | (v < -_SLIDING).all(axis=1))
    terms = np.stack([np.sign(v), v, a], axis=-1).mean(axis=1)
    default, fitted = Arm(), []
    for j, prior in enumerate(
        zip(default.friction, default.damping, default.armature, strict=True)
    ):
        A = np.vstack([terms[sliding[:, j], j], _PRIOR * np.eye(3)])
        b = np.hstack([torque[sliding[:, j], :, j].mean(axis=1), _PRIOR * np.array(prior)])
        fitted.append(lsq_linear(A, b, bounds=((0, 0, 0.01), 20)).x)
    friction, damping, armature = map(tuple, np.round(fitted, 3).T.tolist())
    return Arm(friction, damping, armature, delay)


def _fit_delay(arm: Arm, steps: Sequence[Step]) -> float:
    early = arm.delay + 0.25 > TIMES  # later on, an error in the friction would pass for delay
    prompt, measured = _simulated(replace(arm, delay=0.0), steps), _measured(steps)
    delays = _lined_up(prompt[:, early], measured[:, early], 0, MAX_DELAY)[1]
    return round(float(delays.mean()), 3)


def _lined_up(simulated: Array, measured: Array, low: float, high: float) -> tuple[Array, Array]:
    """Each simulated step, put off by the seconds that best lay it on the measured; and those."""
    shifts, count = np.arange(round(low / TICK), round(high / TICK) + 1), measured.shape[1]
    ticks = np.clip(np.arange(count) - shifts[:, None], 0, count - 1)
    gaps = simulated[..., :3, 3][:, ticks] - measured[:, None, :, :3, 3]
    best = (gaps**2).sum(axis=(2, 3)).argmin(axis=1)
    return simulated[np.arange(len(best))[:, None], ticks[best]], TICK * shifts[best]


def _action_scale(arm: Arm, rig: Rig) -> float:
    """1 while a policy's steps carry this arm as far as they carried some arm in training.
    Beyond that, the scale that makes up the difference.
    """
    starts = np.tile(motions.viewing_joints(rig.bin)[0], (4, 1))
    shifts = 0.7 * motions.STEP[0] * np.array([(1, 0, 0), (-1, 0, 0), (0, 0, 1), (0, 0, -1)])
    T_base_start = panda.tcp_pose(starts)

    def reach(arm: Arm) -> float:
        """The share of a step that is made by the time of the next."""
        after = response.simulate(arm, starts, poses.pose(shifts) @ T_base_start)[:, int(1 / TICK)]
        return float(((after - T_base_start)[:, :3, 3] * shifts).sum() / (shifts**2).sum())

    friction = np.array(panda.JOINT_FRICTION)
    trained = [reach(Arm(tuple(friction * factor))) for factor in (*TRAINED_FRICTION, 1.0)]
    own = reach(arm)
    return round(float(np.clip(1 + np.clip(own, min(trained), max(trained)) - own, 0.5, 2)), 2)


def _picture(measured: Array, predicted: Array, default: Array) -> Figure:
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    axes = figure.subplots(2, 4, sharex=True, sharey="row")
    lines = {
        "measured": (measured, "k-"),
        "fitted": (predicted, "C1--"),
        "default": (default, "C0:"),
    }
    for label, (T, style) in lines.items():
        metres, radians = poses.distance(T[:, :1], T)
        for i, (shift, turn) in enumerate(axes.T):
            shift.plot(TIMES, 1e3 * metres[i], style, label=label)
            turn.plot(TIMES, np.degrees(radians[i]), style)
            turn.set_xlabel("seconds")
    axes[0, 0].set_ylabel("mm")
    axes[1, 0].set_ylabel("degrees")
    axes[0, 0].legend()
    return figure

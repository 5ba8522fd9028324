"""The arm's response to a step of its target: as measured, and as the twin would give it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from grasp_ungraspable.calibrate.station import Sample
from grasp_ungraspable.core import objects, panda, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Arm, Bin, Rig
from grasp_ungraspable.sim import conditions, scene
from grasp_ungraspable.sim.world import World

TICK = 0.005
TIMES = np.arange(0, 1.25, TICK)  # since the target was sent
_MAX_GAP = 0.25  # seconds between samples


@dataclass(frozen=True)
class Step:
    """Joints and their velocities (len(TIMES), 7) after a target was sent."""

    T_base_target: Array
    joints: Array
    velocities: Array

    @classmethod
    def of(cls, sent: float, T_base_target: Array, samples: Sequence[Sample]) -> "Step":
        times, first = np.unique([sample.stamp - sent for sample in samples], return_index=True)
        gap = np.diff([min(times[0], 0), *times, max(times[-1], TIMES[-1])]).max()
        if gap > _MAX_GAP:
            raise InputError(f"the arm's joint states paused for {gap:.2f} s during a step")
        # Each by itself: stamps jitter, so differences of positions would make poor velocities.
        states = [(samples[i].joints, samples[i].velocities) for i in first]
        even = PchipInterpolator(times, states)(TIMES.clip(times[0], times[-1]))
        return cls(T_base_target, even[:, 0], even[:, 1])


def simulate(arm: Arm, starts: Array, T_base_targets: Array) -> Array:
    """The TCP's poses (n, len(TIMES), 4, 4) on fine physics, from rest at joints (n, 7)."""
    rows = np.arange(len(starts))
    world = World(len(rows), scene.FINE)
    out_of_reach = Rig(bin=Bin(floor_z=-0.5), arm=replace(arm, delay=0.0))
    world.reset(rows, conditions.nominal(len(rows), objects.BOX_0, out_of_reach), starts)
    world.set_target(T_base_targets)
    joints = np.concatenate([starts[:, None], world.advance_watching(TIMES[-1], rows)[0]], axis=1)
    ticks = np.round(np.maximum(TIMES - arm.delay, 0) / scene.FINE.timestep).astype(int)
    return panda.tcp_pose(joints[:, ticks])


def mismatch(T_base_tcp: Array, T_base_reference: Array) -> tuple[float, float]:
    """The worst moment of a step in metres and as a share of its travel, each averaged over the
    steps. The share is the position's or the rotation's, whichever is worse.
    """
    metres, radians = (d.max(axis=1) for d in poses.distance(T_base_tcp, T_base_reference))
    travel = [d.max(axis=1) for d in poses.distance(T_base_reference[:, :1], T_base_reference)]
    shares = np.stack([metres, radians]) / np.maximum(travel, 1e-4)
    return float(metres.mean()), float(shares.mean(axis=1).max())

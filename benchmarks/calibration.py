"""Calibrate hidden rigs in the twin, then grasp on each with nothing but what was measured.

The grasps see the box through the same camera, with the same faults, and through the tracker.
Exits non-zero if a target is missed.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from grasp_ungraspable import Policy, Rig
from grasp_ungraspable.calibrate import surface, twin
from grasp_ungraspable.calibrate.procedures import Procedure
from grasp_ungraspable.control import lift
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.perception.messages import Frame
from grasp_ungraspable.perception.session import Session
from grasp_ungraspable.sim.depth import DepthCamera
from grasp_ungraspable.sim.twin import Twin

TARGETS = {
    ("camera", "error_mm"): 2.0,
    ("camera", "error_degrees"): 0.3,
    ("bin", "error_mm"): 2.0,
    ("arm", "error_percent"): 10.0,
}
LIFTED = 0.95
RATE = 5  # frames a second


def calibrate(truth, seed):
    rig = Rig()
    procedure = Procedure(twin.TwinStation(truth, rig, seed), confirm=lambda _: None)
    for part in ("camera", "bin", "arm"):
        result = procedure.run(part, rig)
        if result.poor:
            raise InputError(result.poor)
        rig = result.rig
    return rig


def lifts(policy, rig, world, camera):
    episode, session = policy.start(BOX_0, rig=rig, seconds=30), Session(BOX_0, rig)
    world.home = episode.home
    world.reset()
    while True:
        for _ in range(round(episode.period * RATE)):  # the last frame is 0.2 s old when it is used
            state = world.state()
            depth = camera.render_metres(state.joints, state.gripper_width, world.T_base_object)
            frame = Frame(depth, camera.lens, round(world.time * 1e9))
            update = session.track(frame, (*state.joints, state.gripper_width))
            world.advance(1 / RATE)
        state = world.state()
        command = episode.step(state.joints, state.T_base_tcp, update.T_base_object)
        if command.gave_up:
            return False
        if command.close_gripper:
            break
        world.set_target(command.T_base_target)
    world.grip(close=True)
    for seconds in np.arange(-lift.CLOSE_SECONDS, lift.LIFT_SECONDS + lift.HOLD_SECONDS, 0.05):
        world.set_target(lift.lift_target(command.T_base_target, seconds))
        world.advance(0.05)
    return world.clearance >= lift.SUCCESS_CLEARANCE


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rigs", type=int, default=20)
    parser.add_argument("--episodes", type=int, default=5, help="on each rig")
    parser.add_argument("--seed", type=int, default=0, help="the first rig's")
    parser.add_argument("--keep", type=Path, help="a folder of calibrated rigs, reused if there")
    args = parser.parse_args()
    policy, rows, lifted = Policy.load(), [], 0
    for seed in range(args.seed, args.seed + args.rigs):
        truth, errors, count, note = twin.hidden_rig(seed, Rig()), [np.inf] * len(TARGETS), 0, ""
        try:
            kept = args.keep and args.keep / f"{seed}.yaml"
            rig = Rig.load(kept) if kept and kept.exists() else calibrate(truth, seed)
            if kept:
                rig.save(kept)
            errors = [twin.errors(part, rig, truth)[name] for part, name in TARGETS]
            world = Twin(BOX_0, truth, seed)
            camera = DepthCamera(truth, BOX_0, seed, arm=surface.solids())
            count = sum(lifts(policy, rig, world, camera) for _ in range(args.episodes))
        except InputError as error:  # a refusal is a failure
            note = str(error)
        rows.append(errors)
        lifted += count
        place = np.round(truth.camera.position, 2)
        print(
            f"rig {seed}, camera at {place}: {np.round(errors, 2)}, {count} lifted",
            note,
            flush=True,
        )
    for (part, name), errors in zip(TARGETS, np.transpose(rows), strict=True):
        print(f"{part} {name}: median {np.median(errors):.2f}, worst {errors.max():.2f}")
    print(f"lifted {lifted} of {args.rigs * args.episodes}")
    accurate = (np.array(rows) <= list(TARGETS.values())).all()
    return 0 if accurate and lifted >= LIFTED * args.rigs * args.episodes else 1


if __name__ == "__main__":
    sys.exit(main())

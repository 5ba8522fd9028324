"""Lift and put down the box with the real launch's graph, with only the robot and camera simulated.

Each episode is a fresh launch, a process for each node. With frankapy on the wall clock, a second
episode then has its `panda` node killed, to time the watchdog. With --calibrate, the `calibrate`
command instead measures a hidden rig through each driver. franky-sim needs a namespace:
unshare -n sh -c 'ip link set lo up; python benchmarks/real_launch.py'
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "test"))

from standins.bench import rig_for
from standins.rehearsal import rehearsal

from grasp_ungraspable.calibrate import twin
from grasp_ungraspable.control import lift
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.nodes import interface

WATCHDOG_SECONDS = 1.5
DEVICES = (interface.ARM_STATUS, interface.CAMERA_STATUS)


def episode(driver: str, seed: int, wall_clock: bool) -> bool:
    with (
        tempfile.TemporaryDirectory() as folder,
        rehearsal(driver, Path(folder), seed, wall_clock) as far,
    ):
        far.start()
        far.run(5, lambda: far.phase != "idle")
        far.run(60, lambda: far.phase in ("holding", "idle", "fault"))
        height, steps = far.robot.clearance, far.controller.values["step"]
        passed = far.phase == "holding" and height > lift.SUCCESS_CLEARANCE
        report = f"{far.controller.message} after {steps} steps, {height * 100:.1f} cm up"
        if passed:
            far.ask(interface.RELEASE)
            far.run(60, lambda: far.phase in ("idle", "fault"))
            passed = far.phase == "idle" and far.robot.clearance < 0.005
            report += f"; released: {far.controller.message}"
        if passed and wall_clock and driver == "frankapy":
            far.start()
            assert far.run(30, lambda: far.phase == "pivoting"), far.controller
            far.processes["panda"].kill()
            killed = far.now()
            passed = far.run(WATCHDOG_SECONDS, lambda: not far.robot.in_control)
            report += f"; skill ended {far.now() - killed:.2f} s after SIGKILL"
    print(f"{driver}, seed {seed}: {'pass' if passed else 'FAIL'}: {report}", flush=True)
    return passed


def calibration(driver: str, seed: int, parts: list[str]) -> bool:
    truth = twin.hidden_rig(seed, rig_for(driver))
    with (
        tempfile.TemporaryDirectory() as folder,
        rehearsal(driver, Path(folder), seed, wall_clock=True, truth=truth) as far,
    ):
        kept = Path(folder, "rig.yaml")
        command = [sys.executable, "-m", "grasp_ungraspable", "calibrate", *parts]
        assert far.run(60, lambda: all(map(far.publishers_of, DEVICES)))
        with subprocess.Popen(
            [*command, "--rig", kept, "--out", Path(folder, "out")], stdin=subprocess.PIPE
        ) as calibrate:
            calibrate.stdin.write(b"y\n" * 3)
            calibrate.stdin.close()
            far.run(600, lambda: calibrate.poll() is not None)
        rig = Rig.load(kept)
    # franky-sim's arm is its own, and not the hidden rig's.
    known = [part for part in parts if (driver, part) != ("franky", "arm")]
    errors = {part: round(twin.errors(part, rig, truth)["error_mm"], 2) for part in known}
    passed = not calibrate.returncode and max(errors.values(), default=0) < 2
    print(f"{driver}, seed {seed}: {'pass' if passed else 'FAIL'}: mm off {errors}, {rig.arm}")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drivers", nargs="+", default=["frankapy", "franky"])
    parser.add_argument("--episodes", type=int, default=2, help="for each driver")
    parser.add_argument("--seed", type=int, default=100, help="of the first episode")
    parser.add_argument("--wall-clock", action="store_true", help="needs two idle cores")
    parser.add_argument("--calibrate", nargs="+", metavar="PART", help="always on the wall clock")
    args = parser.parse_args()
    seeds = range(args.seed, args.seed + args.episodes)
    passes = [
        calibration(driver, seed, args.calibrate)
        if args.calibrate
        else episode(driver, seed, args.wall_clock)
        for driver in args.drivers
        for seed in seeds
    ]
    print(f"{sum(passes)} of {len(passes)} passed")
    return int(not all(passes))


if __name__ == "__main__":
    sys.exit(main())

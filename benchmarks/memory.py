"""Resident memory over an hour of episodes, with every node in one process and recording."""

import argparse
import io
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from resource import getpagesize

import numpy as np

from grasp_ungraspable.core.rig import Camera, Rig
from grasp_ungraspable.nodes import runs
from grasp_ungraspable.nodes.lockstep import Lockstep

MAX_GROWTH = 10.0  # MB an hour, which is the allocator's own wander
WARM_UP = 0.15  # of the run


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * getpagesize() / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--mode", default="nfov_binned", help="the camera's depth mode")
    args = parser.parse_args()
    sizes = []
    with tempfile.TemporaryDirectory() as folder:
        Rig(camera=Camera(mode=args.mode)).save(rig := Path(folder, "rig.yaml"))
        options = runs.TwinOptions(rig=str(rig), out=folder, episodes=0)
        with (
            redirect_stdout(io.StringIO()),
            Lockstep(runs.twin_graph(options, lockstep=True)) as run,
        ):
            for minute in range(args.minutes):
                run.run(60)
                sizes.append(resident_megabytes())
                print(f"minute {minute + 1}: {sizes[-1]:.1f} MB", file=sys.stderr)
            log = run.nodes["trial"].log
    steady = sizes[int(WARM_UP * len(sizes)) :]
    growth = np.polyfit(np.arange(len(steady)) / 60, steady, 1)[0]
    print(f"{log.successes} of {log.episodes} episodes lifted in {args.minutes} minutes")
    print(f"{steady[0]:.0f} MB after warming up, {steady[-1]:.0f} MB at the end")
    print(f"growth: {growth:+.1f} MB an hour")
    return bool(growth > MAX_GROWTH)


if __name__ == "__main__":
    sys.exit(main())

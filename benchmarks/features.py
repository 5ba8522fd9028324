"""Every feature through each interface that users call, on a small input and ten times as much.

    python benchmarks/features.py [--seed S] [WORD ...]     # words choose rows

Each cell is a process of its own. A command is timed whole, and Python after its imports. It prints
a Markdown table, and exits non-zero if time or memory grew faster than the work.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WORKLOADS = Path(__file__).with_name("workloads.py")
SLACK = 1.25  # on tenfold growth, for the noise of single runs

# Feature, interface, the small amount, its unit, and the command. Any other than the product's
# names a function of workloads.py. `{input}` is a file that `make_NAME` there has prepared.
ROWS = (
    ("Start-up", "command", 1, "`--help`", "$ --help"),
    ("Start-up", "Python", 1, "`Policy.load`", "load"),
    ("Demo", "command", 1, "episodes", "$ demo --episodes {n} {run}"),
    ("Demo", "ROS topics", 1, "episodes, a process a node", "graph"),
    ("Demo, peg", "command", 1, "episodes", "$ demo --task peg --episodes {n} {run}"),
    ("Policy", "Python", 300, "steps", "policy"),
    ("Simulation", "Gymnasium", 300, "steps", "single"),
    ("Simulation", "Gymnasium, vector", 64, "environments, 20 steps", "vector"),
    ("Simulation, peg", "Gymnasium, vector", 64, "environments, 50 steps", "tabletop"),
    ("Training", "command", 6400, "steps", "$ train nominal --steps {n} --set patience=0 {quick}"),
    ("Evaluation", "command", 30, "episodes", "$ evaluate nominal --episodes {n} {run}"),
    ("Evaluation, peg", "command", 200, "episodes", "$ evaluate peg --episodes {n} {run}"),
    ("Tracking", "Python", 370, "kilopixels, 300 frames", "tracker"),
    ("Tracking", "ROS topics", 370, "kilopixels, 100 frames", "camera"),
    ("Adding a scan", "command", 200, "thousand points", "$ object add {scan} --out {out}"),
    ("Importing meshes", "command", 2, "meshes", "$ object import {meshes} --out {out}"),
    ("Recording", "Python", 6, "seconds at 30 Hz", "record"),
    ("Replay", "command", 6, "seconds at 30 Hz", "$ replay {bag} --out {out}"),
    ("Calibration", "command", 100, "kilopixels", "$ calibrate camera bin arm --twin {rig} {run}"),
    ("Report", "Python", 100, "episodes", "report"),
)


def cell(command: str, n: int, seed: int) -> tuple[float, float]:
    """Seconds, and the megabytes of the largest process."""
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "XDG_CONFIG_HOME": folder}

        def workload(name: str) -> list[str]:
            return [sys.executable, str(WORKLOADS), name, str(n), str(seed), folder]

        fields = {"n": n, "out": f"{folder}/out", "run": f"--seed {seed} --out {folder}/out"}
        fields["quick"] = f"--set confirming_episodes=0 {fields['run']}"
        for name in ("scan", "meshes", "bag", "rig"):
            if f"{{{name}}}" in command:
                fields[name] = subprocess.check_output(workload(f"make_{name}"), text=True)
        first, *words = command.format(**fields).split()
        product = [sys.executable, "-m", "grasp_ungraspable", *words]
        began = time.perf_counter()
        with subprocess.Popen(
            product if first == "$" else workload(first),
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
    if status:
        sys.exit(f"`{command}` failed for {n}:\n{printed}")
    return seconds if first == "$" else float(printed.split()[-1]), usage.ru_maxrss / 1024


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the rows that have one of these")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print("| Feature | Interface | Input | Small | Ten times |\n|---|---|---|---|---|")
    superlinear = False
    for feature, interface, n, unit, command in ROWS:
        if args.words and not any(
            w.lower() in f"{feature} {interface}".lower() for w in args.words
        ):
            continue
        sizes = (n,) if feature == "Start-up" else (n, 10 * n)
        cells = [cell(command, size, args.seed) for size in sizes]
        superlinear |= any(b > 10 * SLACK * a for a, b in zip(cells[0], cells[-1], strict=True))
        amount = unit if len(sizes) == 1 else f"{n:,} and {10 * n:,} {unit}"
        shown = [
            f"{s:.2f} s, {mb:.0f} MB" if s < 10 else f"{s:.0f} s, {mb:.0f} MB" for s, mb in cells
        ]
        print("|", " | ".join([feature, interface, amount, *shown, ""][:5]), "|", flush=True)
    return superlinear


if __name__ == "__main__":
    sys.exit(main())

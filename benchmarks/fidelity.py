"""How far the twins' TCP strays from a torque-level controller's, replaying Box-0's pivots."""

import sys
from pathlib import Path

import numpy as np

from grasp_ungraspable import Policy

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from test_twin_physics import scraping, script, worst_errors


def main() -> None:
    policy = Policy.load("plain")  # whose observation the test's pivots give
    acts = {"scripted": script, "scraping": scraping, "policy": lambda _, seen: policy.act(seen)}
    for name, act in acts.items():
        errors = 1000 * np.array([worst_errors(seed, act) for seed in range(100, 110)])
        for twin, each in zip(("fast", "sticking", "fine"), errors.T, strict=True):
            print(f"{name}, {twin}: median {np.median(each):.1f} mm, worst {each.max():.1f} mm")


if __name__ == "__main__":
    main()

"""`demo --task`: episodes of a tabletop task on fine physics, with films of the first few."""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from grasp_ungraspable.cli import tabletop
from grasp_ungraspable.control.adaptive.senses import PERIOD
from grasp_ungraspable.core import files, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.recording import animation
from grasp_ungraspable.recording.page import Page
from grasp_ungraspable.recording.tabletop_studio import TabletopStudio
from grasp_ungraspable.sim.tabletop import wrist
from grasp_ungraspable.sim.tabletop.task import Task

_FILMS, _PICTURES = 3, 30  # at most


class _Frame(NamedTuple):
    joints: Array
    T_base_object: Array
    depth: Array


class _Camera:
    def __init__(self) -> None:
        self._studios: dict[int, tuple[str, TabletopStudio]] = {}
        self._frames: dict[int, list[_Frame]] = defaultdict(list)
        self._over: set[int] = set()

    def watch(self, task: Task) -> None:
        bench = task.bench
        for i in task.all[:_FILMS]:
            if i not in self._studios:
                item, k = bench.items[i], bench.scale[i]
                fixture = [poses.transform(bench.T_base_fixture[i], h * k) for h in item.fixture]
                goal = None if fixture else task.T_base_goal[i, :3, 3]
                caption = f"{item.name}, at {k:.2f} of its size and {bench.mass[i]:.2f} kg"
                self._studios[i] = (
                    caption,
                    TabletopStudio([h * k for h in item.hulls], fixture, goal),
                )
            if task.age[i] != len(self._frames[i]) + 1:
                self._over.add(i)
            if i not in self._over:
                (depth,) = wrist.render(bench, np.array([i]))
                self._frames[i].append(
                    _Frame(bench.joints[i].copy(), bench.T_base_object[i].copy(), depth)
                )

    def illustrate(self, page: Page, folder: Path) -> None:
        for i, (caption, studio) in self._studios.items():
            stride = -(-len(self._frames[i]) // _PICTURES)
            pictures = [
                studio.with_depth(studio.picture(joints[:7], joints[7:].sum(), T), depth)
                for joints, T, depth in self._frames[i][::-stride][::-1]
            ]
            film = animation.webp(pictures, 2 * stride * PERIOD)
            files.write_atomically(folder / f"episode-{i + 1}.webp", film)
            page.image(film, "webp", f"{caption}. Half speed, with the wrist's depth image.")


def run(args: argparse.Namespace) -> int:
    if given := [
        f"--{name}"
        for name in ("object", "mass", "friction", "grasp", "record")
        if getattr(args, name)
    ]:
        raise InputError(f"{given[0]} is for occluded grasping, and does not go with --task")
    camera = _Camera()
    return tabletop.evaluate(args, args.task, True, camera.watch, camera.illustrate)

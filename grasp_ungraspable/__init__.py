"""Pick up a flat, wide object with a Franka Panda by pivoting it against a wall."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grasp_ungraspable.control.policy import Policy
    from grasp_ungraspable.core.objects import Box
    from grasp_ungraspable.core.rig import Bin, Rig
    from grasp_ungraspable.perception.tracker import Tracker

__all__ = ["Bin", "Box", "Policy", "Rig", "Tracker"]

# Loaded on first use, so that a policy does not wait for Open3D, nor `--help` for anything.
_MODULES = {
    "Bin": "core.rig",
    "Box": "core.objects",
    "Policy": "control.policy",
    "Rig": "core.rig",
    "Tracker": "perception.tracker",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

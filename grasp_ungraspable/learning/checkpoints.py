"""A run's checkpoint.pt: tensors and plain data, which load without running pickled code."""

import io
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from grasp_ungraspable.core import files, settings
from grasp_ungraspable.core.errors import InputError

NAME, VERSION = "checkpoint.pt", 1


def write(folder: Path, state: Mapping[str, Any]) -> None:
    content = io.BytesIO()
    torch.save({"version": VERSION, **state}, content)
    files.write_atomically(folder / NAME, content.getvalue())


def read(folder: Path) -> dict[str, Any]:
    path = folder / NAME
    if not path.is_file():
        raise InputError(f"there is no {path} to resume from")
    try:
        state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, pickle.UnpicklingError, EOFError, OSError):
        raise InputError(f"{path} is damaged, or is not a checkpoint") from None
    settings.take_version(state, VERSION, path)
    return state

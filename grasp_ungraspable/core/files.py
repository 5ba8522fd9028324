"""Where the product's files live, and how results reach the disk."""

import json
import os
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from grasp_ungraspable.core.errors import InputError

DATA_VARIABLE = "GRASP_UNGRASPABLE_DATA"
_RESULTS = ("summary.json", "report.html", "bag", "policy.json", "checkpoint.pt", "poses.csv")


def shipped(folder: str) -> Path:
    """A folder that comes with the product, such as `policies`: in the checkout, or installed."""
    package = Path(__file__).resolve().parents[1]
    prefixes = (prefix / "share" / package.name for prefix in package.parents)
    for root in (package.parent, *prefixes):
        if (root / "package.xml").is_file():
            return root / folder
    raise InputError(f"the installation at {package} has no {folder} folder: reinstall it")


def config_folder() -> Path:
    """Where a user's own rigs and objects go."""
    root = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(root) / "grasp_ungraspable"


def outside_data(name: str) -> Path | None:
    """A file or folder of other people's data, or None if the user has not provided it."""
    root = os.environ.get(DATA_VARIABLE)
    return Path(root, name) if root and Path(root, name).exists() else None


def new_run_folder(out: Path | str | None, command: str) -> Path:
    """Create the folder for a run's results, never on top of another run's."""
    try:
        if not out:
            Path("runs").mkdir(exist_ok=True)
            prefix = f"{command}-{time.strftime('%Y%m%d-%H%M%S')}-"
            return Path(tempfile.mkdtemp(prefix=prefix, dir="runs"))
        folder = Path(out).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write to the folder {out or 'runs'}: {error.strerror}") from None
    for name in _RESULTS:
        if (folder / name).exists():
            raise InputError(f"{folder} holds another run's {name}: choose another folder")
    return folder


def write_atomically(path: Path, content: bytes) -> None:
    """After a kill at any moment, the file is either as it was or whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, data: Mapping[str, Any]) -> None:
    """Write JSON atomically. NumPy scalars and arrays are welcome."""
    text = json.dumps(data, indent=2, default=lambda value: value.tolist())
    write_atomically(path, text.encode() + b"\n")

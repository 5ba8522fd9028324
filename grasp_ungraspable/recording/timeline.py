"""What a tracker made of each frame, packed so that hours of it take a few megabytes."""

from dataclasses import astuple, fields

import numpy as np

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception.quality import TRACKING, Fit
from grasp_ungraspable.perception.session import Update

FIT_FIELDS = tuple(field.name for field in fields(Fit))
_SAME_MOMENT = 2_000_000  # ns
_ROW = np.dtype(
    [
        ("stamp", "i8"),
        ("latency", "f4"),  # seconds from capture to the bag
        ("milliseconds", "f4"),
        ("status", "u2"),  # an index of `statuses`
        ("reset", "?"),
        ("arm", "f8", 8),  # NaN if unknown, like the next two
        ("pose", "f8", 7),
        ("fit", "f4", len(FIT_FIELDS)),
    ]
)


class Timeline:
    def __init__(self) -> None:
        self._packed = bytearray()
        self._codes = {TRACKING: 0}

    def add(self, update: Update, logged_ns: int) -> None:
        code = self._codes.setdefault(update.status, len(self._codes) % 2**16)
        latency = (logged_ns - update.stamp_ns) / 1e9
        known = (update.arm, update.pose, update.fit and astuple(update.fit))
        row = (update.stamp_ns, latency, update.milliseconds, code, update.reset)
        self._packed += np.array((*row, *(value or np.nan for value in known)), _ROW).tobytes()

    def __len__(self) -> int:
        return len(self._packed) // _ROW.itemsize

    @property
    def rows(self) -> Array:
        """Nothing can be added while these are held."""
        return np.frombuffer(self._packed, _ROW)

    @property
    def statuses(self) -> list[str]:
        return list(self._codes)

    @property
    def tracked(self) -> Array:
        return self.rows[self.rows["status"] == 0]

    def losses(self) -> list[tuple[int, int, str]]:
        """Each stretch with no pose: its first row, the row after its last, and the usual cause."""
        status = self.rows["status"]
        edges = np.flatnonzero(np.diff(status != 0, prepend=False, append=False)).reshape(-1, 2)
        return [(a, b, self.statuses[np.bincount(status[a:b]).argmax()]) for a, b in edges.tolist()]

    def to_csv(self) -> bytes:
        header = ",".join(("stamp,x,y,z,qx,qy,qz,qw", *FIT_FIELDS))
        text = bytearray(f"{header}\n".encode())
        for row in self.tracked:
            stamp = "{}.{:09d}".format(*divmod(int(row["stamp"]), 10**9))
            numbers = (*map(repr, row["pose"].tolist()), *(f"{value:.4g}" for value in row["fit"]))
            text += f"{stamp},{','.join(numbers)}\n".encode()
        return bytes(text)


def difference(ours: Timeline, theirs: Timeline, symmetries: Array) -> tuple[Array, Array, Array]:
    """The stamps at which both have a pose, and the metres and radians between those poses."""
    a, b = ours.tracked, theirs.tracked
    if not (len(a) and len(b)):
        return np.zeros(0, int), np.zeros(0), np.zeros(0)
    order = np.argsort(b["stamp"])
    after = np.searchsorted(b["stamp"][order], a["stamp"] - _SAME_MOMENT).clip(max=len(b) - 1)
    paired = np.abs(b["stamp"][order[after]] - a["stamp"]) <= _SAME_MOMENT
    if not paired.any():
        return np.zeros(0, int), np.zeros(0), np.zeros(0)
    pairs = a["pose"][paired], b["pose"][order[after[paired]]]
    T_a, T_b = (poses.from_quaternion(pose[:, :3], pose[:, 3:]) for pose in pairs)
    turns = np.min(
        [np.linalg.norm(poses.difference(T_a @ T, T_b)[:, 3:], axis=1) for T in symmetries], axis=0
    )
    return a["stamp"][paired], poses.distance(T_a, T_b)[0], turns

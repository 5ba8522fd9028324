"""Writing a rosbag2 in MCAP, without ROS, so that a kill or a full disk costs little."""

import errno
import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcap.writer import Writer

from grasp_ungraspable.core import files, settings
from grasp_ungraspable.recording.bag import types

PART_BYTES = 2**30
PART_FLUSHES = 2500  # each adds 2 kB to an index that is held in memory until the part is closed
RESERVE_BYTES = 200 * 2**20  # left free for the run's report, and for the rest of the computer
_METADATA_VERSION = 5  # Humble's own, which every later release reads


def _offered_qos(latched: bool) -> str:
    never = "{sec: 9223372036, nsec: 854775807}"
    return (
        f"- {{history: 1, depth: 10, reliability: 1, durability: {1 if latched else 2},"
        f" deadline: {never}, lifespan: {never}, liveliness: 1, liveliness_lease_duration: {never},"
        " avoid_ros_namespace_conventions: false}"
    )


class BagWriter:
    """Call `add_topic` before a topic's first `write`, and `flush` as often as may be lost.

    Any call raises OSError when the disk is full. `close` is safe after that.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.folder = folder
        self.counts: Counter[str] = Counter()
        self._topics: dict[str, tuple[str, bool]] = {}
        self._latest: dict[str, bytes] = {}  # of each latched topic
        self._parts: list[dict[str, Any]] = []
        self._closed_bytes = 0
        self._open_part()

    @property
    def bytes_written(self) -> int:
        return self._closed_bytes + (0 if self._file.closed else self._file.tell())

    def add_topic(self, name: str, type_name: str, latched: bool = False) -> None:
        self._topics[name] = type_name, latched

    def write(self, topic: str, time: int, cdr: bytes) -> None:
        type_name, latched = self._topics[topic]
        if topic not in self._channels:
            definition = types().generate_msgdef(type_name, ros_version=2)[0]
            schema = self._mcap.register_schema(type_name, "ros2msg", definition.encode())
            qos = {"offered_qos_profiles": _offered_qos(latched)}
            self._channels[topic] = self._mcap.register_channel(topic, "cdr", schema, qos)
        self._mcap.add_message(self._channels[topic], time, cdr, time)
        self.counts[topic] += 1
        part = self._parts[-1]
        part["first"], part["last"] = min(part.get("first", time), time), max(part["last"], time)
        part["count"] += 1
        if latched:
            self._latest[topic] = cdr

    def write_message(self, topic: str, time: int, message: Any) -> None:
        """Write one of `bag.types()`'s messages."""
        self.write(topic, time, bytes(types().serialize_cdr(message, self._topics[topic][0])))

    def flush(self) -> None:
        self._mcap.flush()
        if shutil.disk_usage(self.folder).free < RESERVE_BYTES:
            raise OSError(errno.ENOSPC, f"under {RESERVE_BYTES >> 20} MB is left on the disk")
        self._flushes += 1
        if self._file.tell() > PART_BYTES or self._flushes >= PART_FLUSHES:
            time = self._parts[-1]["last"]
            self._close_part()
            self._open_part()
            for topic, cdr in list(self._latest.items()):  # so that each part stands alone
                self.write(topic, time, cdr)

    def close(self) -> None:
        """Write the index and metadata.yaml. Without room for them the bag is as a killed one."""
        with suppress(OSError):
            if not self._file.closed:
                self._close_part()
            files.write_atomically(self.folder / "metadata.yaml", self._metadata().encode())

    def _open_part(self) -> None:
        name = f"{self.folder.name}_{len(self._parts)}.mcap"
        self._file = (self.folder / name).open("xb")
        self._parts.append({"path": name, "last": 0, "count": 0})
        self._channels: dict[str, int] = {}
        self._flushes = 0
        self._mcap = Writer(self._file)
        self._mcap.start(profile="ros2")
        self._mcap.flush()

    def _close_part(self) -> None:
        with self._file:
            self._mcap.finish()
            self._closed_bytes += self._file.tell()

    def _metadata(self) -> str:
        def span(parts: list[dict[str, Any]]) -> dict[str, Any]:
            first = min((part["first"] for part in parts if part["count"]), default=0)
            return {
                "starting_time": {"nanoseconds_since_epoch": first},
                "duration": {"nanoseconds": max(part["last"] for part in parts) - first},
                "message_count": sum(part["count"] for part in parts),
            }

        topics = [
            {
                "topic_metadata": {
                    "name": name,
                    "type": self._topics[name][0],
                    "serialization_format": "cdr",
                    "offered_qos_profiles": _offered_qos(self._topics[name][1]),
                },
                "message_count": count,
            }
            for name, count in self.counts.items()
        ]
        information = {
            "version": _METADATA_VERSION,
            "storage_identifier": "mcap",
            **span(self._parts),
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [part["path"] for part in self._parts],
            "files": [{"path": part["path"], **span([part])} for part in self._parts],
        }
        return settings.to_yaml({"rosbag2_bagfile_information": information})

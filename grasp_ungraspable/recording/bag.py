"""Reading any bag without ROS: a folder or one file, split, compressed or cut short."""

import re
import struct
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from grasp_ungraspable.core import settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.recording.storage import (
    MAX_RECORD_BYTES,
    Record,
    Storage,
    Topic,
    open_storage,
)

_PART = re.compile(r".*?(?:_(\d+))?\.(?:mcap|db3|bag)(?:\.zstd|\.active)?", re.IGNORECASE)
_UNDECODABLE = (SerdeError, struct.error, AssertionError, ValueError, IndexError)


@cache
def types() -> Typestore:
    """The standard messages. Those used here are the same in every ROS 2 release."""
    return get_typestore(Stores.ROS2_HUMBLE)


class Bag:
    """A bag's folder, one of its files, or the folder of a run that recorded one."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser()
        self._problems: dict[str, None] = {}
        self._unpacked: TemporaryDirectory[str] | None = None
        self._parts: list[Storage] = []
        paths = self._find_parts()
        for part in paths:
            if part == paths[-1] and self._parts and not part.stat().st_size:
                self._problems[f"{part} is empty: its recorder was killed"] = None
            else:
                self._parts.append(open_storage(self._unpack(part), str(part)))
        self.topics: dict[str, Topic] = {}  # those that hold messages
        for storage in self._parts:
            for name, topic in storage.topics.items():
                earlier = self.topics[name].messages if name in self.topics else 0
                if topic.messages:
                    total = earlier + topic.messages
                    self.topics[name] = Topic(_ros2_name(topic.type), topic.encoding, total)
        if not self.topics:
            raise self.error("is empty: it holds no messages")

    @property
    def problems(self) -> list[str]:
        """The damage met so far. What surrounds it is still read."""
        return [*self._problems, *(text for part in self._parts for text in part.problems)]

    def error(self, text: str) -> InputError:
        """An error about the bag's contents, with any damage that may explain it."""
        return InputError("; ".join([f"{self.path} {text}", *self.problems[:2]]))

    def of_type(self, *type_names: str) -> list[str]:
        return [
            name
            for name, topic in sorted(self.topics.items())
            if topic.type in type_names and topic.encoding in ("cdr", "ros1")
        ]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """These topics' messages as they are stored, in the order written."""
        left = sum(self.topics[name].messages for name in set(topics) if name in self.topics)
        for part in self._parts if left else ():
            for record in part.read(topics):
                yield record
                left -= 1
                if not left:
                    return

    def cdr(self, record: Record) -> bytes:
        """A message as ROS 2 sends it."""
        topic = self.topics[record.topic]
        if topic.encoding == "ros1":
            return bytes(types().ros1_to_cdr(record.data, topic.type))
        if record.data.startswith(zstandard.FRAME_HEADER):  # rosbag2's `message` compression
            if zstandard.frame_content_size(record.data) > MAX_RECORD_BYTES:
                raise ValueError("a message's size is implausible")
            return zstandard.decompress(record.data, MAX_RECORD_BYTES)
        return record.data

    def decode(self, record: Record) -> Any:
        """A message as an object with the fields of rclpy's, or None if it is damaged."""
        try:
            return types().deserialize_cdr(self.cdr(record), self.topics[record.topic].type)
        except (*_UNDECODABLE, zstandard.ZstdError):
            self.note_damage(record.topic)
            return None

    def note_damage(self, topic: str) -> None:
        self._problems[f"some messages on {topic} cannot be read, and are skipped"] = None

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Each message of these topics: its topic, when it was logged in ns, and its fields."""
        for record in self.records(topics):
            if (message := self.decode(record)) is not None:
                yield record.topic, record.time, message

    def first(self, topic: str) -> Any:
        return next((message for _, _, message in self.messages([topic])), None)

    def _find_parts(self) -> list[Path]:
        if not self.path.exists():
            raise InputError(f"there is no bag at {self.path}")
        if self.path.is_file() and self.path.name != "metadata.yaml":
            return [self.path]
        folder = self.path.parent if self.path.is_file() else self.path
        folder = folder / "bag" if (folder / "bag").is_dir() else folder
        names = {path.name for path in folder.iterdir() if not path.name.startswith(".")}
        numbers = {
            name: int(match[1] or -1)
            for name in names
            if (match := _PART.fullmatch(name)) and Path(name).stem not in names
        }
        if not numbers:
            raise InputError(f"{folder} is empty of bags: it has no .mcap, .db3 or .bag file")
        listed = _listed_parts(folder)
        for name in listed:
            if name not in names and Path(name).stem not in names:
                self._problems[f"{name}, a part of the bag, is missing"] = None
        ordered = sorted(numbers, key=lambda name: (numbers[name], name))
        if listed and set(listed) <= set(numbers):
            ordered = listed
        elif len(numbers) > 1 and len(set(numbers.values()) - {-1}) < len(numbers):
            raise InputError(f"{folder} holds several bags; name one of: {', '.join(ordered)}")
        return [folder / name for name in ordered]

    def _unpack(self, path: Path) -> Path:
        """rosbag2's `file` compression, undone into a temporary folder."""
        if path.suffix != ".zstd":
            return path
        self._unpacked = self._unpacked or TemporaryDirectory(prefix="bag-")
        plain = Path(self._unpacked.name, path.stem)
        with path.open("rb") as source, plain.open("wb") as target:
            try:
                zstandard.ZstdDecompressor().copy_stream(source, target)
            except zstandard.ZstdError as error:
                raise InputError(f"{path} is damaged: {error}") from None
        return plain


def _listed_parts(folder: Path) -> list[str]:
    """The files that metadata.yaml names. A killed recorder leaves none, and none is needed."""
    try:
        data = settings.read_mapping(folder / "metadata.yaml")
        return [Path(p).name for p in data["rosbag2_bagfile_information"]["relative_file_paths"]]
    except (InputError, KeyError, TypeError):
        return []


def _ros2_name(type_name: str) -> str:
    package, _, rest = type_name.partition("/")
    name = f"{package}/msg/{rest.removeprefix('msg/')}"
    return "tf2_msgs/msg/TFMessage" if name == "tf/msg/tfMessage" else name

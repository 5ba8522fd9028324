"""One file of a bag: MCAP, rosbag2's sqlite3 or ROS 1. Each is streamed in the order written."""

import io
import os
import sqlite3
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import zstandard
from mcap import records
from mcap.exceptions import EndOfFile, McapError
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC
from rosbags import rosbag1

from grasp_ungraspable.core.errors import InputError

MAX_RECORD_BYTES = 2**30
# What the decoders raise on damaged bytes. lz4's is a bare RuntimeError.
_DAMAGE = (McapError, ValueError, struct.error, zstandard.ZstdError, RuntimeError, OverflowError)


class Topic(NamedTuple):
    type: str  # such as sensor_msgs/msg/Image
    encoding: str  # cdr or ros1; anything else cannot be decoded
    messages: int


class Record(NamedTuple):
    topic: str
    time: int  # when it was logged, in nanoseconds
    data: bytes


class Storage:
    """`topics` is known on opening. `problems` grows as reading meets damage that it can pass."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        self.problems: dict[str, None] = {}
        self.topics = self._list_topics()

    def _list_topics(self) -> dict[str, Topic]:
        raise NotImplementedError

    def read(self, topics: Collection[str]) -> Iterator[Record]:
        raise NotImplementedError


class _WholeReads(io.BufferedReader):
    """The mcap library takes a short read for a whole record; this makes it the end of the file."""

    def read(self, size: int | None = -1, /) -> bytes:
        if (size or 0) > MAX_RECORD_BYTES:
            raise ValueError("a record's length is implausible")
        data = super().read(size)
        if len(data) < (size or 0):
            raise EndOfFile
        return data


class Mcap(Storage):
    def _list_topics(self) -> dict[str, Topic]:
        self._schemas: dict[int, records.Schema] = {}
        self._channels: dict[int, records.Channel] = {}
        self._chunks: list[tuple[int, tuple[int, ...]]] = []  # each one's offset and channels
        counts = self._read_summary() or Counter(m.channel_id for m in self._messages())
        topics: dict[str, Topic] = {}
        for id, channel in self._channels.items():
            schema = self._schemas.get(channel.schema_id)
            earlier = topics[channel.topic].messages if channel.topic in topics else 0
            topics[channel.topic] = Topic(
                schema.name if schema else "", channel.message_encoding, earlier + counts.get(id, 0)
            )
        return topics

    def _read_summary(self) -> dict[int, int]:
        """Each channel's message count, from the index that only a closed file has."""
        with _WholeReads(io.FileIO(self.path)) as file:
            try:
                file.seek(-len(MCAP0_MAGIC), os.SEEK_END)
                closed = file.read(len(MCAP0_MAGIC)) == MCAP0_MAGIC
                file.seek(0)
                summary = SeekingReader(file).get_summary() if closed else None
            except (*_DAMAGE, OSError):
                return {}
        if not (summary and summary.statistics and summary.channels and summary.schemas):
            return {}
        self._schemas, self._channels = summary.schemas, summary.channels
        self._chunks = sorted(
            (c.chunk_start_offset, tuple(c.message_index_offsets)) for c in summary.chunk_indexes
        )
        return summary.statistics.channel_message_counts

    def read(self, topics: Collection[str]) -> Iterator[Record]:
        wanted = {id: c.topic for id, c in self._channels.items() if c.topic in topics}
        for message in self._messages(wanted.keys()) if wanted else ():
            if message.channel_id in wanted:
                yield Record(wanted[message.channel_id], message.log_time, message.data)

    def _messages(self, channels: Collection[int] = ()) -> Iterator[records.Message]:
        for record in self._records(channels):
            if isinstance(record, records.Message):
                yield record
            elif isinstance(record, records.Channel):
                self._channels[record.id] = record
            elif isinstance(record, records.Schema):
                self._schemas[record.id] = record

    def _records(self, channels: Collection[int]) -> Iterator[records.McapRecord]:
        with _WholeReads(io.FileIO(self.path)) as file:
            try:
                for record in self._top_level(file, channels):
                    if isinstance(record, records.Chunk):
                        yield from self._unpack(record, file.tell())
                    else:
                        yield record
            except EndOfFile:
                self.problems[f"{self.name} is truncated: its recorder was killed, or a copy"
                              " was cut short"] = None  # fmt: skip
            except _DAMAGE:
                self.problems[f"{self.name} is damaged from byte {file.tell()} on"] = None

    def _top_level(
        self, file: _WholeReads, channels: Collection[int]
    ) -> Iterator[records.McapRecord]:
        if not self._chunks:
            yield from StreamReader(file, emit_chunks=True).records
        for offset, held in self._chunks:  # pass over the chunks that hold none of the channels
            if not held or any(channel in held for channel in channels):
                file.seek(offset)
                yield next(StreamReader(file, skip_magic=True, emit_chunks=True).records)

    def _unpack(self, chunk: records.Chunk, end: int) -> list[records.McapRecord]:
        if chunk.uncompressed_size > MAX_RECORD_BYTES:
            raise ValueError("a chunk's size is implausible")
        try:
            return breakup_chunk(chunk, validate_crc=True)
        except _DAMAGE:
            self.problems[f"{self.name} has a damaged chunk before byte {end}, skipped"] = None
            return []


class Sqlite(Storage):
    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        # A killed recorder leaves messages in a write-ahead log, which `immutable` skips.
        mode = "mode=ro" if Path(f"{self.path}-wal").exists() else "immutable=1"
        try:
            with closing(sqlite3.connect(f"{self.path.resolve().as_uri()}?{mode}", uri=True)) as db:
                yield db
        except sqlite3.Error as error:
            raise InputError(f"{self.name} is truncated, damaged or no bag: {error}") from None

    def _list_topics(self) -> dict[str, Topic]:
        with self._database() as db:
            rows = db.execute(
                "SELECT name, type, serialization_format, COALESCE(SUM(n), 0) FROM topics LEFT JOIN"
                " (SELECT topic_id, COUNT(*) AS n FROM messages GROUP BY topic_id)"
                " ON topic_id = topics.id GROUP BY name"
            )
            return {name: Topic(*rest) for name, *rest in rows}

    def read(self, topics: Collection[str]) -> Iterator[Record]:
        with self._database() as db:
            rows = db.execute(
                "SELECT name, timestamp, data FROM messages CROSS JOIN topics"
                f" ON topic_id = topics.id WHERE name IN ({','.join('?' * len(topics))})"
                " ORDER BY messages.id",
                list(topics),
            )
            yield from map(Record._make, rows)


class Ros1(Storage):
    @contextmanager
    def _reader(self) -> Iterator[rosbag1.Reader]:
        try:
            with rosbag1.Reader(self.path) as reader:
                yield reader
        except (rosbag1.ReaderError, AssertionError, OSError, *_DAMAGE) as error:
            raise InputError(
                f"{self.name} is truncated or damaged ({error}): try `rosbag reindex` on it"
            ) from None

    def _list_topics(self) -> dict[str, Topic]:
        with self._reader() as reader:
            return {
                name: Topic(info.connections[0].msgtype, "ros1", info.msgcount)
                for name, info in reader.topics.items()
            }

    def read(self, topics: Collection[str]) -> Iterator[Record]:
        with self._reader() as reader:
            connections = [c for c in reader.connections if c.topic in topics]
            for connection, time, data in reader.messages(connections) if connections else ():
                yield Record(connection.topic, time, data)


_SIGNATURES = {MCAP0_MAGIC: Mcap, b"SQLite format 3": Sqlite, b"#ROSBAG": Ros1}


def open_storage(path: Path, name: str) -> Storage:
    """Open a file by what it holds. Messages call it `name`."""
    with path.open("rb") as file:
        start = file.read(16)
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            return kind(path, name)
    if not start:
        raise InputError(f"{name} is empty")
    raise InputError(f"{name} is not a bag: it is neither MCAP, sqlite3 nor ROS 1, or is truncated")

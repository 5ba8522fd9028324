"""The rig and the settings in force, as a bag carries them."""

import json
from dataclasses import dataclass, field
from typing import Any

from grasp_ungraspable.core import settings
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.recording.bag import Bag

TOPIC = "/run/settings"
TYPE = "std_msgs/msg/String"
VERSION = 1


@dataclass(frozen=True)
class RunSettings(settings.Settings):
    object: str = ""
    rig: Rig = field(default_factory=Rig)
    record: str = "all"
    tuning: dict[str, Any] = field(default_factory=dict)  # the tracker's, if not the defaults
    nodes: dict[str, dict[str, Any]] = field(default_factory=dict)  # each node's parameters

    def to_text(self) -> str:
        return json.dumps({"version": VERSION, **settings.to_data(self)})

    @classmethod
    def of(cls, bag: Bag) -> "RunSettings | None":
        """None for a bag that something else recorded."""
        message = bag.first(TOPIC) if TOPIC in bag.of_type(TYPE) else None
        if message is None:
            return None
        data = settings.parse_yaml(message.data, f"{bag.path}: {TOPIC}")
        if not isinstance(data, dict):
            return None
        settings.take_version(data, VERSION, bag.path)
        return settings.validate(cls, data, f"{bag.path}: {TOPIC}")

"""What a node says of itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

OK, WARN, ERROR = b"\x00", b"\x01", b"\x02"  # as in diagnostic_msgs


@dataclass(frozen=True)
class Status:
    stamp: float = -np.inf
    level: bytes = OK
    message: str = ""
    values: Mapping[str, str] = field(default_factory=dict)

    def number(self, key: str) -> float:
        """NaN if it is missing or garbled."""
        try:
            return float(self.values[key])
        except (KeyError, ValueError):
            return np.nan

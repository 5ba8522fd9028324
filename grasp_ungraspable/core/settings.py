"""Reading and writing the files that people type: YAML or JSON, into typed dataclasses."""

import io
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from grasp_ungraspable.core.errors import InputError

MAX_BYTES = 256 * 1024
T = TypeVar("T")
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


class Settings:
    """Base of the dataclasses that `validate` fills: no unknown keys, NaN or infinity."""

    __pydantic_config__: ClassVar = ConfigDict(extra="forbid", allow_inf_nan=False)


def parse_yaml(text: str | bytes, source: object) -> Any:
    """YAML as plain data, with the keys in lower case."""
    try:
        return _lower_keys(YAML(typ="safe", pure=True).load(text), source, [MAX_BYTES])
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: {' '.join(str(error.problem).split())}") from None
    except (YAMLError, RecursionError) as error:
        raise InputError(f"{source} is not YAML text: {str(error).splitlines()[0]}") from None


def _lower_keys(data: Any, source: object, values_left: list[int]) -> Any:
    values_left[0] -= 1  # aliases can make a small file stand for a vast one
    if values_left[0] < 0:
        raise InputError(f"{source} holds more than {MAX_BYTES} values")
    if isinstance(data, list):
        return [_lower_keys(item, source, values_left) for item in data]
    if not isinstance(data, dict):
        return data
    lowered = {str(k).lower(): _lower_keys(v, source, values_left) for k, v in data.items()}
    if len(lowered) < len(data):
        raise InputError(f"{source}: a key among {', '.join(map(str, data))} is given twice")
    return lowered


def read_mapping(path: Path | str) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path} is over the {MAX_BYTES // 1024} kB limit for a settings file")
    data = parse_yaml(raw, path)
    if not isinstance(data, dict):
        raise InputError(f"{path} holds no `key: value` settings")
    return data


def take_version(data: dict[str, Any], supported: int, source: object) -> int:
    """Remove and return a stored format's `version`, refusing one that this release predates."""
    version = str(data.pop("version", "")).removesuffix(".0")
    if not version.isdecimal() or int(version) < 1:
        raise InputError(f"{source} needs a format version, such as `version: {supported}`")
    if int(version) > supported:
        raise InputError(
            f"{source} has format version {version}, and this release reads up to {supported}: "
            "upgrade grasp_ungraspable"
        )
    return int(version)


def validate(kind: type[T], data: Mapping[str, Any], source: object) -> T:
    """Build a Settings dataclass, or raise InputError naming the first wrong field."""
    try:
        return _adapter(kind).validate_python(_spell_booleans(data))
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] == "unexpected_keyword_argument":
            problem = "there is no such setting"
        elif isinstance(first["input"], str | int | float):
            problem += f", not {first['input']!r:.60}"
        raise InputError(": ".join(filter(None, (str(source), field, problem)))) from None


def _spell_booleans(data: Any) -> Any:
    """pydantic would take True for the number 1, but takes "true" for a boolean alone."""
    if isinstance(data, Mapping):
        return {key: _spell_booleans(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_spell_booleans(item) for item in data]
    return str(data).lower() if isinstance(data, bool) else data


def to_data(settings: object) -> dict[str, Any]:
    """A Settings dataclass as what JSON can hold."""
    return _adapter(type(settings)).dump_python(settings, mode="json")


def to_yaml(data: Mapping[str, Any]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.width = 1000  # or a line may break between a key and its value
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(data, text)
    return text.getvalue()

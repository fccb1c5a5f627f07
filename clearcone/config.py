"""Checked settings, and the JSON values and `a.b=value` words that change them."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from clearcone.errors import Code, InputError
from clearcone.files import atomic


class Checked(BaseModel):
    """Settings that are known to be valid. Users' values go through `parsed` or `updated`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _is_a_number_where_one_belongs(cls, value: object, about: ValidationInfo) -> object:
        """pydantic's strict mode would do, but it also refuses the 4.0 that a slider sends for a whole number."""
        wants_number = cls.model_fields[str(about.field_name)].annotation in (int, float, float | None)
        if wants_number and isinstance(value, bool | str):
            raise ValueError("Input should be a number")
        return value


Config = TypeVar("Config", bound=Checked)


def parsed(kind: type[Config], values: Mapping[str, Any]) -> Config:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InputError(_cause(kind, error.errors()[0]), Code.BAD_SETTING) from error


def updated(config: Config, changes: Mapping[str, Any]) -> Config:
    """A copy of `config` with `changes` applied at any depth."""
    return parsed(type(config), _merged(dict(config), changes))


def changes_in(assignments: Iterable[str]) -> dict[str, Any]:
    """What words such as `schedule.steps=100` change. Their values are JSON."""
    changes: dict[str, Any] = {}
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        try:
            change = json.loads(text)
        except ValueError:
            cause = f"Cannot read {assignment!r}: write NAME=VALUE, with a JSON value."
            raise InputError(cause, Code.BAD_SETTING) from None
        for part in reversed(name.split(".")):
            change = {part: change}
        changes = _merged(changes, change)
    return changes


def described(kind: type[Checked]) -> dict[str, dict[str, Any]]:
    """Each setting's type, default, description, and range or choices: its JSON schema, laid flat."""
    schema = kind.model_json_schema(mode="serialization")

    def flat(about: dict[str, Any]) -> dict[str, Any]:
        inner = about.get("anyOf", [about])[0]  # the second alternative is None
        inner = schema["$defs"][inner["$ref"].rpartition("/")[2]] if "$ref" in inner else inner
        merged = {"choices" if key == "enum" else key: value for key, value in (inner | about).items()}
        return {key: value for key, value in merged.items() if key not in ("anyOf", "$ref", "title")}

    return {name: flat(about) for name, about in schema["properties"].items()}


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold a JSON object.")
    return content


def read_stored_json(path: Path, format_version: int) -> dict[str, Any]:
    if (found := (stored := read_json(path)).get("format")) != format_version:
        raise InputError(f"{path} has format {found!r}. This release reads format {format_version} only.")
    return stored


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8", errors="replace")


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(new, Mapping) and isinstance(old, dict | Checked)):
        return new
    values = dict(old)
    return values | {name: _merged(values.get(name), value) for name, value in new.items()}


def _cause(kind: Any, error: Mapping[str, Any]) -> str:
    name, rule = ".".join(map(str, error["loc"])), error["msg"].removeprefix("Value error, ").rstrip(".")
    if error["type"] in ("extra_forbidden", "greater_than_equal", "less_than_equal"):
        for group in error["loc"][:-1]:
            kind = kind.model_fields[group].annotation
        known = described(kind)
        if not (about := known.get(error["loc"][-1])):
            return f"Unknown setting {name}. Choose from: {', '.join(known)}."
        if {"minimum", "maximum"} <= set(about):
            rule = f"It must be from {about['minimum']} to {about['maximum']}"
    return f"{name} cannot be {error['input']!r:.80}. {rule}." if name else f"{rule}."

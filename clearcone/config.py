"""Nested frozen dataclasses, changed by JSON values and `a.b=value` words."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from clearcone.errors import InputError
from clearcone.files import atomic

Config = TypeVar("Config")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold a JSON object.")
    return content


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def updated(config: Config, changes: Mapping[str, Any], prefix: str = "") -> Config:
    """A copy of `config` with `changes` applied at any depth. Unknown names and wrong types are refused."""
    assert is_dataclass(config) and not isinstance(config, type)
    known = [field.name for field in fields(config)]
    if unknown := sorted(set(changes) - set(known)):
        raise InputError(f"Unknown setting {prefix}{unknown[0]}. Choose from: {', '.join(known)}.")
    return replace(
        config, **{name: _merged(getattr(config, name), new, prefix + name) for name, new in changes.items()}
    )


def _merged(old: Any, new: Any, name: str) -> Any:
    if isinstance(new, Mapping) and is_dataclass(old):
        return updated(old, new, f"{name}.")
    if isinstance(new, Mapping) and isinstance(old, dict):
        return old | dict(new)
    if isinstance(new, list | tuple) and isinstance(old, tuple) and len(new) == len(old):
        return tuple(_merged(before, after, name) for before, after in zip(old, new, strict=True))
    if type(new) is type(old) is not tuple:
        return new
    if type(new) is int and type(old) is float:
        return float(new)
    expected = "a group of settings" if is_dataclass(old) else f"a value like {json.dumps(old)}"
    raise InputError(f"{name} needs {expected}, not {json.dumps(new)}.")


def assigned(config: Config, assignments: Iterable[str]) -> Config:
    """A copy of `config` changed by words such as `schedule.steps=100`, whose values are JSON."""
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        try:
            change = json.loads(text)
        except ValueError:
            raise InputError(f"Cannot read {assignment!r}: write NAME=VALUE, with a JSON value.") from None
        for part in reversed(name.split(".")):
            change = {part: change}
        config = updated(config, change)
    return config

"""Lets a command take a dataclass of options as one parameter."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any


def ungrouped(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer must see it: with each group's fields in place of the group."""
    declared = inspect.signature(command).parameters
    members = {
        name: inspect.signature(one.annotation).parameters
        for name, one in declared.items()
        if isinstance(one.annotation, type) and is_dataclass(one.annotation)
    }

    @wraps(command)
    def regroup(**given: Any) -> None:
        groups = {
            name: declared[name].annotation(**{field: given.pop(field) for field in fields})
            for name, fields in members.items()
        }
        command(**given, **groups)

    flat = [field for name, one in declared.items() for field in members.get(name, {name: one}).values()]
    regroup.__signature__ = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in flat])  # type: ignore[attr-defined]
    regroup.__annotations__ = {one.name: one.annotation for one in flat}
    return regroup

"""The `clearcone` command."""

import sys
import warnings
from typing import Any

import typer

from clearcone.cli import commission, demo, prepare, serve, train, translate
from clearcone.errors import InputError

app = typer.Typer(
    help="Turn a cone-beam CT into a synthetic CT.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print patients' voxels as local variables
    rich_markup_mode=None,
)
for command in (demo.demo, translate.translate, serve.serve, commission.commission, prepare.prepare, train.train):
    app.command()(command)


def _one_line_warning(message: Warning | str, *_: Any, **__: Any) -> str:
    return f"Note: {message}\n"


def main() -> None:
    warnings.formatwarning = _one_line_warning
    try:
        app(prog_name="clearcone")
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")

"""The `clearcone` command."""

import gc
import io
import sys
import warnings
from typing import Any

import typer

from clearcone.cli import (
    adapt,
    add_centre,
    commission,
    compare,
    demo,
    dose,
    evaluate,
    export,
    inspect,
    listen,
    prepare,
    register,
    remove,
    review,
    send,
    serve,
    train,
    translate,
    tune,
)
from clearcone.cli.ungrouping import ungrouped
from clearcone.errors import InputError, explained

app = typer.Typer(
    help="Turn a cone-beam CT into a synthetic CT, and check whether the plan still fits the patient.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print patients' voxels as local variables
    rich_markup_mode=None,
)
for command in (
    *(demo.demo, review.review, translate.translate),
    *(inspect.inspect, register.register, compare.compare, tune.tune, export.export),
    dose.dose,
    *(listen.listen, send.send, remove.remove),
    *(serve.serve, commission.commission, evaluate.evaluate),
    *(adapt.adapt, prepare.prepare, train.train, add_centre.add_centre),
):
    app.command()(ungrouped(command))


def _one_line_warning(message: Warning | str, *_: Any, **__: Any) -> str:
    return f"Note: {message}\n"


def main() -> None:
    gc.set_threshold(100_000)  # importing torch makes objects by the million, and no garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a file's name need not be UTF-8
    warnings.formatwarning = _one_line_warning
    try:
        app(prog_name="clearcone")
    except (InputError, OSError, MemoryError) as error:
        sys.exit(f"Error: {explained(error)}")
    finally:
        gc.freeze()  # nor need they be searched once more on the way out

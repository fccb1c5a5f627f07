"""Times every feature through every door, and prints Markdown tables. Run it on an idle machine."""

import argparse
import os
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import torch

from benchmarks import doors
from benchmarks.course import time_long_course, time_review
from benchmarks.dose import time_dose
from benchmarks.inputs import Case, phantom_case, real_case
from benchmarks.load import time_load
from benchmarks.networks import time_networks
from benchmarks.scaling import time_scaling
from benchmarks.serving import running
from benchmarks.timing import Figures

_DOORS = ("library", "command", "http", "slicer")
_PARTS = (*_DOORS, "networks", "dose", "other-commands", "review", "long-course", "scaling", "load")
_SMALL, _LARGE = (256, 20), (512, 100)


def print_table(title: str, columns: Mapping[str, Figures]) -> None:
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for column, figures in columns.items():
        for name, value in figures:
            rows[name][column] = f"{value:,.0f}" if value >= 10 else f"{value:.3g}"
    print(f"\n| {title} | {' | '.join(columns)} |\n|---{'|--:' * len(columns)}|")
    for name, values in rows.items():
        print(f"| {name} | {' | '.join(values.get(column, '') for column in columns)} |", flush=True)


def time_doors(cases: list[Case], parts: list[str], release: Path | None, folder: Path) -> None:
    from benchmarks.slicer_logic import time_slicer  # a GPU host need not have slicer-core

    with running(folder) as server:
        for case in cases:
            columns = {
                "library": doors.time_library(case),
                "command": doors.time_command(case),
                **({"earlier command": doors.time_command(case, release)} if release else {}),
                "http": doors.time_http(case, server),
                "slicer": time_slicer(case, server.url),
            }
            print_table(case.name, {door: figures for door, figures in columns.items() if door.split()[-1] in parts})


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parts_help = "By default all but translation, which is the library's alone and needs no server or elastix."
    parser.add_argument("--parts", nargs="+", choices=(*_PARTS, "translation"), default=_PARTS, help=parts_help)
    real_help = "A CBCT, and its planning CT if it has one, in place of a small and a large phantom. Can be repeated."
    parser.add_argument("--case", nargs="+", action="append", type=lambda path: Path(path).resolve(), help=real_help)
    parser.add_argument("--against", type=lambda path: Path(path).resolve(), help="An earlier release's checkout.")
    given = parser.parse_args()
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    print(f"{os.cpu_count()} cores, {gpu}, torch {torch.__version__}. Milliseconds, unless a row has its own unit.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cases = [real_case(*paths) for paths in given.case or ()]
        cases = cases or [phantom_case(folder, *size) for size in (_SMALL, _LARGE)]
        single = {
            "networks": time_networks(),
            "dose": time_dose(),
            "other-commands": doors.time_other_commands(folder),
            "review": time_review(folder),
            "long-course": time_long_course(folder),
            "scaling": time_scaling(folder),
            "load": time_load(folder),
        }
        for part, figures in single.items():
            if part in given.parts:
                print_table(part.capitalize(), {"": figures})
        if "translation" in given.parts:
            print_table("Library", {case.name: doors.time_translation(case) for case in cases})
        if set(_DOORS) & set(given.parts):
            time_doors(cases, given.parts, given.against, folder)


if __name__ == "__main__":
    main()

"""Shares the cases out, keeps each score as it is made, and gathers them into tables."""

import hashlib
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from clearcone import __version__
from clearcone.quality.commissioning.cases import Case, Role, find_cases
from clearcone.quality.evaluation import features
from clearcone.quality.evaluation.scoring import score
from clearcone.config import read_json, write_json
from clearcone.errors import InputError
from clearcone.synthesis.model import Model, load_model
from clearcone.compute.process_group import join_process_group
from clearcone.progress import Progress, silent
from clearcone.settings import Settings
from clearcone.translators.bundles import WEIGHTS

Record = dict[str, Any]

_COLUMNS = {
    "mae_hu": ("MAE, HU", ".1f"),
    "psnr_db": ("PSNR, CT", ".1f"),
    "ssim": ("SSIM, CT", ".3f"),
    "ms_ssim": ("MS-SSIM, CT", ".3f"),
    "source_psnr_db": ("PSNR, CBCT", ".1f"),
    "source_ssim": ("SSIM, CBCT", ".3f"),
    "frequency_error_hu2": ("Frequency error, HU²", ".0f"),
    "emd_hu": ("EMD, HU", ".1f"),
    "fid": ("FID", ".1f"),
    "nearest_neighbour": ("1-NN", ".2f"),
}


def evaluate(
    dataset: Path,
    out: Path,
    model_names: Sequence[str],
    settings: Settings,
    *,
    fid: bool = True,
    device: str = "auto",
    progress: Progress = silent,
) -> str | None:
    """The tables, as Markdown. Under torchrun, only one process returns them."""
    cases = [case for case in find_cases(dataset) if case.role is Role.CBCT]
    if not any(case.reference for case in cases):
        raise InputError(f"{dataset} has no case: a folder with cbct, and ct or registered_ct on the same grid.")
    with join_process_group(device) as processes:
        models = {"CBCT": None} | {name: load_model(name, str(processes.device)) for name in model_names}
        describe = features.feature_network() if fid else None
        files = {
            (case.scan.path, name): _record_file(out, case, model, settings, fid)
            for case, (name, model) in product(cases, models.items())
        }
        share = list(product(cases[processes.rank :: processes.size], models))
        failures = out / "scores" / f"failures-{processes.rank}.json"
        failed = {}
        for done, (case, name) in enumerate(share):
            progress(done / len(share))
            try:
                if not (file := files[case.scan.path, name]).exists():
                    write_json(file, score(case, models[name], settings, describe))
            except InputError as error:
                failed[str(case.scan.path)] = str(error)
        write_json(failures, failed)
        processes.agree(0)  # waits for the others
    if not processes.is_leader:
        return None
    failed = {
        case: why
        for rank in range(processes.size)
        for case, why in read_json(failures.with_stem(f"failures-{rank}")).items()
    }
    if not (scored := [case.scan.path for case in cases if str(case.scan.path) not in failed]):
        raise InputError(f"No case could be scored. {next(iter(failed.values()))}")
    records = {name: [read_json(files[path, name]) for path in scored] for name in models}
    return _write_tables(records, failed, out)


def _record_file(out: Path, case: Case, model: Model | None, settings: Settings, fid: bool) -> Path:
    """Named by all that the score depends on, so that a resumed run never takes a stale one."""
    scans = [scan.root / scan.path for scan in (case.scan, case.reference, case.mask) if scan]
    bundles = [model.bundle, model.bundle.shading()] if model else []
    files = [*scans, *(bundle.folder / WEIGHTS for bundle in bundles)]
    key = (__version__, settings, fid, [(str(file.resolve()), file.stat().st_mtime_ns) for file in files])
    return out / "scores" / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.json"


def _write_tables(records: dict[str, list[Record]], failed: dict[str, str], out: Path) -> str:
    summary = {name: _means(some) | _likeness(some) for name, some in records.items()}
    sweeps = {
        f"{name}, {setting}": _means([record["sweeps"][setting] for record in some])
        for name, some in records.items()
        for setting in some[0]["sweeps"]
    }
    count, has_fid = len(records["CBCT"]), "fid" in summary["CBCT"]
    parts = [f"Means over {count} case(s), inside each mask.", _table(summary)]
    parts += [f"FID and 1-NN use the pooled features of {features.FEATURE_NETWORK}."] * has_fid
    parts += ["The sliders, on a slab in the middle of each case:", _table(sweeps)] if sweeps else []
    text = "\n\n".join([*parts, *(f"Left out {case}: {why}" for case, why in failed.items())]) + "\n"
    (out / "tables.md").write_text(text, encoding="utf-8")
    network = features.FEATURE_NETWORK if has_fid else None
    figures = {"cases": count, "models": summary, "sweeps": sweeps, "feature_network": network, "left_out": failed}
    write_json(out / "evaluation.json", figures)
    return text


def _means(records: list[Record]) -> dict[str, float]:
    return {name: float(np.mean([record[name] for record in records])) for name in _COLUMNS if name in records[0]}


def _likeness(records: list[Record]) -> dict[str, float]:
    """Over all cases' slices together."""
    sides = ("result", "ct")
    histograms = (np.sum([record["histograms"][side] for record in records], axis=0) for side in sides)
    figures = {"emd_hu": features.earth_movers_distance_hu(*histograms)}
    if "features" in records[0]:
        result, ct = (np.concatenate([record["features"][side] for record in records]) for side in sides)
        # Alternate slices from each side, or a slice's nearest neighbour would be its own counterpart.
        figures["nearest_neighbour"] = features.nearest_neighbour_accuracy(result[::2], ct[1::2])
        figures["fid"] = features.frechet_distance(result, ct)
    return figures


def _table(rows: dict[str, dict[str, float]]) -> str:
    columns = {name: about for name, about in _COLUMNS.items() if name in next(iter(rows.values()))}
    lines = [["", *(title for title, _ in columns.values())], ["---", *["--:"] * len(columns)]]
    lines += [
        [label, *(format(row[name], style) for name, (_, style) in columns.items())] for label, row in rows.items()
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)

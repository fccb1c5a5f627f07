"""Shares the cases out, keeps each score as it is made, and takes their means."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from clearcone import __version__
from clearcone.compute.process_group import join_process_group
from clearcone.config import read_json, write_json
from clearcone.digests import digest
from clearcone.errors import InputError
from clearcone.progress import Progress, silent
from clearcone.quality.commissioning.cases import Case, find_cases
from clearcone.quality.commissioning.roles import Role
from clearcone.quality.evaluation import features
from clearcone.quality.evaluation.scoring import score
from clearcone.settings import Settings
from clearcone.synthesis.model import Model, load_model
from clearcone.translators.bundles import WEIGHTS

Record = dict[str, Any]

_RECORD_FORMAT = 2  # scores of another format are made anew


@dataclass(frozen=True)
class Evaluation:
    """Means over the cases, by model and by figure."""

    cases: int
    models: dict[str, dict[str, float]]
    sweeps: dict[str, dict[str, float]]
    feature_network: str | None  # behind FID and 1-NN
    left_out: dict[str, str]


def score_dataset(
    dataset: Path,
    out: Path,
    model_names: Sequence[str | Path],
    settings: Settings,
    *,
    fid: bool = True,
    device: str = "auto",
    progress: Progress = silent,
) -> Evaluation | None:
    """Under torchrun, only one process returns it."""
    cases = [case for case in find_cases(dataset) if case.role is Role.CBCT]
    if not any(case.reference for case in cases):
        raise InputError(f"{dataset} has no case: a folder with cbct, and ct or registered_ct on the same grid.")
    with join_process_group(device) as processes:
        models = {"CBCT": None} | {str(name): load_model(name, str(processes.device)) for name in model_names}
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
        processes.wait_for_all()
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
    return _summary(records, failed)


def _record_file(out: Path, case: Case, model: Model | None, settings: Settings, fid: bool) -> Path:
    """Named by all that the score depends on, so that a resumed run never takes a stale one."""
    scans = [scan.root / scan.path for scan in (case.scan, case.reference, case.mask) if scan]
    bundles = [model.bundle, model.bundle.shading()] if model else []
    files = [*scans, *(bundle.folder / WEIGHTS for bundle in bundles)]
    states = [(str(file.resolve()), file.stat().st_mtime_ns) for file in files]
    key = (__version__, _RECORD_FORMAT, settings, fid, states)
    return out / "scores" / f"{digest(repr(key), 24)}.json"


def _summary(records: dict[str, list[Record]], failed: dict[str, str]) -> Evaluation:
    summary = {name: _means(some) | _likeness(some) for name, some in records.items()}
    sweeps = {
        f"{name}, {setting}": _means([record["sweeps"][setting] for record in some]) | _fid(some, setting, "slab_ct")
        for name, some in records.items()
        for setting in some[0]["sweeps"]
    }
    network = features.FEATURE_NETWORK if "fid" in summary["CBCT"] else None
    return Evaluation(len(records["CBCT"]), summary, sweeps, network, failed)


def _means(records: list[Record]) -> dict[str, float]:
    names = [name for name, value in records[0].items() if isinstance(value, float)]
    return {name: float(np.mean([record[name] for record in records])) for name in names}


def _likeness(records: list[Record]) -> dict[str, float]:
    """Over all cases' slices together."""
    sides = ("result", "ct")
    histograms = (np.sum([record["histograms"][side] for record in records], axis=0) for side in sides)
    figures = {"emd_hu": features.earth_movers_distance_hu(*histograms)}
    if records[0]["features"]["ct"]:
        result, ct = (_features(records, side) for side in sides)
        # Alternate slices from each side, or a slice's nearest neighbour would be its own counterpart.
        figures["nearest_neighbour"] = features.nearest_neighbour_accuracy(result[::2], ct[1::2])
    return figures | _fid(records, *sides)


def _fid(records: list[Record], images: str, reference: str) -> dict[str, float]:
    if not records[0]["features"][images]:
        return {}
    return {"fid": features.frechet_distance(_features(records, images), _features(records, reference))}


def _features(records: list[Record], images: str) -> features.Features:
    return np.concatenate([record["features"][images] for record in records])

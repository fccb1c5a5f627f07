"""The papers' tables, as Markdown."""

from clearcone.files import as_text
from clearcone.quality.evaluation.run import Evaluation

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


def tables(evaluation: Evaluation) -> str:
    parts = [f"Means over {evaluation.cases} case(s), inside each mask.", _table(evaluation.models)]
    if evaluation.feature_network:
        parts.append(f"FID and 1-NN use the pooled features of {evaluation.feature_network}.")
    if evaluation.sweeps:
        parts += ["The sliders, on a slab in the middle of each case:", _table(evaluation.sweeps)]
    parts += [f"Left out {as_text(case)}: {as_text(why)}" for case, why in evaluation.left_out.items()]
    return "\n\n".join(parts) + "\n"


def _table(rows: dict[str, dict[str, float]]) -> str:
    columns = {name: about for name, about in _COLUMNS.items() if name in next(iter(rows.values()))}
    lines = [["", *(title for title, _ in columns.values())], ["---", *["--:"] * len(columns)]]
    lines += [
        [label, *(format(row[name], style) for name, (_, style) in columns.items())] for label, row in rows.items()
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)

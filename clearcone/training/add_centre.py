"""Gives a trained StyleNet one more style, from that centre's CT alone."""

from pathlib import Path

import torch

from clearcone.errors import InputError
from clearcone.files import check_is_new
from clearcone.progress import Progress, silent
from clearcone.synthesis.model import Model
from clearcone.synthesis.style import style_codes
from clearcone.training.sources import find_sources
from clearcone.translators.bundles import CARD, TRAINING, write_bundle
from clearcone.translators.stylenet.generator import StyleTranslator


def write_with_centre(model: Model, name: str, folder: Path, output: Path, progress: Progress = silent) -> list[str]:
    """Write a new bundle in which all else is as it was. Returns a line for each scan that was left out.

    The prototype is the mean of the centre's style codes, which is where the domain loss would take it.
    """
    check_is_new(output)
    old = model.bundle.load_network()
    if not isinstance(old, StyleTranslator):
        raise InputError(f"The model {model.name} has no styles.")
    if not name or name in old.styles:
        raise InputError(f"The new style needs a name other than: {', '.join(old.styles)}.")
    sources, codes, left_out = [source for source in find_sources(folder, "ct") if not source.is_cbct], [], []
    for done, source in enumerate(sources):
        progress(done / len(sources))
        try:
            codes.append(style_codes(source.scan.read(), model).mean(0))
        except InputError as error:
            left_out.append(f"{source.scan.path}: {error}")
    if not codes:
        raise InputError(f"Found no CT to take a style from. {' '.join(left_out[:1])}".strip())
    options = model.bundle.network_options()
    options["ct_centres"] = [*options["ct_centres"], name]
    network = type(old)(**options)
    network.start_from(old)
    network.ct.prototypes.data[-1] = torch.stack(codes).mean(0)
    home = model.bundle.folder
    documents = {
        path.relative_to(home).as_posix(): path.read_bytes() for path in [*home.glob("docs/*"), home / TRAINING]
    }
    documents[CARD] += f"\nThe style `{name}` was added later, from {len(codes)} CT scans.\n".encode()
    metadata = model.bundle.metadata() | {"name": output.name}
    write_bundle(
        output,
        network,
        options=options,
        stages=model.stages,
        metadata=metadata,
        documents=documents,
        shading=model.bundle.shading(),
    )
    return left_out

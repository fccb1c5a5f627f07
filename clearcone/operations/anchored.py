"""A synthetic CT with the planning CT's HU."""

from clearcone.operations.inputs import Cbct, Pair, paired
from clearcone.operations.options import PlanningOptions, RegistrationChoice, ScanOrImage
from clearcone.progress import Progress, part_of
from clearcone.records.scan import Derivation, Scan
from clearcone.settings import DEFAULTS
from clearcone.synthesis.anchor import Anchor, anchored
from clearcone.synthesis.findings import Finding
from clearcone.synthesis.stack import Stack


def anchor_of(pair: Pair, progress: Progress) -> Anchor | None:
    """It is fitted at the default settings and holds for all, so that a preview costs only its own slices."""
    return Anchor.to(pair.ct, pair.cbct.sct(DEFAULTS, progress), pair.cbct.coverage.well_seen)


def anchored_sct(pair: Pair, progress: Progress) -> tuple[Stack, str, list[Finding]]:
    """With its derivation."""
    anchor = anchor_of(pair, part_of(progress, 0, 0.5))
    sct, findings = anchored(pair.cbct.sct(pair.settings, part_of(progress, 0.5, 1)), anchor)
    description = pair.cbct.translation.derivation(pair.settings).description
    return sct, f"{description}. Anchored to a planning CT's HU" if anchor else description, findings


def translate_anchored(
    cbct: Cbct,
    ct: ScanOrImage,
    registration: RegistrationChoice,
    same_patient: bool,
    options: PlanningOptions,
    progress: Progress,
) -> tuple[Scan, list[str]]:
    """And the notes on it."""
    pair = paired(cbct, ct, registration, same_patient, options, part_of(progress, 0, 0.7))
    sct, description, findings = anchored_sct(pair, part_of(progress, 0.7, 1))
    notes = [str(finding) for finding in (*pair.findings, *findings)]
    return pair.cbct.source.derived(pair.cbct.image(sct.hu), Derivation(description)), notes

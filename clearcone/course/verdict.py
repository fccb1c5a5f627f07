"""From a fraction's figures to `within`, `beyond` or `unsure`. It informs, and never says what to do."""

from clearcone.course.results import Opinion, SetUp, Verdict
from clearcone.formats.review_criteria import ReviewCriteria
from clearcone.quality.measure import Measure
from clearcone.records.course import PlacedBy
from clearcone.records.registration import MOST_UNCERTAINTY_MM

_LEAST_SEEN_PERCENT = 50.0
_STRADDLING_GAP = 0.5  # of a limit. Opinions that lie closer do not disagree, even with the limit between them


def judge(
    first: Opinion,
    second: Opinion,
    set_up: SetUp,
    doubts: list[str],
    limits: ReviewCriteria,
    *,
    targets: list[str],
    engine_doubt: str,
) -> tuple[Verdict, list[str], list[Measure]]:
    """The verdict, its reasons with the doubts first, and all checks of the first opinion."""
    bone_check = Measure("Bones from their planned place", set_up.bone_offset_mm, "mm", at_most=limits.bone_offset_mm)
    bones = [] if set_up.placed_by is PlacedBy.RIGID_MATCH else [bone_check]  # a match cannot check its own work
    (anatomy, dose), (other_anatomy, other_dose) = (
        (_anatomy_checks(one, limits), _dose_checks(one, limits, targets)) for one in (first, second)
    )
    missed, other_missed = _missed([*bones, *anatomy, *dose]), _missed([*bones, *other_anatomy, *other_dose])
    doubts = [*doubts, *_alignment_doubts(set_up, limits)]
    if first.unseen_percent > limits.unseen_percent:
        doubts.append(f"The CBCT did not see {first.unseen_percent:.0f}% of the beams' way to the target.")
    if unseen := [name for name in targets if (first.structures[name].seen_percent or 0) < _LEAST_SEEN_PERCENT]:
        doubts.append(f"The CBCT saw less than half of these targets: {', '.join(unseen)}.")
    gap = _gap_in_limits(first, second, limits)
    if bool(missed) != bool(other_missed) and gap > _STRADDLING_GAP:
        found = f"finds more: {' '.join(other_missed)}" if other_missed else "stays within the limits."
        doubts.append(f"The second opinion, from the deformed planning CT, {found}")
    if engine_doubt and missed and not _missed([*bones, *anatomy]):
        doubts.append(f"Only the dose is beyond its limits. {engine_doubt}")
    if missed and other_missed and gap > 1:
        missed.append("The second opinion is beyond too, but by other amounts, so the figures are rough.")
    verdict = Verdict.UNSURE if doubts else Verdict.BEYOND if missed else Verdict.WITHIN
    return verdict, [*doubts, *missed] or ["Every figure is within its limit."], [*bones, *anatomy, *dose]


def _anatomy_checks(opinion: Opinion, limits: ReviewCriteria) -> list[Measure]:
    def worst(name: str, figure: str, limit_mm: float) -> Measure:
        beam = max(opinion.beams, key=lambda one: abs(getattr(one, figure)))
        return _signed(name, getattr(beam, figure), "mm", limit_mm, f" in {beam.name}")

    checks = [
        _signed("Change of depth, mean", opinion.depth_change_mm, "mm", limits.depth_change_mm),
        worst("Change of depth, worst beam", "depth_change_mm", limits.beam_depth_change_mm),
        worst("Change of the skin, worst beam", "skin_change_mm", limits.beam_skin_change_mm),
    ]
    if opinion.beams[0].range_shift_mm is not None:
        checks.append(worst("Shift in range, worst field", "range_shift_mm", limits.range_shift_mm))
    return checks


def _dose_checks(opinion: Opinion, limits: ReviewCriteria, targets: list[str]) -> list[Measure]:
    if opinion.target_dose_change_percent is None:
        return []
    checks = [_signed("Change of the high dose", opinion.target_dose_change_percent, "%", limits.target_dose_percent)]
    if opinion.gamma_percent is not None:
        checks.append(
            Measure(f"Gamma, {limits.gamma_criterion}", opinion.gamma_percent, "%", at_least=limits.gamma_pass_percent)
        )
    if changes := {name: opinion.structures[name].mean_change_percent or 0 for name in targets}:
        name = max(changes, key=lambda name: abs(changes[name]))
        checks.append(
            _signed("Change of mean dose, worst target", changes[name], "%", limits.target_dose_percent, f" in {name}")
        )
    if opinion.goals:
        lost = [f"{one.goal}, today {one.today:.1f}{_spaced(one.unit)}" for one in opinion.goals if one.is_lost]
        checks.append(
            Measure("Goals that were met and are missed", len(lost), "", at_most=0, worst_case="; ".join(lost))
        )
    return checks


def _gap_in_limits(first: Opinion, second: Opinion, limits: ReviewCriteria) -> float:
    """The largest difference between the opinions, as a multiple of that figure's limit."""
    dose_gap_percent = (first.target_dose_change_percent or 0) - (second.target_dose_change_percent or 0)
    gaps = [
        (first.depth_change_mm - second.depth_change_mm, limits.depth_change_mm),
        (dose_gap_percent, limits.target_dose_percent),
        ((first.gamma_percent or 0) - (second.gamma_percent or 0), 100 - limits.gamma_pass_percent),
    ]
    for one, other in zip(first.beams, second.beams, strict=True):
        gaps += [
            (one.depth_change_mm - other.depth_change_mm, limits.beam_depth_change_mm),
            ((one.range_shift_mm or 0) - (other.range_shift_mm or 0), limits.range_shift_mm),
        ]
    for name, structure in first.structures.items():
        gap = (structure.mean_change_percent or 0) - (second.structures[name].mean_change_percent or 0)
        gaps.append((gap * structure.is_target, limits.target_dose_percent))
    return max(abs(gap) / max(limit, 1e-6) for gap, limit in gaps)


def _alignment_doubts(set_up: SetUp, limits: ReviewCriteria) -> list[str]:
    doubts, registration = [], set_up.registration
    is_loose = any("shift" in motion for motion in registration.get("held_still") or [])
    if set_up.bone_offset_mm > limits.doubtful_offset_mm:
        doubts.append(
            f"The bones lie {set_up.bone_offset_mm:.0f} mm from their planned place. "
            "The export may lack the couch's correction."
        )
    if (uncertainty_mm := registration.get("uncertainty_mm") or 0) > MOST_UNCERTAINTY_MM:
        doubts.append(f"The match of the bones is uncertain by {uncertainty_mm:.0f} mm.")
    elif set_up.placed_by is PlacedBy.RIGID_MATCH and is_loose:
        doubts.append("The scans do not pin down where the patient lay.")
    return doubts


def _signed(name: str, value: float, unit: str, limit: float, where: str = "") -> Measure:
    return Measure(name, abs(value), unit, at_most=limit, worst_case=f"{value:+z.1f}{_spaced(unit)}{where}")


def _missed(checks: list[Measure]) -> list[str]:
    sentences = []
    for check in (one for one in checks if not one.passed):
        unit = _spaced(check.unit)
        limit = f" (limit {check.at_least or check.at_most:g}{unit})" if unit else ""
        sentences.append(f"{check.name}: {check.worst_case or f'{check.value:.1f}{unit}'}{limit}.")
    return sentences


def _spaced(unit: str) -> str:
    return unit if unit in ("", "%") else f" {unit}"

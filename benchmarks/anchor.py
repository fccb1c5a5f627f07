"""What the anchor does to a simulated CBCT of a real CT, whose anatomy has changed since planning.

python -m benchmarks.anchor CT X,Y,Z
"""

import sys
import time

import numpy as np
import SimpleITK as sitk

from benchmarks.changed_patients import Patient
from clearcone.operations.anchored import anchored_sct
from clearcone.operations.inputs import paired
from clearcone.progress import silent
from clearcone.records.masks import Mask, shrunk
from clearcone.synthesis.stack import Hu

SEEDS = (1, 2)
FAT_HU, SOFT_HU = (-150, -50), (-10, 100)


def both(patient: Patient, cbct: sitk.Image, planned_hu: Hu) -> tuple[Hu, Hu, float]:
    """Without and with the anchor, and its seconds."""
    pair = paired(cbct, patient.image(planned_hu), "deformable", False, {}, silent)
    plain, began = pair.cbct.sct(pair.settings, silent), time.perf_counter()
    return plain.hu, anchored_sct(pair, silent)[0].hu, time.perf_counter() - began


def errors(hu: Hu, true_hu: Hu, body: Mask) -> str:
    tissues = [body & (true_hu > low) & (true_hu < high) for low, high in (FAT_HU, SOFT_HU)]
    fat, soft, deep_fat, deep_soft = (
        (hu - true_hu)[mask].mean() for mask in (*tissues, *(shrunk(mask, (3, 3)) for mask in tissues))
    )
    bone = (hu[body] - 100).clip(min=0).sum() / (true_hu[body] - 100).clip(min=0).sum()
    biases = f"fat {fat:+.1f}, soft tissue {soft:+.1f}; off their edges {deep_fat:+.1f}, {deep_soft:+.1f} HU"
    return f"error {np.abs(hu - true_hu)[body].mean():.1f}, {biases}, bone {bone:.0%}"


def main(path: str, target: str) -> None:
    patient = Patient(path, [float(mm) for mm in target.split(",")])
    hu, seen = patient.hu, patient.seen
    is_soft, is_lung = np.abs(hu) < 150, patient.body & (hu < -500)
    lesion, organ = patient.ball((25, 20, 0), 15) & is_soft, patient.ball((-45, 10, 0), 28) & is_soft
    changes = {"lesion": lesion, "gas": patient.ball((0, -38, 0), 20) & is_soft, "enhanced organ": organ}
    if (fluid := patient.ball((-40, 60, 0), 50) & is_lung).sum() > lesion.sum():
        changes["effusion or collapse"] = fluid
    other = hu - 60 * lesion + 120 * organ
    for name, value_hu in (("gas", -1000), ("effusion or collapse", 15)):
        other[changes.get(name, False)] = value_hu
    thin = patient.stripped(10)
    changes["lost weight"] = (thin < -900) & (hu > -300)
    today = np.where(thin < hu, thin, other).astype(np.float32)
    body = (patient.body & ((thin > -500) | (hu < -500)))[seen]
    for seed in SEEDS:
        unchanged_cbct = patient.cbct(hu, seed)
        same, new = both(patient, unchanged_cbct, hu), both(patient, patient.cbct(today, seed), hu)
        gone = both(patient, unchanged_cbct, today)
        print(f"Scanner {seed}, {new[2]:.2f} s\n  without: {errors(new[0], today[seen], body)}")
        print(f"  with:    {errors(new[1], today[seen], body)}")
        for name, mask in ((name, mask[seen]) for name, mask in changes.items()):
            kept = (new[1] - same[1])[mask].mean() / (new[0] - same[0])[mask].mean()
            back = (gone[1] - same[1])[mask].mean() / (today - hu)[seen][mask].mean()
            print(f"  {name}: {kept:.0%} kept if new, {back:.0%} comes back if only in the CT")


if __name__ == "__main__":
    main(*sys.argv[1:])

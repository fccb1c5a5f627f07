import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import assigned, image_like, printed_by, run_in_process, torchrun, voxels, write_dicom

import clearcone
from clearcone import InputError
from clearcone.config import changes_in, updated, write_json
from clearcone.synthesis.model import load_model
from clearcone.training.cache import SliceCache
from clearcone.training.card import PROCESSOR_SECONDS
from clearcone.training.config import Schedule, TrainingConfig, load_config, preset_names
from clearcone.training.loop import learning_rate
from clearcone.training.prepare import write_cache
from clearcone.training.run import checkpoint_of, train
from clearcone.training.sources import find_sources
from clearcone.training.state import TrainingState
from clearcone.translators.bundles import CARD, METADATA, Bundle
from clearcone.translators.fgdm.networks import PaperFGDM

BRIEF = ["schedule.batch=2", "schedule.validations=1", "schedule.validation_slices=1"]
TINY = ["network_options.widths=[8,8]", *BRIEF, "data.first_pairs=1", "data.reuse=1000"]
QUICK = [*TINY, "schedule.steps=2"]
TINY_OPTIONS = [word for setting in (*TINY, "stages.size_px=32") for word in ("--set", setting)]


def history(folder):
    return json.loads((folder / "docs" / "history.json").read_text())


@pytest.fixture(scope="module")
def cache(tmp_path_factory, ct):
    root = tmp_path_factory.mktemp("training")
    for name in ("a", "b", "c"):
        clearcone.write_volume(ct, root / "scans" / f"{name}.nrrd")
    printed = printed_by("prepare", root / "scans", root / "cache")
    assert "Training: 12 slices of 2 patients" in printed
    return root / "cache"


def test_a_synthrad_tree_gives_its_cts_alone(ct, cbct, tmp_path):
    for patient in ("2PA001", "2PA002"):
        for name, image in (("ct", ct), ("cbct", cbct), ("mask", ct > -500)):
            clearcone.write_volume(image, tmp_path / "Task2" / "pelvis" / patient / f"{name}.mha")
    sources = find_sources(tmp_path, "ct")
    assert [source.scan.path.name for source in sources] == ["ct.mha"] * 2
    assert len({source.patient for source in sources}) == 2


def test_a_patients_scans_stay_together_and_unusable_ones_are_listed(ct, cbct, tmp_path):
    scans = tmp_path / "scans"
    for patient in ("Ann", "Bo"):
        for visit in ("first", "second"):
            write_dicom(ct[:, :, :2], scans / visit / patient, PatientID=patient)
    write_dicom(cbct[:, :, :2], scans / "daily", ManufacturerModelName="On-Board Imager")
    clearcone.write_volume(cbct, scans / "p1-CBCT-fx3.nii")
    clearcone.write_volume(ct > -500, scans / "labels.nii")
    left_out = write_cache(find_sources(scans, "ct"), tmp_path / "cache")
    assert sorted(line.partition(":")[0] for line in left_out) == ["daily", "labels.nii", "p1-CBCT-fx3.nii"]
    cache = SliceCache.open(tmp_path / "cache")
    assert [(split.patients, split.slices) for split in (cache.train, cache.validation)] == [(1, 4), (1, 4)]
    assert "Ann" not in (tmp_path / "cache" / "index.json").read_text()


def test_a_translator_carries_the_shading_model_it_was_trained_behind(cache, cbct, tmp_path, few_pairs):
    cbct = cbct[:, :, :1]
    train(assigned(load_config("shading"), QUICK), cache, tmp_path / "shade")
    train(assigned(load_config("fgdm"), QUICK), cache, tmp_path / "ours", shading=tmp_path / "shade")
    alone = voxels(clearcone.translate(cbct, tmp_path / "shade"))
    shutil.rmtree(tmp_path / "shade")
    assert load_model(tmp_path / "ours").bundle.shading().folder == tmp_path / "ours" / "shading"
    assert np.abs(voxels(clearcone.translate(cbct, tmp_path / "ours")) - alone).mean() < 20
    assert {"l1", "adversarial", "critic", "inserts", "validation_mae_hu"} <= set(history(tmp_path / "ours")[-1])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ours"]


def test_training_lowers_the_validation_error(cache, tmp_path):
    changes = [*TINY, "stages.size_px=32", "schedule.steps=80", "schedule.learning_rate=0.005"]
    train(assigned(load_config("fgdm-paper"), changes), cache, tmp_path / "model")
    first, *_, last = history(tmp_path / "model")
    assert last["validation_mae_hu"] < 0.9 * first["validation_mae_hu"]


def test_init_starts_from_a_models_weights_and_a_time_budget_ends_the_run(cache, tmp_path):
    config = assigned(load_config("fgdm-paper"), [*TINY[1:], "stages.size_px=32", "schedule.minutes=1e-9"])
    train(config, cache, tmp_path / "tuned", init="fgdm-paper")
    before, after = (Bundle.find(model).load_network().net.stem.weight for model in ("fgdm-paper", tmp_path / "tuned"))
    torch.testing.assert_close(before, after, atol=2e-3, rtol=0)
    assert history(tmp_path / "tuned")[-1]["step"] == 1


def test_processor_time_adds_up_over_runs(cache, tmp_path):
    config = assigned(load_config("fgdm-paper"), [*QUICK, "stages.size_px=32"])
    first = train(config, cache, tmp_path / "first")
    write_json(first.folder / METADATA, first.metadata() | {PROCESSOR_SECONDS: 6000})
    second = train(config, cache, tmp_path / "second", init=first.folder)
    assert second.metadata()[PROCESSOR_SECONDS] == 6000 + history(second.folder)[-1]["processor_seconds"]
    assert "100 with the runs" in (second.folder / CARD).read_text()


def test_a_killed_run_resumes(cache, tmp_path):
    output = tmp_path / "model"
    words = ["train", "fgdm-paper", cache, output, *TINY_OPTIONS, "--set", "schedule.checkpoint_seconds=0"]
    killed_after_three_steps = f"""
import os, clearcone
def progress(share):
    if round(10 * share) == 3:
        os.kill(os.getpid(), 9)
changes = {changes_in(words[5::2])}
clearcone.train("fgdm-paper", {str(cache)!r}, {str(output)!r}, steps=10, changes=changes, progress=progress)
"""
    assert subprocess.run([sys.executable, "-c", killed_after_three_steps]).returncode == -9
    assert "other settings" in run_in_process(*words, "--set", "objective.l1=2")
    printed = printed_by(*words[:4], "--config", checkpoint_of(output).with_name("train.json"), "--steps", 1)
    assert "step 0 " not in printed
    assert Bundle.find(output).metadata()["training_steps"] == 3


def test_a_checkpoint_restores_weights_average_and_optimiser(tmp_path):
    def state_after(steps):
        state = TrainingState(PaperFGDM([8]), None, TrainingConfig(), torch.device("cpu"))
        for _ in range(steps):
            advance(state)
        return state

    def advance(state):
        state.optimisers["network"].zero_grad()
        sum(parameter.sin().sum() for parameter in state.network.parameters()).backward()
        state.optimisers["network"].step()

    original, restored = state_after(3), state_after(0)
    original.save(tmp_path / "state")
    restored.restore(tmp_path / "state")
    for state in (original, restored):
        advance(state)
    for part in ("network", "average"):
        torch.testing.assert_close(getattr(restored, part).state_dict(), getattr(original, part).state_dict())


def test_two_processes_train_one_model(cache, tmp_path):
    printed = torchrun(
        "-m",
        "clearcone",
        "train",
        "fgdm-paper",
        cache,
        tmp_path / "model",
        "--steps",
        3,
        *TINY_OPTIONS,
        "--device",
        "cpu",
    )
    assert "3 steps of 4 slices" in (tmp_path / "model" / CARD).read_text()
    assert printed.count("Wrote") == 1


def test_mr_is_trained_and_translated_on_its_own_scale(ct, cache, tmp_path):
    mr = image_like((voxels(ct) + 1000) / 5, ct)
    clearcone.write_volume(mr, tmp_path / "scans" / "t1.nii")
    write_cache(find_sources(tmp_path / "scans", "mr"), tmp_path / "cache", modality="mr")
    config = assigned(load_config("fgdm-paper-mr"), [*QUICK, "stages.size_px=32"])
    train(config, tmp_path / "cache", tmp_path / "model")
    dim, bright = (voxels(clearcone.translate(mr * gain, tmp_path / "model")) for gain in (1, 10))
    assert bright.mean() == pytest.approx(10 * dim.mean(), rel=0.02)
    with pytest.raises(InputError, match="int16"):
        clearcone.translate(mr / 400, tmp_path / "model")
    words = ["translate", tmp_path / "scans" / "t1.nii", tmp_path / "dicom", "--model", tmp_path / "model"]
    assert "Only CT" in run_in_process(*words)
    with pytest.raises(InputError, match="for MR"):
        clearcone.translate(ct, tmp_path / "model")
    with pytest.raises(InputError, match="holds CT"):
        train(config, cache, tmp_path / "other")


def test_no_model_is_ever_overwritten(cache):
    with pytest.raises(InputError, match="exists already"):
        train(load_config("fgdm"), cache, Bundle.find("fgdm").folder)


def test_the_learning_rate_warms_up_and_anneals():
    schedule = Schedule(learning_rate=1e-4, final_learning_rate=1e-5, warm_up_steps=9)
    rates = [learning_rate(schedule, step, share) for step, share in ((0, 0), (9, 0), (500, 0.5), (999, 1))]
    assert rates == pytest.approx([1e-5, 1e-4, 5.5e-5, 1e-5])


@pytest.mark.parametrize("name", preset_names())
def test_a_config_survives_being_stored(name):
    config = load_config(name)
    assert updated(TrainingConfig(), json.loads(json.dumps(config.model_dump()))) == config


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("schedule.bach=2", "batch"),
        ('schedule.batch="two"', "a number"),
        ("schedule.batch=0", "greater than 0"),
        ("data", "VALUE"),
    ],
)
def test_a_wrong_setting_is_named(setting, cause):
    with pytest.raises(InputError, match=cause):
        assigned(load_config("fgdm"), [setting])


def test_a_cbct_that_nothing_names_as_one_is_not_trained_on(cbct, ct, tmp_path):
    for name, image in (("first", ct), ("second", cbct)):
        clearcone.write_volume(image, tmp_path / "scans" / f"{name}.nrrd")
    [left_out] = write_cache(find_sources(tmp_path / "scans", "ct"), tmp_path / "cache")
    assert left_out.startswith("second.nrrd: It looks like a CBCT")


def test_a_run_goes_on_from_a_model_of_other_widths(cache, tmp_path, few_pairs):
    quick = {"schedule": {"steps": 1, "batch": 1, "validation_slices": 1}, "data": {"first_pairs": 1}}
    config = updated(load_config("fgdm"), quick)
    train(updated(config, {"network_options": {"widths": [8, 8]}}), cache, tmp_path / "narrow")
    assert train(config, cache, tmp_path / "next", init=tmp_path / "narrow").network_options()["widths"] == [8, 8]

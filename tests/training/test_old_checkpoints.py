"""A run that version 0.2 began goes on as it began."""

import json

import pytest
import torch
from helpers import assigned
from safetensors.torch import load_file, save_file

import clearcone
from clearcone.config import parsed
from clearcone.training.config import TrainingConfig, load_config
from clearcone.training.run import checkpoint_of, train
from clearcone.training.state import TrainingState
from clearcone.translators.bundles import TRAINING
from clearcone.translators.discriminator import PatchDiscriminator
from clearcone.translators.fgdm.networks import SignedFGDM

FORMAT_1_CONFIG = {
    "recipe": "fgdm",
    "network": "SignedFGDM",
    "network_options": {"widths": [8, 8], "refiner_width": 16},
    "schedule": {"batch": 2, "validation_slices": 1, "learning_rate": 0.0002},
    "data": {"crop_px": 32, "first_pairs": 1},
    "objective": {"adversarial": 0.0005},
}


@pytest.fixture
def output(tmp_path):
    """Its checkpoint is of format 1, after five steps."""
    path = checkpoint_of(tmp_path / "model")
    config = parsed(TrainingConfig, FORMAT_1_CONFIG)
    TrainingState(SignedFGDM([8, 8]), PatchDiscriminator(2), config, torch.device("cpu")).save(path)
    about = {"format": 1, "config": FORMAT_1_CONFIG, "record": {"step": 5, "seconds": 1.0, "history": []}}
    save_file({name: tensor.clone() for name, tensor in load_file(path).items()}, path, {"about": json.dumps(about)})
    return tmp_path / "model"


def test_todays_preset_resumes_it_with_its_own_network_critic_and_simulator(output, ct, tmp_path):
    clearcone.write_volume(ct, tmp_path / "scans" / "a.nrrd")
    clearcone.prepare(tmp_path / "scans", tmp_path / "cache")
    bundle = train(assigned(load_config("fgdm"), ["schedule.steps=6"]), tmp_path / "cache", output)
    assert isinstance(bundle.load_network(), SignedFGDM)
    assert bundle.metadata()["training_steps"] == 6
    config = json.loads((bundle.folder / TRAINING).read_text())
    assert (config["schedule"]["batch"], config["objective"]["critic"]) == (2, "plain")
    assert config["simulation"]["scanner"]["shoulders_chance"] == 0

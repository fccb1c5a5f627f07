"""Everything that decides a training run. A preset, a JSON file and `--set` change these defaults."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from clearcone.config import Checked, read_json, updated
from clearcone.errors import InputError
from clearcone.simulation.config import SimulationConfig
from clearcone.simulation.draws import Range
from clearcone.translators.stages import Stages

PRESETS = Path(__file__).with_name("presets")


class Schedule(Checked):
    epochs: PositiveFloat = 200.0  # an epoch draws as many slices as the cache holds
    steps: NonNegativeInt = 0  # if set, it replaces `epochs`
    minutes: NonNegativeFloat = 0.0  # if set, the run ends by then, with its learning rate decayed in full
    batch: PositiveInt = 8  # for each process
    learning_rate: PositiveFloat = 3e-4
    final_learning_rate: float = 1e-5
    critic_rate_ratio: PositiveFloat = 1.0  # the critic's learning rate over the network's
    warm_up_steps: NonNegativeInt = 50
    adam_betas: Range = (0.9, 0.99)
    weight_decay: float = 0.01
    gradient_clip: float = 0.5
    average_steps: PositiveInt = 300  # the memory of the weight average that is shipped
    checkpoint_seconds: float = 120.0
    validations: PositiveInt = 10
    validation_slices: PositiveInt = 48
    seed: int = 0


class Data(Checked):
    simulate: bool = True  # false guides the model by the CT itself, as the FGDM paper does
    vary_anatomy: bool = False  # without `simulate`: still resize the CT, and give it lesions and gas
    guide_noise_hu: Range = (0.0, 0.0)  # that FGDM's guide gets, or every edge in a scan's noise is drawn as anatomy
    real_share: float = Field(default=0.0, ge=0, lt=1)  # of each batch, that is a real CBCT with its registered CT
    crop_px: int = 0  # 0 trains on whole slices
    pool_pairs: int = 4096
    first_pairs: int = 192
    reuse: float = 5.0  # draws from the pool for each newly simulated pair


class Objective(Checked):
    l1: float = 1.0
    squared: float = 0.0  # rare large errors, such as fat that becomes air
    bone: float = 0.0  # extra weight on bone's error
    bone_sum: float = 0.0  # the share by which a slice's bone, summed above 100 HU, is off
    clean: float = 0.0  # extra weight on slices that were right already
    adversarial: float = 0.0
    critic: Literal["rectified", "plain", "level"] = "rectified"  # only the first sees H_η; the last is for StyleNet
    texture: float = 0.0  # the noise's strength by frequency band, which critics learn only slowly
    twin_share: float = 0.0  # the share of each batch that is run again with inserts
    twin_shift_px: NonNegativeInt = 12  # for shading. It teaches steadiness, but blurs the measure of contrast
    inserts: float = 0.0  # contrast that a twin's inserts lose
    enough_contrast: float = 0.9  # the share above which nothing counts as lost
    most_contrast: float = 1.1  # the share below which nothing counts as gained
    excess_contrast: float = 0.0  # the weight of contrast gained, beside that of contrast lost
    steadiness: float = 0.0  # any other difference between a slice and its twin
    eta: Range = (1.0, 25.0)
    inserts_up_to_eta: float = 25.0  # beyond it, faint inserts may fade
    steps: Range = (1.0, 8.0)  # of T̃
    high_eta_share: float = 0.0  # draws from there up to the slider's end
    default_settings_share: float = 0.0  # draws near the default η and T̃


def _simulated_centres() -> dict[str, dict[str, Any]]:
    imperfect = {"perfect_chance": 0.0, "calibrated_chance": 0.0}
    return {
        "simulated-calibrated": imperfect | {"severity": [0.1, 0.4], "sparse_chance": 0.0},
        "simulated-small-field": imperfect | {"small_field_chance": 1.0, "sparse_chance": 0.0},
        "simulated-4d": imperfect | {"small_field_chance": 0.0, "sparse_chance": 1.0},
    }


class StyleObjective(Checked):
    """StyleNet's weights, with the paper's as defaults. `cycle=0` and `prototypes=false` are two of its ablations."""

    adversarial: float = 1.0
    reconstruction: float = 1.0
    cycle: float = 10.0
    domain: float = 1.0
    cosine: float = 0.1  # the paper gives no value
    prototypes: bool = True
    texture: float = 0.0  # the noise's strength by frequency band, which discriminators learn only slowly
    paired: float = 0.0  # the objective on simulated pairs, which holds the anatomy while unpaired losses train
    content_rate_ratio: PositiveFloat = 1.0  # the CBCT content encoder's learning rate over the rest's
    frozen_content: bool = False  # keep the CBCT content encoder as it starts, so that no anatomy can drift
    matched_anatomy: bool = (
        False  # draw, pose and cut the CT as for simulated CBCT, or the critics judge by the outline
    )
    least_tissue_share: float = 0.15
    simulated_sources: bool = True  # false leaves only the cache's own CBCT as unpaired sources
    simulated_centres: dict[str, dict[str, Any]] = Field(default_factory=_simulated_centres)  # changes to the scanner


class TrainingConfig(Checked):
    recipe: str = ""
    network: str = ""
    network_options: dict[str, Any] = Field(default={})
    stages: Stages = Stages(normalised_gain=True, clear_air=True)
    schedule: Schedule = Schedule()
    data: Data = Data()
    objective: Objective = Objective()
    style: StyleObjective = StyleObjective()
    simulation: SimulationConfig = SimulationConfig()

    @property
    def is_shading(self) -> bool:
        return self.network == "ShadingNet"


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.json"))


def load_config(preset: str, changes: Path | None = None) -> TrainingConfig:
    """A preset, with what a JSON file changes in it."""
    if preset not in preset_names():
        raise InputError(f"Cannot train {preset!r}. Choose from: {', '.join(preset_names())}.")
    config = updated(TrainingConfig(), read_json(PRESETS / f"{preset}.json"))
    return updated(config, read_json(changes)) if changes else config

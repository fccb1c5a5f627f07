import json

import numpy as np
import pytest
import torch
from helpers import assigned, image_like, printed_by, voxels

import clearcone
from clearcone import InputError
from clearcone.training.cache import SliceCache
from clearcone.training.config import load_config
from clearcone.training.recipes.stylenet import StyleNetRecipe
from clearcone.training.run import train
from clearcone.translators.bundles import Bundle
from clearcone.translators.stylenet.generator import Content
from clearcone.translators.stylenet.paper import PaperStyleNet, StyledBlock
from clearcone.translators.stylenet.parts import Decoder

SMOOTH, GRAINY = "pelvic-reference-data", "cc-tumor-heterogeneity"
QUICK = ["schedule.steps=2", "schedule.batch=2", "data.first_pairs=1", "data.simulate=false"]
FROZEN = [*QUICK, "style.frozen_content=true"]
LIVER = np.s_[:, 170:195, 132:160]


def noisier(image, sigma_hu):
    hu = voxels(image)
    return image_like(hu + (hu > -900) * np.random.default_rng(0).normal(0, sigma_hu, hu.shape), image)


def grain_hu(image):
    return np.diff(voxels(image)[LIVER]).std()


@pytest.fixture(scope="module")
def cache(tmp_path_factory, ct, cbct):
    root = tmp_path_factory.mktemp("centres")
    for path, image in {"north/a": ct, "north/cbct": cbct, "south/b": noisier(ct, 20)}.items():
        clearcone.write_volume(image, root / "scans" / f"{path}.nrrd")
    clearcone.prepare(root / "scans", root / "cache", centres=True)
    return root / "cache"


def test_it_does_more_than_shading_alone(cbct, ct):
    body = voxels(ct) > -500
    shaded, styled = (
        np.abs(voxels(clearcone.translate(cbct, model)) - voxels(ct))[body].mean() for model in ("shading", "stylenet")
    )
    assert styled < 0.9 * shaded


def test_the_shipped_papers_network_brightens_a_dark_scan_and_draws_no_checkerboard(ct):
    hu = voxels(ct)
    dark, body = 0.75 * (hu + 1000) - 1000, hu > -500
    result = voxels(clearcone.translate(image_like(dark, ct), "stylenet-paper"))
    assert np.abs(result - hu)[body].mean() < 0.8 * np.abs(dark - hu)[body].mean()
    flat = Bundle.find("stylenet-paper").load_network()(torch.ones(1, 1, 256, 256))[0, 0, 96:160, 96:160]
    assert flat.view(32, 2, 32, 2).mean((0, 2)).std() < 0.001


def test_style_changes_texture_and_not_density(cbct, ct):
    smooth, grainy = (clearcone.translate(cbct, "stylenet", style=style) for style in (SMOOTH, GRAINY))
    assert grain_hu(grainy) > 2 * grain_hu(smooth)
    assert abs((voxels(grainy) - voxels(smooth))[voxels(ct) > -500].mean()) < 2


def test_the_style_of_a_noisier_ct_is_noisier(cbct, ct):
    quiet, noisy = (clearcone.translate(cbct, "stylenet", style_from=image) for image in (ct, noisier(ct, 25)))
    assert grain_hu(noisy) > 1.3 * grain_hu(quiet)


@pytest.mark.parametrize(
    ("model", "name", "with_ct", "cause"),
    [
        ("stylenet", "nowhere", False, SMOOTH),
        ("fgdm", SMOOTH, False, "has none"),
        ("fgdm", None, True, "no styles"),
        ("stylenet", SMOOTH, True, "not both"),
    ],
)
def test_a_style_that_cannot_be_had_is_refused(cbct, ct, model, name, with_ct, cause):
    with pytest.raises(InputError, match=cause):
        clearcone.translate(cbct, model, style=name, style_from=ct if with_ct else None)


def test_an_added_centre_has_its_cts_style_and_leaves_the_others_alone(cbct, cbct_file, ct, tmp_path):
    ours = noisier(ct, 25)
    clearcone.write_volume(ours, tmp_path / "our clinic" / "a.nrrd")
    printed_by("add-centre", tmp_path / "our clinic", tmp_path / "model")
    printed_by("translate", cbct_file, tmp_path / "sct.nii", "--model", tmp_path / "model", "--style", "our clinic")
    expected = voxels(clearcone.translate(cbct, "stylenet", style_from=ours))
    assert np.abs(voxels(clearcone.read_volume(tmp_path / "sct.nii")) - expected).mean() < 0.2
    old, new = (voxels(clearcone.translate(cbct, model, style=GRAINY)) for model in ("stylenet", tmp_path / "model"))
    assert np.array_equal(old, new)


def test_adain_lets_the_style_and_not_the_input_set_the_textures_strength():
    torch.manual_seed(0)
    decoder, anatomy, texture = Decoder(8, 8, adain=True), torch.ones(1, 1, 48, 48), torch.randn(1, 1, 48, 48)
    weak, strong = (decoder(Content(anatomy, gain * texture), torch.zeros(1, 8)) for gain in (0.03, 0.3))
    torch.testing.assert_close(weak, strong, atol=5e-4, rtol=0)


def test_each_folder_is_a_centre_and_real_cbct_is_never_a_target(cache):
    opened = SliceCache.open(cache)
    assert (list(opened.ct_centres), list(opened.cbct_centres)) == (["north", "south"], ["north"])
    assert opened.train.slices == 12


def test_a_warm_start_keeps_fgdms_content_and_learns_the_centres(cache, tmp_path):
    train(assigned(load_config("stylenet"), FROZEN), cache, tmp_path / "model", init="fgdm")
    network = Bundle.find(tmp_path / "model").load_network()
    assert network.styles == ["all-centres", "north", "south"]
    torch.testing.assert_close(
        network.cbct.content.drafter.state_dict(), Bundle.find("fgdm").load_network().drafter.state_dict()
    )


def test_an_untrained_content_encoder_is_never_frozen(cache, tmp_path):
    with pytest.raises(InputError, match="--init"):
        train(assigned(load_config("stylenet"), FROZEN), cache, tmp_path / "model")


def test_the_papers_network_trains_from_nothing_and_translates(cache, cbct, tmp_path):
    config = assigned(load_config("stylenet-paper"), [*QUICK, "stages.size_px=64", "style.least_tissue_share=0.1"])
    assert isinstance(train(config, cache, tmp_path / "model").load_network(), PaperStyleNet)
    north, south = (voxels(clearcone.translate(cbct, tmp_path / "model", style=name)) for name in ("north", "south"))
    assert not np.array_equal(north, south)
    with pytest.raises(InputError, match="cannot start from"):
        train(config, cache, tmp_path / "other", init="fgdm")


@pytest.mark.parametrize("adain", [True, False])
def test_in_the_papers_blocks_adain_strips_the_contents_own_level_and_contrast(adain):
    torch.manual_seed(0)
    block, features, style = StyledBlock(4, 4, adain), torch.randn(1, 4, 16, 16), torch.randn(1, 64)
    assert torch.allclose(block(features, style), block(3 * features, style), atol=1e-3) == adain


def test_the_papers_decoder_draws_no_checkerboard():
    torch.manual_seed(0)
    decoder = PaperStyleNet().decoder
    decoder.head.reset_parameters()  # gives each of a place's four pixels a level of its own
    flat = decoder(Content(torch.randn(1, 8, 1, 1).expand(-1, -1, 24, 24)), torch.randn(1, 8))
    assert flat[..., 12:-12, 12:-12].std() < 1e-5


def test_the_papers_network_starts_as_sharp_as_its_input():
    torch.manual_seed(0)
    bars = 1 + 0.5 * torch.sin(torch.arange(64) * 2 * torch.pi / 6).expand(1, 1, 64, 64)
    drawn = PaperStyleNet()(bars)
    assert (drawn - drawn.mean() + 1 - bars).abs().mean() < 0.25 * (bars - 1).abs().mean()


def test_slices_with_too_little_tissue_are_left_out(cache):
    config = assigned(load_config("stylenet"), [*QUICK, "data.crop_px=0", "style.least_tissue_share=0.5"])
    recipe = StyleNetRecipe(config, SliceCache.open(cache), torch.device("cpu"), None)
    with pytest.raises(InputError, match="50% tissue"):
        recipe.draw_batch()


def test_the_papers_unpaired_losses_teach_it_to_brighten_a_dark_scanner(ct, tmp_path):
    hu = voxels(ct)
    dark = image_like(0.8 * (hu + 1000) - 1000, ct)
    for name, image in (("a", ct), ("cbct", dark)):
        clearcone.write_volume(image, tmp_path / "scans" / "north" / f"{name}.nrrd")
    clearcone.prepare(tmp_path / "scans", tmp_path / "cache", centres=True)
    small = ["stages.size_px=64", "style.least_tissue_share=0.1", "data.first_pairs=8", "data.reuse=1000"]
    own_scans = ["data.simulate=false", "style.matched_anatomy=false", "schedule.steps=150"]
    train(assigned(load_config("stylenet-paper"), [*small, *own_scans]), tmp_path / "cache", tmp_path / "model")
    before, after = (
        np.median((voxels(image) - hu)[hu > -200]) for image in (dark, clearcone.translate(dark, tmp_path / "model"))
    )
    assert abs(after) < 0.5 * abs(before)


@pytest.mark.parametrize("matched", [True, False])
def test_matched_ct_is_cut_by_a_field_as_simulated_cbct_is(cache, matched):
    field = ["simulation.scanner.small_field_chance=1", "simulation.scanner.small_field_mm=[100,100]"]
    changes = [*QUICK, *field, "data.crop_px=0", "style.least_tissue_share=0"]
    config = assigned(load_config("stylenet"), [*changes, f"style.matched_anatomy={json.dumps(matched)}"])
    ct = StyleNetRecipe(config, SliceCache.open(cache), torch.device("cpu"), None).draw_batch()[2]
    assert ((ct > 0).sum((1, 2, 3)) < 80**2).all() == matched

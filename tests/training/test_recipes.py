"""What each recipe's losses reach, and what they reward."""

import pytest
import torch
from helpers import assigned
from torch import nn

import clearcone
from clearcone import InputError
from clearcone.training.cache import SliceCache
from clearcone.training.config import Objective, load_config
from clearcone.training.recipes.fgdm import FGDMRecipe
from clearcone.training.recipes.shading import ShadingRecipe
from clearcone.training.recipes.stylenet import StyleNetRecipe
from clearcone.training.recipes.terms import Twins, bone_sum_error, texture_error
from clearcone.training.recipes.unpaired_shading import UnpairedShadingRecipe
from clearcone.training.state import TrainingState
from clearcone.translators.bundles import build_network

CPU = torch.device("cpu")
RECIPES = {
    "shading": ShadingRecipe,
    "fgdm": FGDMRecipe,
    "stylenet": StyleNetRecipe,
    "unpaired-shading": UnpairedShadingRecipe,
}
SMALL = ["network_options.widths=[8,8]", "schedule.batch=3", "data.first_pairs=1", "data.reuse=1000"]
ON_SMALL_SLICES = ["stages.size_px=64", "style.least_tissue_share=0.1"]
ON_SCANNED_SLICES = [*ON_SMALL_SLICES, "data.simulate=false", "network_options.widths=[8,8,8]"]


@pytest.fixture(scope="module")
def cache(tmp_path_factory, ct, cbct):
    root = tmp_path_factory.mktemp("centres")
    for path, image in {
        "north/a": ct,
        "north/cbct": cbct,
        "south/b": ct,
        "south/case/cbct": cbct,
        "south/case/ct": ct,
        "validation/c": ct,
    }.items():
        clearcone.write_volume(image, root / "scans" / f"{path}.nrrd")
    clearcone.prepare(root / "scans", root / "cache", centres=True)
    return SliceCache.open(root / "cache")


def started(cache, preset, *changes):
    """A recipe and its network, some way into training: layers that start at zero would hide those before them."""
    torch.manual_seed(0)
    config = assigned(load_config(preset), [*SMALL, *changes])
    recipe = RECIPES[config.recipe](config, cache, CPU, None)
    network = build_network(config.network, recipe.network_options())
    recipe.adapt(network, is_trained=True)
    for parameter in nn.ModuleList([network, recipe.critic]).parameters():
        if not parameter.any():
            nn.init.normal_(parameter, std=0.02)
    return recipe, network


def unreached(loss, module):
    """The weights that a loss gives no gradient, but for those on conditions, which may all be zero."""
    weights = {name: weight for name, weight in module.named_parameters() if not name.endswith("embed.0.weight")}
    gradients = torch.autograd.grad(loss, list(weights.values()), retain_graph=True, allow_unused=True)
    assert all(gradient.isfinite().all() for gradient in gradients if gradient is not None)
    return {name for name, gradient in zip(weights, gradients, strict=True) if gradient is None or not gradient.any()}


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("shading", ['recipe="unpaired-shading"', "objective.adversarial=1"]),
        ("fgdm", []),
        ("fgdm-paper", ON_SMALL_SLICES),
        ("stylenet", ["data.simulate=false"]),
        ("stylenet-paper", ON_SCANNED_SLICES),
        ("stylenet-paper", [*ON_SCANNED_SLICES, "style.cycle=0"]),
        ("stylenet-paper", [*ON_SCANNED_SLICES, "network_options.adain=false"]),
    ],
)
def test_every_weight_of_network_and_critic_gets_a_gradient(cache, preset, changes):
    recipe, network = started(cache, preset, *changes)
    losses = recipe.losses(network, recipe.draw_batch())
    # Normalising a map removes its bias, and the hinge's two sides pull on the critic's last one alike.
    assert all(name.endswith("bias") for name in unreached(sum(losses.terms.values()), network))
    assert all(name.endswith("head.bias") for name in unreached(losses.critic, recipe.critic))


def test_without_prototypes_the_default_style_keeps_up_with_the_codes(cache):
    recipe, network = started(cache, "stylenet-paper", *ON_SCANNED_SLICES, "style.prototypes=false")
    network.ct.style.code.bias.data += 10
    batch = recipe.draw_batch()
    for _ in range(40):
        terms = recipe.losses(network, batch).terms
    assert all(name.endswith(("bias", "prototypes")) for name in unreached(sum(terms.values()), network))
    assert torch.dist(network.ct.prototypes[0], network.style_codes(batch[2]).mean(0)) < 1


def test_the_shading_network_learns_from_the_bones_sum(cache):
    recipe, network = started(cache, "shading")
    assert not unreached(recipe.losses(network, recipe.draw_batch()).terms["bone_sum"], network)


@pytest.mark.parametrize("preset", ["shading", "fgdm"])
def test_a_real_pair_teaches_nothing_where_its_ct_is_not_trusted(cache, preset):
    recipe, network = started(cache, preset, "data.real_share=0.67")
    source, ct, trusted = recipe.draw_batch()
    assert sorted(one.all().item() for one in trusted[..., 30:-30, 30:-30])[-1]

    def error(where):
        return recipe.losses(network, (source, ct, where)).terms["l1"]

    assert error(torch.ones_like(trusted)) > error(torch.zeros_like(trusted)) == 0


def test_without_pairs_the_critic_alone_reaches_the_whole_shading_network(cache):
    recipe, network = started(cache, "shading", 'recipe="unpaired-shading"', "objective.adversarial=1")
    assert not unreached(recipe.losses(network, recipe.draw_batch()).terms["adversarial"], network)


def test_in_fgdm_the_critic_trains_the_steps_and_cannot_touch_the_anatomy(cache):
    recipe, network = started(cache, "fgdm")
    terms = recipe.losses(network, recipe.draw_batch()).terms
    for term in ("adversarial", "texture"):
        assert not unreached(terms[term], network.refiner)
        assert not any(
            torch.autograd.grad(terms[term], [network.drafter.head.weight], allow_unused=True, retain_graph=True)
        )


@pytest.mark.parametrize("term", ["adversarial", "reconstruction", "cycle"])
def test_each_of_stylenets_unpaired_losses_trains_the_content_encoder_and_the_decoder(cache, term):
    recipe, network = started(cache, "stylenet", "data.simulate=false")
    terms = recipe.losses(network, recipe.draw_batch()).terms
    assert "l1" not in terms
    assert not unreached(terms[term], network.cbct.content)
    assert not unreached(terms[term], network.decoder)


def test_simulated_pairs_hold_stylenets_anatomy_but_have_no_part_in_the_papers(cache):
    recipe, network = started(cache, "stylenet", 'style.simulated_centres={"simulated-4d":{}}')
    assert not unreached(recipe.losses(network, recipe.draw_batch()).terms["l1"], network.cbct.content)
    with pytest.raises(InputError, match="unpaired"):
        started(cache, "stylenet-paper", "style.paired=1")


def test_stylenets_content_encoder_learns_more_slowly_than_the_rest(cache):
    recipe, network = started(cache, "stylenet", "data.simulate=false", "style.content_rate_ratio=0.1")
    usual, slow = TrainingState(network, recipe.critic, recipe.config, CPU).optimisers["network"].param_groups
    assert (slow["rate_ratio"], usual["rate_ratio"]) == (0.1, 1)
    assert set(slow["params"]) == set(network.cbct.content.parameters())


def test_the_papers_critic_sees_the_sources_edges(cache):
    recipe, network = started(cache, "fgdm-paper", *ON_SMALL_SLICES, "network_options.high_frequency=false")
    source, ct, trusted = recipe.draw_batch()

    def critics_loss(guide):
        torch.manual_seed(0)
        return recipe.losses(network, (guide, ct, trusted)).critic

    assert critics_loss(source) == critics_loss(source) != critics_loss(source.flip(-2))


def test_noise_joins_the_papers_guide_in_the_body_and_never_its_target(cache):
    quiet, noisy = (
        started(cache, "fgdm-paper", *ON_SMALL_SLICES, "schedule.batch=8", f"data.guide_noise_hu=[{hu},{hu}]")[
            0
        ].draw_batch()
        for hu in (0, 30)
    )
    assert torch.equal(*quiet[:2]) and torch.equal(noisy[1], quiet[1])
    noise, ct = noisy[0] - noisy[1], noisy[1]
    assert max(one[tissue].std() for one, tissue in zip(noise, ct > 0.6, strict=True)) == pytest.approx(0.03, rel=0.25)
    assert not noise[ct == 0].any()


def test_fgdm_refuses_stylenets_critic(cache):
    with pytest.raises(InputError, match="StyleNet's"):
        started(cache, "fgdm-paper", 'objective.critic="level"')


def test_the_papers_critic_soon_leaves_chance_behind(cache):
    recipe, network = started(cache, "fgdm-paper", "stages.size_px=32", "schedule.batch=8")
    network.requires_grad_(False)
    optimiser, accuracies = torch.optim.Adam(recipe.critic.parameters(), 1e-3), []
    for _ in range(80):
        losses = recipe.losses(network, recipe.draw_batch())
        optimiser.zero_grad()
        losses.critic.backward()
        optimiser.step()
        accuracies.append(losses.notes["critic_accuracy"])
    assert torch.stack(accuracies[-30:]).mean() > 0.65


def test_twins_count_contrast_gained_only_if_asked_to():
    twins = Twins(0.1 * torch.eye(8).view(1, 1, 8, 8))

    def errors(excess):
        objective = Objective(enough_contrast=0.9, excess_contrast=excess)
        return [twins.contrast_error(kept * twins.change, objective).item() for kept in (1.2, 0.95, 0.5, -0.5)]

    assert errors(0) == pytest.approx([0, 0, 0.16, 1.96])
    assert errors(1) == pytest.approx([0.01, 0, 0.16, 1.96])


def test_the_bones_sum_counts_a_low_gain_and_not_noise():
    torch.manual_seed(0)
    ct = torch.ones(1, 1, 64, 64)
    ct[..., :32] = 1.6
    assert bone_sum_error(-0.2 * (ct - 1.1).clamp(min=0), ct) == pytest.approx(0.2, abs=0.01)
    assert bone_sum_error(0.1 * torch.randn_like(ct), ct) < 0.02


def test_texture_is_judged_by_its_strength_and_not_its_pattern():
    torch.manual_seed(0)
    noise, other = 0.01 * torch.randn(2, 1, 1, 96, 96)
    alike, smooth, rough = (texture_error(1 + strength * other, 1 + noise) for strength in (1, 0, 2))
    assert 10 * alike < min(smooth, rough)
    assert texture_error(other, noise) == 0  # air has no texture to match

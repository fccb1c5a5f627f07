"""The paper's equations."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from clearcone.settings import Settings
from clearcone.translators.bundles import Bundle
from clearcone.translators.fgdm import diffusion
from clearcone.translators.fgdm.edges import high_pass, magnitude, sobel
from clearcone.translators.fgdm.networks import PaperFGDM, SelectiveFGDM, SignedFGDM
from clearcone.translators.fgdm.sampler import FGDM
from clearcone.translators.filters import blur
from clearcone.translators.shading import GAIN_BOUNDS, bound_gain
from clearcone.translators.translator import keep_low_band


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_alpha_starts_at_one_and_falls():
    values = diffusion.alpha(torch.arange(9.0))
    assert values[0] == 1
    assert (values.diff() < 0).all()
    assert values[4] == pytest.approx(np.exp(-0.55))


def test_single_steps_add_up_to_the_closed_form():
    image = torch.full((200_000,), 1.2)
    noisy = diffusion.low_pass(image, torch.tensor(0.0), torch.randn_like(image))
    for step in torch.arange(1.0, 5):
        noisy = diffusion.step_forward(noisy, step, torch.randn_like(image))
    direct = diffusion.low_pass(image, torch.tensor(4.0), torch.randn_like(image))
    torch.testing.assert_close(torch.std_mean(noisy), torch.std_mean(direct), atol=0.01, rtol=0)


@pytest.mark.parametrize("step", [1.0, 3.0, 8.0])
def test_a_step_back_with_the_true_image_has_the_forward_chains_distribution(step):
    image, step = torch.full((200_000,), 1.2), torch.tensor(step)
    noisy = diffusion.low_pass(image, step, torch.randn_like(image))
    back = diffusion.step_back(noisy, image, step, torch.randn_like(image))
    forward = diffusion.low_pass(image, step - 1, torch.randn_like(image))
    torch.testing.assert_close(torch.std_mean(back), torch.std_mean(forward), atol=0.01, rtol=0)


def test_sobel_matches_scipy():
    image = torch.rand(1, 1, 9, 12)
    expected = [ndimage.sobel(image[0, 0].numpy(), axis, mode="nearest") for axis in (1, 0)]
    np.testing.assert_allclose(sobel(image)[0], expected, atol=1e-5)


def test_eta_is_on_the_papers_grey_scale():
    edge = torch.zeros(1, 1, 8, 8)
    edge[..., 4:] = 5 / 127.5  # five grey levels, which Sobel makes twenty
    assert magnitude(high_pass(edge, 19.9)).max() == pytest.approx(20 / 127.5)
    assert not high_pass(edge, 20.1).any()
    assert high_pass(-edge, 10).min() < 0


def test_noise_passes_the_papers_threshold_but_not_when_a_blurred_copy_is_judged():
    image = 1 + 0.02 * torch.randn(1, 1, 64, 64)
    image[..., 32:] += 0.1
    raw, steady = ((magnitude(high_pass(image, 10, judged)) > 0).float() for judged in (None, blur(image, 1.0)))
    assert raw[..., 4:24].mean() > 0.4
    assert steady[..., 4:24].mean() < 0.05
    assert steady[..., 31:33].mean() > 0.95


def test_the_noise_in_a_noisy_image_is_recovered():
    image, noise, step = torch.rand(9), torch.randn(9), torch.tensor(3.0)
    torch.testing.assert_close(diffusion.noise_in(diffusion.low_pass(image, step, noise), image, step), noise)


class Recorder(FGDM):
    def guided_by(self, source, eta, start):
        self.steps = []
        return lambda noisy, step: self.steps.append(int(step)) or source


@pytest.mark.parametrize(("first_estimate", "expected"), [(False, [5, 4, 3, 2, 1]), (True, [5])])
def test_algorithm_1_runs_down_from_the_chosen_step(first_estimate, expected):
    model, source = Recorder(), torch.rand(1, 1, 16, 16)
    model(source, *model.conditions(source, Settings(steps=5), [0], first_estimate=first_estimate))
    assert model.steps == expected


def test_a_slices_noise_depends_on_its_number_and_the_seed_but_not_its_batch():
    def noise(numbers, seed=0):
        source = torch.zeros(len(numbers), 1, 16, 16)
        return Recorder().conditions(source, Settings(seed=seed), numbers, first_estimate=False)[-1]

    assert torch.equal(noise([3, 7])[1], noise([7])[0])
    assert not torch.equal(noise([3]), noise([7]))
    assert not torch.equal(noise([3]), noise([3], seed=1))


@pytest.mark.parametrize("switch", ["low_frequency", "high_frequency"])
def test_each_ablation_blinds_the_network_to_one_band(switch):
    model = PaperFGDM(widths=[8], **{switch: False})
    torch.nn.init.normal_(model.net.head.weight)
    one, (image, other) = torch.ones(1, 1, 1, 1), torch.rand(2, 1, 1, 16, 16)
    base = model.guided_by(image, one, one)(image, one)
    assert torch.equal(base, model.guided_by(image, one, one)(other, one)) == (switch == "low_frequency")
    assert torch.equal(base, model.guided_by(other, one, one)(image, one)) == (switch == "high_frequency")


@pytest.mark.parametrize("name", ["fgdm", "fgdm-paper"])
@torch.no_grad()
def test_the_noisy_image_changes_a_shipped_models_result(name):
    network, source = Bundle.find(name).load_network(), 1 + 0.05 * torch.randn(1, 1, 64, 64)
    one, other = (
        network(source, *network.conditions(source, Settings(seed=seed), [0], first_estimate=False)) for seed in (0, 1)
    )
    assert (one - other).abs().mean() > 0.002


@torch.no_grad()
def test_the_steps_add_grain_to_tissue_alone_and_move_no_mean():
    network, source = SelectiveFGDM([8]), torch.zeros(1, 1, 64, 64)
    source[..., 32:] = 1
    eta, start, noise = network.conditions(source, Settings(), [0], first_estimate=False)
    grain = network(source, eta, start, noise) - network.drafter.draw(source, eta, start)
    assert not grain[..., :16].any()
    assert grain[..., 48:].std() > 0.003
    assert blur(grain, 4.0)[..., 16:-16, 40:56].abs().max() < 0.0005


@torch.no_grad()
def test_faint_detail_comes_through_at_a_low_eta_only():
    network, one = SelectiveFGDM([8]), torch.ones(1, 1, 1, 1)
    source = 1 + 0.005 * torch.randn(1, 1, 64, 64)
    low, high = (network.drafter.draw(source, eta * one, 4 * one).std() / source.std() for eta in (10, 25))
    assert low > 0.4
    assert high < 0.15


def test_the_selective_network_starts_from_the_signed_ones_drafter():
    old, new = SignedFGDM([8]), SelectiveFGDM([8])
    torch.nn.init.normal_(old.drafter.head.weight)
    new.start_from(old)
    torch.testing.assert_close(new.drafter.state_dict(), old.drafter.state_dict())


def test_blur_matches_scipy_with_a_sigma_for_each_image():
    images = torch.rand(2, 1, 40, 50)
    blurred = blur(images, torch.tensor([1.0, 2.5]))
    for image, result, sigma in zip(images, blurred, (1.0, 2.5), strict=True):
        expected = ndimage.gaussian_filter(image[0].numpy(), sigma)
        np.testing.assert_allclose(result[0, 10:-10, 10:-10], expected[10:-10, 10:-10], atol=1e-3)


def test_the_low_band_is_the_sources_and_the_rest_the_estimates():
    stripes = torch.tensor([0.1, -0.1]).repeat(1, 1, 64, 32)
    result = keep_low_band(torch.ones_like(stripes), 0.5 + stripes, steps=4)
    torch.testing.assert_close(result[..., 20:-20], 1 + stripes[..., 20:-20], atol=1e-3, rtol=0)


def test_the_shading_field_sets_the_level_but_cannot_flatten_contrast():
    scan = torch.full((1, 1, 32, 32), 0.7)
    gain, offset = bound_gain(scan, torch.full_like(scan, 0.1), torch.full_like(scan, 0.93))[0]
    assert gain.min() >= GAIN_BOUNDS[0]
    assert (0.7 * gain + offset - 1).abs().max() < 1e-3

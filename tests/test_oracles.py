"""The oracles against brute force, and the loss against the oracles."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gtl.markov_study import log_space_oracle, random_rows
from gtl.masking import COSINE, LINEAR, denoising_loss, mask_some, nelbo
from gtl.oracles import ExactDenoiser, ExactRatio, MarkovChain, paper_pair, total_variation, transition_kl
from gtl.overlap_study import exact_kl
from gtl.parts import make_generator

EVERY = torch.cartesian_prod(*[torch.arange(3)] * 4)


def chain(seed):
    return MarkovChain(random_rows(3, 3, make_generator(seed)), torch.tensor([0.6, 0.3, 0.1]))


def brute_force(chain):
    return chain.initial[EVERY[:, 0]] * chain.transition[EVERY[:, :-1], EVERY[:, 1:]].prod(1)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 1000), st.lists(st.integers(0, 3), min_size=4, max_size=4))
def test_oracles_are_sums_over_what_the_masks_hide(seed, tokens):
    source, target, z = chain(seed), chain(seed + 1), torch.tensor([tokens])
    fits = ((z == EVERY) | (z == 3)).all(1)
    p, q = brute_force(source), brute_force(target)
    posterior = p * fits / (p * fits).sum()
    marginals = torch.einsum("n,nlv->lv", posterior, torch.eye(3).double()[EVERY])
    assert torch.allclose(ExactDenoiser(source)(z)[0].exp().double(), marginals, atol=1e-5)
    assert ExactRatio(source, target)(z).item() == pytest.approx((posterior * q / p).sum().log().item(), abs=1e-4)
    assert log_space_oracle(source, target, z).item() == pytest.approx(
        (posterior * (q / p).log()).sum().item(), abs=1e-3
    )
    assert exact_kl(target, source, 4) == pytest.approx((q * (q / p).log()).sum().item())


@pytest.mark.parametrize("schedule", [LINEAR, COSINE, None])
def test_the_nelbo_of_the_exact_denoiser_is_the_likelihood(schedule):
    target, generator = paper_pair()[1], make_generator(0)
    x, oracle = target.sample(40_000, 6, seed=0), ExactDenoiser(target)
    bound = nelbo(oracle, x, generator, schedule) if schedule else denoising_loss(oracle, x, mask_some(x, 5, generator))
    assert bound.mean().item() == pytest.approx(-target.log_prob(x).mean().item() / 6, abs=0.03)


def test_scores_match_their_closed_forms():
    source, target = paper_pair()
    expected = (target.transition * (target.transition / source.transition).log()).sum(1).mean().item()
    assert transition_kl(target, source.sample(20_000, 20, seed=0)) == pytest.approx(expected, rel=0.02)
    distance = (brute_force(chain(0)) - brute_force(chain(1))).abs().sum().item() / 2
    assert total_variation(chain(0), chain(1).sample(50_000, 4, seed=0)) == pytest.approx(distance, abs=0.015)

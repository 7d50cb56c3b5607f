"""Continuous-time guidance, against the matrix exponential of the forward process."""

import math

import pytest
import torch

from gtl.continuous import Noise, NoisyTable, euler_sample, guided_rates
from gtl.masking import COSINE, LINEAR
from gtl.oracles import random_table, total_variation
from gtl.parts import make_generator
from gtl.score_models import ScoreNetwork, score_entropy, train_score
from gtl.training import Training, hold_out

SOURCE, TARGET = random_table(3, 2, seed=0), random_table(3, 2, seed=1)
KINDS = ["masking", "uniform"]


def oracles(noise):
    p, q = NoisyTable(SOURCE, noise), NoisyTable(TARGET, noise)
    return p, lambda y, t: q.log_prob(y, t) - p.log_prob(y, t)


def forward_process(noise, table, t):
    """Every state, its probability at time t, and the matrix of forward rates then."""
    nu = torch.tensor([0, 0, 0, 1] if noise.kind == "masking" else [1 / 3] * 3, dtype=torch.float64)
    eye, every = torch.eye(len(nu), dtype=torch.float64), torch.cartesian_prod(*[torch.arange(len(nu))] * 2)
    rates = torch.kron(nu - eye, eye) + torch.kron(eye, nu - eye)
    start = table.log_prob(every).exp() * (every < 3).all(1)
    alpha = noise.schedule.alpha(t)
    return every, start @ torch.matrix_exp(-alpha.log() * rates), noise.schedule.rate(t) / alpha * rates


@pytest.mark.parametrize("schedule", [LINEAR, COSINE])
@pytest.mark.parametrize("time", [0.05, 0.5, 0.95])
@pytest.mark.parametrize("kind", KINDS)
def test_guided_rates_are_the_targets_reverse_rates(kind, time, schedule):
    noise, t = Noise(3, kind, schedule), torch.tensor(time, dtype=torch.float64)
    for gamma, table in [(1, TARGET), (0, SOURCE)]:
        every, probs, forward = forward_process(noise, table, t)
        expected = (forward.T * probs / probs[:, None]).fill_diagonal_(0)
        rates = guided_rates(noise, *oracles(noise), every, t.expand(len(every)), gamma)
        moved = every[:, None] != every  # (from, to, position)
        found = (rates[:, torch.arange(2), every] * moved).sum(-1) * (moved.sum(-1) == 1)
        assert torch.allclose(found, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_the_sampler_converges_to_the_target(kind):
    noise, state = Noise(3, kind), torch.get_rng_state()
    score, ratio = oracles(noise)
    coarse, fine = (euler_sample(noise, score, 6000, 2, ratio, steps=steps, seed=0) for steps in (2, 40))
    assert total_variation(TARGET, fine) < 0.025 < total_variation(TARGET, coarse) and coarse.max() < 3
    assert torch.equal(coarse, euler_sample(noise, score, 6000, 2, ratio, steps=2, seed=0))
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("kind", KINDS)
def test_score_entropy_of_the_exact_score_is_the_entropy(kind):
    noise, generator, clean = Noise(3, kind), make_generator(0), torch.cartesian_prod(*[torch.arange(3)] * 2)
    probs = SOURCE.log_prob(clean).exp()
    x = clean[torch.multinomial(probs, 100_000, True, generator=generator)]
    t = torch.rand(len(x), generator=generator, dtype=torch.float64).clamp(1e-4, 1 - 1e-4)
    y = torch.multinomial(noise.blur(torch.eye(3)[x], t).flatten(0, 1), 1, generator=generator).view_as(x)
    own, other = (score_entropy(noise, NoisyTable(table, noise), x, y, t).mean().item() for table in (SOURCE, TARGET))
    assert own == pytest.approx(-(probs * probs.log()).sum().item(), abs=0.06) and other > own + 0.3
    network = ScoreNetwork(noise, 2, width=32)
    train_score(network, hold_out(x[:5000]), Training(300, 256))
    assert total_variation(SOURCE, euler_sample(noise, network, 4000, 2, steps=30, seed=0)) < 0.08


def test_bad_input_is_named():
    noise = Noise(3, "uniform")
    score, ratio = oracles(noise)
    for cause, call in {
        "kind": lambda: Noise(3, "gaussian"),
        "gamma": lambda: euler_sample(noise, score, 2, 2, ratio, gamma=-1),
        "steps": lambda: euler_sample(noise, score, 2, 2, steps=0),
        "NaN": lambda: euler_sample(noise, score, 2, 2, lambda y, t: t * math.nan),
        "the score must": lambda: euler_sample(noise, ratio, 2, 2),
    }.items():
        with pytest.raises(ValueError, match=cause):
            call()

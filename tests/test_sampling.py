"""The samplers against exact distributions."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import gtl
from gtl.masking import COSINE, LINEAR
from gtl.networks import RatioNetwork, TransformerDenoiser
from gtl.onepass import ExactHead
from gtl.oracles import ExactDenoiser, ExactRatio, JointTable, random_table, sticky_chain, total_variation
from gtl.sampling import Guidance

N = 20_000
EVERY = torch.cartesian_prod(*[torch.arange(3)] * 4)
PAIRS = {
    "chain": (sticky_chain(0.1, 3), sticky_chain(0.7, 3)),
    "table": (random_table(3, 4, seed=0), random_table(3, 4, seed=1)),
}
ORDERS = {"random": "random", "confidence": "confidence", "planner": lambda z: (z.roll(1, 1) * z.roll(2, 1)).float()}
GUIDANCE = {
    "naive": lambda p, q, gamma: gtl.NaiveGuidance(ExactRatio(p, q), gamma),
    "scheduled": lambda p, q, gamma: gtl.ScheduledGuidance(ExactRatio(p, q), gamma),
    "onepass": lambda p, q, gamma: gtl.OnePassGuidance(ExactHead(p, q), gamma),
}


def assert_follows(distribution, samples):
    probs = distribution.log_prob(EVERY).exp()
    noise = (probs * (1 - probs) / (2 * math.pi * len(samples))).sqrt().sum()
    assert total_variation(distribution, samples) < 1.5 * noise


class Fixed:
    """A denoiser that ignores its input, and keeps a record of it."""

    def __init__(self, probs, mask_id=None):
        self.logits, self.vocab_size, self.seen = torch.tensor(probs).log(), len(probs), []
        self.mask_id = len(probs) if mask_id is None else mask_id

    def __call__(self, tokens):
        self.seen.append(tokens.clone())
        return self.logits.expand(*tokens.shape, -1)


def frequencies(samples, size):
    return (samples.flatten().bincount(minlength=size) / samples.numel()).tolist()


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("method", GUIDANCE)
@pytest.mark.parametrize("pair", PAIRS)
def test_exact_guidance_gives_the_joint_target(pair, method, order):
    p, q = PAIRS[pair]
    assert_follows(q, gtl.sample(ExactDenoiser(p), N, 4, GUIDANCE[method](p, q, 1.0), ORDERS[order], seed=0))


@pytest.mark.parametrize("method", GUIDANCE)
@pytest.mark.parametrize("pair", PAIRS)
def test_gamma_zero_gives_the_source(pair, method):
    p, q = PAIRS[pair]
    assert_follows(p, gtl.sample(ExactDenoiser(p), N, 4, GUIDANCE[method](p, q, 0.0), seed=0))


def test_gamma_zero_is_the_source_despite_a_cut_or_a_ratio_of_zero():
    p = PAIRS["table"][0]
    guidance = gtl.ScheduledGuidance(lambda z: (z != 0).all(1).float().log(), 0.0, top_n=1)
    assert_follows(p, gtl.sample(ExactDenoiser(p), N, 4, guidance, seed=0))


@pytest.mark.parametrize("method", GUIDANCE)
def test_infilling_gives_the_exact_conditional(method):
    p, q = PAIRS["table"]
    start = torch.tensor([3, 2, 3, 3])
    x = gtl.sample(ExactDenoiser(p), N, 4, GUIDANCE[method](p, q, 1.0), seed=0, start=start)
    joint = q.log_prob(EVERY).exp() * (EVERY[:, 1] == 2)
    assert (x[:, 1] == 2).all()
    assert_follows(JointTable((joint / joint.sum()).view(3, 3, 3, 3)), x)


@pytest.mark.parametrize(
    ("make", "passes"),
    [
        (gtl.NaiveGuidance, 7 * 6 * 7 // 2),
        (lambda ratio: gtl.ScheduledGuidance(ratio, top_n=3), 6 * 3),
        (lambda ratio: gtl.ScheduledGuidance(ratio, top_n=1000), 6 * 7),
        (lambda ratio: gtl.OnePassGuidance(lambda z: ratio(z)[:, None, None].expand(-1, 6, 7)), 6),
        (gtl.TaylorGuidance, 6),
    ],
)
def test_ratio_passes_a_sample(make, passes):
    ratio, counted = RatioNetwork(7), []
    ratio.score.register_forward_pre_hook(lambda _, inputs: counted.append(len(inputs[0])))
    gtl.sample(Fixed([1 / 7] * 7), 5, 6, make(ratio), seed=0)
    assert sum(counted) == 5 * passes


def test_chunks_bound_the_ratios_batch_and_change_nothing():
    (p, q), sizes = PAIRS["table"], []
    chunked = gtl.ScheduledGuidance(lambda z: sizes.append(len(z)) or ExactRatio(p, q)(z), chunk=7)
    whole = gtl.ScheduledGuidance(ExactRatio(p, q))
    assert torch.equal(*(gtl.sample(ExactDenoiser(p), 50, 4, each, seed=0) for each in (chunked, whole)))
    assert max(sizes) == 7


def test_the_cut_keeps_the_denoisers_likeliest():
    guidance = gtl.ScheduledGuidance(lambda z: (z == 3).sum(1) * 9.0, top_n=2)
    x = gtl.sample(Fixed([0.2, 0.3, 0.45, 0.05]), N, 1, guidance, seed=0)
    assert frequencies(x, 4) == pytest.approx([0, 0.4, 0.6, 0], abs=0.015)


def test_taylor_is_exact_for_a_linear_ratio():
    ratio, denoiser = RatioNetwork(4, depth=0), Fixed([0.1, 0.2, 0.3, 0.4])
    nn.init.constant_(ratio.score.weight, 1.0)
    first, full, none = (
        gtl.sample(denoiser, 200, 5, g, seed=0) for g in (gtl.TaylorGuidance(ratio), gtl.NaiveGuidance(ratio), None)
    )
    assert torch.equal(first, full) and not torch.equal(first, none)
    assert all(weight.grad is None for weight in ratio.parameters())


@pytest.mark.parametrize("gamma", [[0, 1, 2], torch.arange(3), lambda done: 2 * done])
def test_a_gamma_schedule_applies_step_by_step(gamma):
    guidance = gtl.ScheduledGuidance(lambda z: (z == 1).sum(1).float(), gamma)
    x = gtl.sample(Fixed([0.5, 0.5]), N, 3, guidance, lambda z: torch.tensor([200.0, 100, 0]).expand(len(z), 3), seed=0)
    assert x.float().mean(0).tolist() == pytest.approx(torch.arange(3.0).sigmoid().tolist(), abs=0.015)


def test_a_planner_is_drawn_from_at_temperature_one_half():
    denoiser, logits = Fixed([1.0]), torch.tensor([0.0, 0.5, 1.0])
    gtl.sample(denoiser, N, 3, order=lambda z: logits.expand(len(z), 3), seed=0, batch_size=N)
    assert (denoiser.seen[1] == 0).float().mean(0).tolist() == pytest.approx(
        (2 * logits).softmax(0).tolist(), abs=0.015
    )


def test_confidence_order_starts_where_the_denoiser_is_surest():
    denoiser = Fixed([0.5, 0.5])
    denoiser.logits = torch.tensor([[0.0, 1], [3, 0], [0, 2]])
    gtl.sample(denoiser, 1, 3, order="confidence", seed=0)
    assert [(z[0] == 2).tolist() for z in denoiser.seen[1:]] == [[True, False, True], [True, False, False]]


@pytest.mark.parametrize("schedule", [LINEAR, COSINE])
def test_steps_reveal_at_the_schedules_pace(schedule):
    denoiser = Fixed([1.0])
    gtl.sample(denoiser, 40, 400, steps=4, schedule=schedule, seed=0, batch_size=40)
    expected = schedule.alpha(torch.tensor([1, 0.75, 0.5, 0.25])).tolist()
    assert [(z == 0).float().mean().item() for z in denoiser.seen] == pytest.approx(expected, abs=0.015)


@settings(derandomize=True, max_examples=80, deadline=None)
@given(
    st.integers(0, 5), st.integers(1, 9), st.none() | st.integers(1, 40), st.sampled_from([*ORDERS]), st.integers(0, 3)
)
def test_no_mask_is_left_and_no_pass_is_wasted(n, length, steps, order, mask_id):
    denoiser = Fixed([0.3, 0.4, 0.3], mask_id)
    x = gtl.sample(denoiser, n, length, None, ORDERS[order], steps, seed=0)
    assert x.shape == (n, length) and x.dtype == torch.int64
    assert ((x != mask_id) & (x >= 0) & (x < 3)).all()
    assert len(denoiser.seen) <= min(length, steps or length)
    assert all((z == mask_id).any(1).all() for z in denoiser.seen)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [0.1, 0.3, 0.6]), ({"temperature": 0.5}, [1 / 46, 9 / 46, 36 / 46]), ({"top_p": 0.7}, [0, 1 / 3, 2 / 3])],
)
def test_temperature_and_top_p(options, expected):
    x = gtl.sample(Fixed([0.1, 0.3, 0.6]), N, 1, seed=0, **options)
    assert frequencies(x, 3) == pytest.approx(expected, abs=0.012)


def test_sampling_is_seeded_without_dropout_and_leaves_everything_as_it_was():
    denoiser, ratio = TransformerDenoiser(5, 8, 16, 1, dropout=0.5), RatioNetwork(5, dropout=0.5)
    nn.init.ones_(ratio.score.weight)
    denoiser.norm.eval()
    flags, state = [m.training for m in denoiser.modules()], torch.get_rng_state()
    weights = {name: value.clone() for name, value in denoiser.state_dict().items()}

    def draw(seed):
        return gtl.sample(denoiser, 32, 8, gtl.ScheduledGuidance(lambda z: ratio(z)), seed=seed)

    first = draw(0)
    assert not torch.equal(first, draw(1)) and not torch.equal(draw(None), draw(None))
    assert flags == [m.training for m in denoiser.modules()] and ratio.training
    assert torch.equal(state, torch.get_rng_state())
    assert all(torch.equal(value, weights[name]) for name, value in denoiser.state_dict().items())
    denoiser.eval(), ratio.eval()
    assert torch.equal(first, draw(0))


@pytest.mark.parametrize("gamma", [-1, math.nan, math.inf, [1, -1], [], lambda done: -done, "strong", None])
def test_bad_gamma(gamma):
    with pytest.raises(ValueError, match="gamma"):
        gtl.ScheduledGuidance(RatioNetwork(3), gamma)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n": -1}, "n must"),
        ({"length": 0}, "length"),
        ({"steps": 0}, "steps"),
        ({"order": "left"}, "order"),
        ({"temperature": 0}, "temperature"),
        ({"top_p": 1.5}, "top_p"),
        ({"seed": -1}, "seed"),
        ({"start": torch.tensor([0, 9, 1])}, "out of range"),
        ({"guidance": Guidance([1, 1])}, "2 values"),
        ({"guidance": gtl.NaiveGuidance(lambda z: z.float())}, "the ratio must return"),
        ({"guidance": gtl.NaiveGuidance(lambda z: z[:, 0] * math.nan)}, "NaN"),
    ],
)
def test_bad_arguments_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        gtl.sample(Fixed([0.5, 0.5]), **{"n": 2, "length": 3} | options)

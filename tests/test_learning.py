"""The training loop, and what each network learns, against the oracles."""

import itertools

import pytest
import torch
from torch import nn

import gtl
from gtl.calibration import held_out_loss
from gtl.head import RatioHead, _neighbours, train_head
from gtl.masking import mask_some
from gtl.networks import RatioNetwork, TransformerDenoiser
from gtl.onepass import ExactHead
from gtl.oracles import ExactDenoiser, ExactRatio, paper_pair, random_table, sticky_chain, total_variation
from gtl.parts import make_generator
from gtl.ratio import train_classifier_ratio, train_paper_ratio
from gtl.training import Training, fit, hold_out, stream


def fit_scalar(train_goal, held_out_goal, **settings):
    model = nn.ParameterList([torch.zeros(())])

    def batches(held_out, generator):
        return itertools.repeat((torch.tensor(held_out_goal if held_out else train_goal),))

    return fit(model, lambda goal: (model[0] - goal) ** 2, batches, Training(**settings)), model[0].item()


def test_training_stops_early_and_keeps_the_best_weights():
    history, weight = fit_scalar(5.0, 1.0, steps=10_000, lr=0.02, patience=20)
    assert weight == pytest.approx(1.0, abs=0.2) and max(history.held_out) < 300


def test_training_that_only_harms_changes_nothing():
    assert fit_scalar(5.0, -1.0)[1] == 0


def test_a_loss_that_is_not_finite_stops_training():
    with pytest.raises(FloatingPointError, match="not finite"):
        fit_scalar(float("nan"), 1.0)


def test_a_stream_repeats_small_data_evenly():
    batches = list(itertools.islice(stream(torch.arange(3), 8, make_generator(0)), 3))
    assert torch.cat(batches).bincount().tolist() == [8, 8, 8]


def ratio_error(train, n_source):
    p, q, network = sticky_chain(0.2), sticky_chain(0.45), RatioNetwork(5)
    splits = hold_out(p.sample(n_source, 8, 0)), hold_out(q.sample(1000, 8, 1))
    train(network, *splits, 5, Training(steps=300, batch_size=128))
    z = mask_some(torch.cat([p.sample(1000, 8, 2), q.sample(1000, 8, 3)]), 5, make_generator(0), least=0)
    error = network(z).detach() - ExactRatio(p, q)(z)
    assert error.std() < 0.7 * ExactRatio(p, q)(z).std()
    return error


def test_the_classifier_learns_the_exact_ratio_from_unequal_classes():
    error = ratio_error(train_classifier_ratio, 20_000)
    assert error.mean().abs() < 0.25 and error.abs().mean() < 0.3


def test_class_sizes_do_not_move_the_paper_ratio():
    """Regression in log space has an offset of its own, but pooled classes would add log(1/20) = -3."""
    equal, unequal = (ratio_error(train_paper_ratio, n).mean() for n in (1000, 20_000))
    assert abs(equal - unequal) < 0.25


@pytest.mark.parametrize("cache_mb", [0, 256])
def test_the_head_learns_a_black_box_target_that_is_no_chain(cache_mb):
    p, q = random_table(3, 3, seed=0), random_table(3, 3, seed=1)
    denoiser = ExactDenoiser(p)
    head = RatioHead(denoiser)
    data = hold_out(gtl.sample(ExactDenoiser(q), 3000, 3, seed=0))
    train_head(head, data, Training(steps=500, batch_size=128), cache_mb=cache_mb)
    before, after = (
        total_variation(q, gtl.sample(denoiser, 5000, 3, g, seed=0)) for g in (None, gtl.OnePassGuidance(head))
    )
    assert after < before / 2.5


def test_the_cache_saves_denoiser_passes(chain_data):
    passes = {}
    for cache_mb in (0, 256):
        denoiser, calls = ExactDenoiser(paper_pair()[0]), []
        denoiser.register_forward_hook(lambda *_, calls=calls: calls.append(1))
        train_head(RatioHead(denoiser), hold_out(chain_data[1]), Training(64, validation_batches=1), cache_mb=cache_mb)
        passes[cache_mb] = len(calls) - 1
    assert passes == {0: 64, 256: 32}


@pytest.mark.parametrize("n", [4, 600])
def test_the_denoisers_routes_agree(n):
    denoiser, generator = TransformerDenoiser(5, 8, 16, 2), make_generator(0)
    z, cols = torch.randint(6, (n, 8), generator=generator), torch.randint(8, (n,), generator=generator)
    expected = torch.cat([denoiser(rows) for rows in z.split(2)])[torch.arange(n), cols]
    assert torch.allclose(denoiser.unembedding(denoiser.hidden_states_at(z, cols)), expected, atol=1e-4)


def test_neighbours_are_the_nearest_visible_tokens():
    z = torch.tensor([[1, 9, 2, 9, 9, 3, 4, 9, 5, 6]])
    tokens, distances = _neighbours(z, 9, torch.tensor([0]), torch.tensor([3]))
    assert distances.tolist() == [[0, 3, 1, 2, 3, 5]] and tokens[0, 1:].tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("denoiser", [TransformerDenoiser(5, 8, 16, 1), ExactDenoiser(sticky_chain(0.3))])
def test_the_heads_short_route_equals_its_full_output(denoiser):
    head, generator = RatioHead(denoiser), make_generator(0)
    for weight in head.parameters():
        nn.init.normal_(weight, std=0.05, generator=generator)
    routes = [gtl.OnePassGuidance(head, 1.7), gtl.OnePassGuidance(lambda z: head(z), 1.7), None]
    short, full, none = (gtl.sample(denoiser, 100, 8, guidance, seed=0) for guidance in routes)
    assert torch.equal(short, full) and not torch.equal(short, none)


def test_the_held_out_loss_of_exact_guidance_is_the_targets_likelihood():
    p, q = paper_pair()
    x = q.sample(2000, 10, seed=0)
    result = held_out_loss(ExactDenoiser(p), gtl.OnePassGuidance(ExactHead(p, q)), x, probes=40_000)
    assert result.at(0).mean().item() == pytest.approx(-p.log_prob(x).mean().item() / 10, abs=0.02)
    assert result.at(1).mean().item() == pytest.approx(-q.log_prob(x).mean().item() / 10, abs=0.02)
    assert result.best_gamma() == 1 and result.ruled_out == result.cut_off == 0


def test_tokens_outside_the_cut_keep_the_sources_loss():
    p, q = paper_pair()
    result = held_out_loss(ExactDenoiser(p), gtl.ScheduledGuidance(ExactRatio(p, q), top_n=1), q.sample(200, 10, 0))
    assert torch.allclose(result.at(0), result.at(4), atol=1e-5) and result.cut_off > 0.8

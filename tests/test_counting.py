"""The counting head."""

from collections import Counter

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

import gtl
from gtl.counting import CountingHead, Counts, train_counting_head
from gtl.head import head_examples
from gtl.masking import mask_some
from gtl.networks import TransformerDenoiser
from gtl.oracles import ExactDenoiser, MarkovChain, sticky_chain, transition_kl
from gtl.parts import count_parameters, make_generator
from gtl.topic import TopicHead
from gtl.training import Training, hold_out


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 1000), st.integers(1, 6))
def test_counts_match_brute_force(seed, length):
    generator, counts = make_generator(seed), Counts(4)
    rows = torch.randint(4, (12, length), generator=generator)
    z = mask_some(rows[:2], 4, generator)
    counts.count(rows)
    where = (z == 4).nonzero()
    for (row, col), fillers, seen, spread in zip(where.tolist(), *counts(z, *where.T), strict=True):
        for pattern, offsets in enumerate([(-1,), (1,), (-2, -1), (-1, 1), (1, 2)]):

            def around(x, i, offsets=offsets):
                return [x[i + d] if 0 <= i + d < length else None for d in offsets]

            context = around(z[row].tolist(), col)
            places = [(x, i) for x in rows.tolist() for i in range(length) if None not in context]
            expected = Counter(x[i] for x, i in places if around(x, i) == context)
            found = {v: n for v, n in zip(fillers[pattern].tolist(), seen[pattern].tolist(), strict=True) if n}
            assert found == expected and spread[pattern].tolist() == [expected.total(), len(expected)]


def test_the_rarest_entries_make_room():
    rows, counts = torch.randint(30, (200, 10), generator=make_generator(0)), Counts(30)
    rows[:50, :3] = torch.tensor([1, 2, 3])
    counts.count(rows, room=20)
    assert 3 <= count_parameters(counts) <= 20 and [1, 2, 3] in counts.grams.tolist()


@pytest.mark.parametrize("denoiser", [TransformerDenoiser(5, 8, 16, 1), ExactDenoiser(sticky_chain(0.3))])
@pytest.mark.parametrize("kind", [CountingHead, TopicHead])
def test_the_heads_routes_agree(denoiser, kind):
    head, generator, x = kind(denoiser), make_generator(0), sticky_chain(0.8).sample(30, 8, seed=0)
    for weight in head.parameters():
        nn.init.normal_(weight, std=0.03, generator=generator)
    head.counts.count(x)
    if kind is TopicHead:
        head.topic.data.mul_(30)
    truth, _, *inputs = head_examples(head, x, mask_some(x, 5, generator))
    assert torch.allclose(
        head.losses(truth, inputs), F.cross_entropy(head.guided(inputs), truth, reduction="none"), atol=1e-4
    )
    for gamma in (0, 1, 1.7):
        routes = [gtl.OnePassGuidance(head, gamma), gtl.OnePassGuidance(lambda z: head(z), gamma), None]
        short, full, none = (gtl.sample(denoiser, 50, 8, guidance, seed=0) for guidance in routes)
        assert torch.equal(short, full) and torch.equal(short, none) == (gamma == 0)


def test_counts_of_pure_noise_are_not_trusted():
    """A head that saw its own rows in the counts would trust them more with every step."""
    noise = MarkovChain(torch.full((40, 40), 1 / 40))
    head = CountingHead(ExactDenoiser(noise))
    history = train_counting_head(head, hold_out(noise.sample(100, 10, seed=0)), Training(60, 32))
    assert history.held_out[history.best_step] < history.held_out[0] - 0.05
    assert min(history.train.values()) > 0.9 * history.held_out[history.best_step]


def test_adapt_learns_a_large_chain():
    favourites = torch.rand(40, 40, generator=make_generator(0)).argsort(1) < 2
    source, target = MarkovChain(torch.full((40, 40), 1 / 40)), MarkovChain(0.005 + 0.4 * favourites)
    model = gtl.adapt(gtl.Model(ExactDenoiser(source), 10), target.sample(200, 10, seed=0), steps=100)
    assert isinstance(model.guidance.head, CountingHead)
    assert transition_kl(target, model.generate(2000, seed=0)) < transition_kl(target, source.sample(2000, 10, 0)) / 3

"""The topic head."""

import pytest
import torch

import gtl
from gtl.counting import CountingHead, train_counting_head
from gtl.networks import TransformerDenoiser
from gtl.oracles import ExactDenoiser, MarkovChain
from gtl.parts import make_generator
from gtl.topic import TopicHead, topic_ratios, train_topic_head
from gtl.training import Training, hold_out


@pytest.fixture
def problem():
    """Source frequencies of sixty tokens, their vectors, and a true log-ratio that the vectors explain."""
    generator = make_generator(0)
    p, vectors = torch.randn(60, generator=generator).softmax(0), torch.randn(60, 5, generator=generator)
    return p, vectors, (p.log() + vectors[:, 0]).log_softmax(0) - p.log()


def test_plenty_of_data_gives_the_exact_ratio(problem):
    p, vectors, exact = problem
    counts = 1e7 * (p * exact.exp())[None]
    for known in (None, vectors, vectors[:, 1:]):  # also with vectors that cannot explain the target
        assert torch.allclose(topic_ratios(counts, p, known)[0], exact, atol=0.01)


def test_vectors_reach_tokens_that_were_never_seen(problem):
    p, vectors, exact = problem
    q = p * exact.exp()
    counts = q.multinomial(300, True, generator=make_generator(1)).bincount(minlength=60).float()[None]
    unseen = counts[0] == 0
    alone, shared = ((topic_ratios(counts, p, known)[0] - exact)[unseen].abs().mean() for known in (None, vectors))
    assert unseen.sum() > 5 and shared < alone / 2


def test_the_scale_of_the_vectors_does_not_matter_and_no_data_says_nothing(problem):
    p, vectors, exact = problem
    counts = torch.stack([(100 * p * exact.exp()).round(), torch.zeros(60)])
    plain, scaled = topic_ratios(counts, p, vectors), topic_ratios(counts, p, 50 * vectors + 3)
    assert torch.allclose(plain, scaled, atol=0.01) and plain[1].abs().max() < 1e-3


def test_a_blank_gets_the_whole_topic_and_context_gets_less():
    head = TopicHead(TransformerDenoiser(5, 8, 16, 1))
    head.topic.data.copy_(torch.arange(5.0))
    blank, nearly_full = head(torch.tensor([[5] * 8, [5] + [1] * 7]))[:, 0]
    assert torch.allclose(blank, head.topic) and (nearly_full[1:] < 0.8 * blank[1:]).all()


def test_a_few_steps_move_the_samples_to_the_targets_topic():
    second = torch.arange(40) >= 20
    transition = torch.where(second[:, None] == second, 0.999, 0.001) / 20
    denoiser = ExactDenoiser(MarkovChain(transition, torch.where(second, 0.1, 0.9) / 20))
    data, shares = hold_out(MarkovChain(transition, second / 20).sample(30, 12, seed=0)), []
    for kind, train in [(CountingHead, train_counting_head), (TopicHead, train_topic_head)]:
        train(head := kind(denoiser), data, Training(5, 16, 1e-3))
        shares.append((gtl.sample(denoiser, 200, 12, gtl.OnePassGuidance(head), seed=0) >= 20).float().mean())
    assert shares[0] < 0.25 and shares[1] > 0.75


def test_a_topic_of_pure_noise_is_not_trusted():
    """Against a topic that held its own rows, training would turn the strength up."""
    head, rows = TopicHead(ExactDenoiser(MarkovChain(torch.full((300, 300), 1 / 300)))), make_generator(0)
    head.bias.requires_grad_(False)
    train_topic_head(head, hold_out(torch.randint(300, (60, 8), generator=rows)), Training(40, 16), push=0)
    assert (head.fade < 0).all()


def test_the_push_fades_with_data_and_with_context():
    denoiser, pushes = ExactDenoiser(MarkovChain(torch.full((100, 100), 0.01))), []
    q = torch.randn(100, generator=make_generator(0)).softmax(0)
    for n in (15, 5000):
        data = hold_out(q.multinomial(8 * n, True, generator=make_generator(1)).view(n, 8))
        strengths = []
        for push in (0, 0.5):
            head = TopicHead(denoiser)
            train_topic_head(head, data, Training(0), push=push)
            strengths.append(head._strength(torch.tensor([0, 32])).detach())
        pushes.append((strengths[1] - strengths[0]).tolist())
    assert pushes[0][0] > 0.2 and pushes[0][1] == pytest.approx(0, abs=1e-6) and pushes[1][0] < 0.03
    with pytest.raises(ValueError, match="push"):
        train_topic_head(head, data, Training(0), push=-1)


def test_adapt_gives_a_large_denoiser_a_topic_and_saves_it(text_base, documents, tmp_path, monkeypatch):
    monkeypatch.setattr("gtl.methods.is_large", lambda _: True)
    state = torch.get_rng_state()
    model = gtl.adapt(text_base, documents[1], steps=10)
    assert isinstance(model.guidance.head, TopicHead) and model.report.loss_after < model.report.loss_before
    assert torch.equal(state, torch.get_rng_state())
    model.save(tmp_path, with_base=True)
    assert gtl.load(tmp_path, "cpu").generate(8, seed=0) == model.generate(8, seed=0)

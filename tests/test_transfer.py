"""pretrain, adapt and generate, on tensors and on text."""

import copy

import datasets
import pytest
import torch

import gtl
from gtl.head import RatioHead
from gtl.oracles import ExactDenoiser, paper_pair, transition_kl
from gtl.parts import count_parameters

METHODS = ["onepass", "classifier", "paper", "finetune"]


@pytest.mark.parametrize(
    ("method", "limit"), [("onepass", 0.02), ("classifier", 0.1), ("paper", 0.4), ("finetune", 0.05)]
)
def test_adapt_reaches_the_target_and_leaves_the_base_alone(base, chain_data, method, limit):
    weights, report, state = (
        copy.deepcopy(base.denoiser.state_dict()),
        copy.deepcopy(base.report),
        torch.get_rng_state(),
    )
    model = gtl.adapt(base, chain_data[1], chain_data[0], method, steps=300)
    assert transition_kl(paper_pair()[1], model.generate(1000, seed=0)) < limit
    assert all(torch.equal(value, weights[name]) for name, value in base.denoiser.state_dict().items())
    assert all(weight.grad is None and weight.requires_grad for weight in base.denoiser.parameters())
    assert base.guidance is None and base.report == report and not base.denoiser.training
    assert torch.equal(state, torch.get_rng_state())
    if method != "finetune":
        assert torch.equal(model.generate(50, gamma=0, seed=0), base.generate(50, seed=0))
        assert model.guidance.gamma == model.report.gamma > 0


def test_pretraining_is_seeded_and_leaves_the_global_state(chain_data):
    state = torch.get_rng_state()
    a, b, c = (gtl.pretrain(chain_data[0], steps=10, seed=seed).denoiser.positions for seed in (1, 1, 2))
    assert torch.equal(a, b) and not torch.equal(a, c) and torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize("method", METHODS)
def test_data_smaller_than_a_batch(method, rows):
    zeros, ones = torch.zeros(rows, 6, dtype=torch.int32), torch.ones(rows, 6, dtype=torch.uint8)
    base = gtl.pretrain(zeros, vocab_size=2, steps=20)
    model = gtl.adapt(base, ones, zeros, method, steps=60)
    assert base.generate(50, seed=0).float().mean() < 0.3 and model.report.loss_after < model.report.loss_before
    if method != "paper":  # it regresses on source sequences, and these share no token with the target
        assert model.generate(50, seed=0).float().mean() > 0.7


def test_a_black_box_without_source_data(chain_data):
    source, target = paper_pair()
    model = gtl.adapt(gtl.Model(ExactDenoiser(source), 12), chain_data[1], method="classifier", planner=True)
    assert transition_kl(target, model.generate(1000, seed=0, order="random")) < 0.1
    assert transition_kl(target, model.generate(1000, seed=0)) < 0.3  # the source's is 1.35
    assert "own samples" in str(model.report)
    assert not torch.equal(model.generate(20, seed=0), model.generate(20, seed=0, order="random"))


def test_text_moves_to_the_target(text_base, documents):
    model = gtl.adapt(text_base, datasets.Dataset.from_dict({"text": documents[1]}), steps=200)
    before, after = (" ".join(each.generate(30, seed=0)) for each in (text_base, model))
    assert before.count("cat") > 5 > after.count("cat") and before.count("moon") == 0
    assert model.report.loss_after < model.report.loss_before / 2
    assert all(text.startswith("The dog") for text in model.generate(5, prompt="The dog", seed=0))


@pytest.mark.parametrize("method", ["onepass", "classifier", "finetune"])
def test_a_masked_language_model_adapts(masked_lm_folder, documents, method):
    base = gtl.pretrain(documents[0], init=masked_lm_folder, length=11, steps=15, lr=1e-2)
    model = gtl.adapt(base, documents[1], documents[0], method, steps=60, lr=1e-2, gamma=1)
    texts = " ".join(model.generate(40, seed=0))
    assert "<" not in texts and texts.count("moon") > texts.count("cat")


def test_guidance_networks_are_small():
    from gtl.methods import local_network
    from gtl.networks import RatioNetwork, TransformerDenoiser

    denoiser = TransformerDenoiser(4096, 32)
    for network in (RatioHead(denoiser), local_network(RatioNetwork, denoiser, 0)):
        assert count_parameters(network) < 0.07 * count_parameters(denoiser)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([], "empty"),
        (["", "  "], "empty"),
        (torch.zeros(0, 12, dtype=torch.long), "empty"),
        (torch.full((4, 12), -1), "out of range"),
        (torch.full((4, 12), 5), "out of range"),
        (torch.zeros(4, 12), "integer"),
        (torch.zeros(4, 7, dtype=torch.long), "length"),
        ([1, 2], "not text"),
        (None, "must be a path"),
    ],
)
def test_bad_data_is_named(base, data, cause):
    with pytest.raises(ValueError, match=cause):
        gtl.adapt(base, data)
    with pytest.raises(ValueError, match=cause):
        gtl.pretrain(data, length=12, vocab_size=5)


@pytest.mark.parametrize(
    "options", [{"method": "magic"}, {"gamma": -1}, {"gamma": float("nan")}, {"top_n": 0}, {"steps": -1}]
)
def test_bad_settings_are_named(base, chain_data, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        gtl.adapt(base, chain_data[1], **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"gamma": -1}, "gamma"),
        ({"prompt": "hi"}, "token ids"),
        ({"prompt": [0] * 13}, "length"),
        ({"prompt": [7]}, "range"),
    ],
)
def test_bad_generation_is_named(base, options, cause):
    with pytest.raises(ValueError, match=cause):
        base.generate(1, **options)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", METHODS)
def test_on_cuda(chain_data, method, tmp_path):
    base = gtl.pretrain(chain_data[0], steps=300, device="cuda")
    state = torch.cuda.get_rng_state()
    gtl.adapt(base, chain_data[1], chain_data[0], method, steps=300, planner=True).save(tmp_path)
    for device in ("cuda", "cpu"):
        assert transition_kl(paper_pair()[1], gtl.load(tmp_path, device).generate(1000, seed=0)) < 0.4
    assert torch.equal(state, torch.cuda.get_rng_state())

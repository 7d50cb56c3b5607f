"""Character alphabets, variable length, prompts and infilling."""

import random
import re

import pytest
import torch

import gtl
from gtl.networks import RatioNetwork
from gtl.onepass import ExactHead
from gtl.oracles import ExactDenoiser, ExactRatio, JointTable, random_table, total_variation


def strands(letters, n, seed=0):
    dice = random.Random(seed)
    return ["".join(dice.choices(letters, k=dice.choice([4, 9]))) for _ in range(n)]


@pytest.fixture(scope="module")
def dna():
    return gtl.pretrain(strands("ACGT", 1000), steps=300, width=32, depth=2, device="cpu")


def test_the_model_learns_the_alphabet_and_where_documents_end(dna):
    samples = dna.generate(300, seed=0)
    assert dna.length == 10 and set("".join(samples)) == set("ACGT")
    short, long = (sum(len(text) == size for text in samples) for size in (4, 9))
    assert short + long > 270 and min(short, long) > 90


def test_new_symbols_are_reported_and_learned(dna, tmp_path):
    dna.save(tmp_path / "base")
    with pytest.warns(UserWarning, match="source lacks.*'U'"):
        model = gtl.adapt(gtl.load(tmp_path / "base", "cpu"), strands("ACGU", 150, 1), steps=150)
    text = "".join(model.generate(200, seed=0))
    assert 0.17 < text.count("U") / len(text) < 0.33 and text.count("T") < text.count("U") / 3
    assert any("'U'" in warning for warning in model.report.warnings)
    with pytest.raises(ValueError, match=r"without a token: 'Ψ' \(in 1 of 2\)"):
        gtl.adapt(dna, ["ACΨ", "ACG"])
    with pytest.raises(ValueError, match="without a token"):
        dna.generate(1, prompt="Ψ")


def test_a_hub_tokenizer_reports_what_it_cannot_spell(masked_lm_folder, documents):
    with pytest.warns(UserWarning, match="cannot spell.*'☃'"):
        gtl.pretrain([*documents[0], "☃"], init=masked_lm_folder, steps=0)


@pytest.mark.parametrize("method", ["onepass", "classifier", "paper", "finetune", "taylor"])
def test_given_symbols_stay_and_gaps_are_filled(dna, method):
    if method == "taylor":
        model = gtl.Model(
            dna.denoiser, dna.length, dna.codec, gtl.TaylorGuidance(RatioNetwork(dna.denoiser.vocab_size))
        )
    else:
        model = gtl.adapt(dna, strands("AAAC", 6), strands("ACGT", 20), method, steps=5, top_n=6)
    assert all(text.startswith("GATT") for text in model.generate(20, prompt="GATT", seed=0))
    for ends in (False, True):  # the source often ends after four symbols, which is inside the gap
        filled = model.infill(30, "GA" + "[MASK]" * 4 + "T", seed=0, ends=ends, temperature=3)
        assert all(re.fullmatch("GA.{4}T", text) for text in filled) and len(set(filled)) > 5
    assert not model.guidance or not model.guidance._forward_hooks


def test_text_is_infilled(text_base):
    filled = text_base.infill(10, "The [MASK] sees the hen.", seed=0)
    assert all(re.fullmatch(r"The.+ sees the hen\.", text) for text in filled) and len(set(filled)) > 1
    with pytest.raises(ValueError, match="more than the model's length"):
        text_base.infill(1, "[MASK]" * 13)


@pytest.mark.parametrize("kind", [gtl.NaiveGuidance, gtl.ScheduledGuidance, gtl.OnePassGuidance])
def test_infilling_follows_the_exact_conditional(kind):
    p, q = random_table(3, 4, seed=0), random_table(3, 4, seed=1)
    guidance = kind(ExactHead(p, q) if kind is gtl.OnePassGuidance else ExactRatio(p, q))
    x = gtl.Model(ExactDenoiser(p), 4, guidance=guidance).infill(10_000, torch.tensor([3, 2, 3]), seed=0)
    conditional = q.marginals[:3, 2, :3, 3]  # the last position is left open, and summed over
    assert (x[:, 1] == 2).all() and total_variation(JointTable(conditional / conditional.sum()), x[:, ::2]) < 0.025

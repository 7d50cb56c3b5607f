"""Other people's models: Hub checkpoints, remote code, and wrapped modules."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import gtl
from gtl.cli import main
from gtl.methods import with_head
from gtl.oracles import ExactDenoiser, paper_pair, transition_kl
from gtl.parts import Prediction, frozen
from gtl.training import Training, hold_out

pytestmark = pytest.mark.filterwarnings("ignore:.*diffusion tuning")


def test_a_transformers_folder_loads_and_says_that_it_needs_tuning(masked_lm_folder, documents, tmp_path):
    with pytest.warns(UserWarning, match="diffusion tuning"):
        base = gtl.load(masked_lm_folder, "cpu", length=8)
    model = gtl.adapt(base, documents[1], steps=5)
    model.save(tmp_path)
    assert "diffusion tuning" in str(model.report) and not list(tmp_path.glob("denoiser-*"))
    assert gtl.load(tmp_path, "cpu").generate(4, seed=0) == model.generate(4, seed=0)
    assert "diffusion tuning" not in str(gtl.pretrain(documents[0], base, steps=1).report)


@pytest.mark.hub
@pytest.mark.parametrize(
    ("name", "template", "answer"),
    [
        ("distilbert/distilroberta-base", "The capital of France is [MASK].", "Paris"),
        ("distilbert/distilbert-base-uncased", "thank you very [MASK].", "much"),
        ("answerdotai/ModernBERT-base", "The capital of France is [MASK].", "Paris"),
        ("facebook/esm2_t6_8M_UR50D", "GPPGPPGPPGPP[MASK]PPGPPGPP", "GPPGPPGPPGPPGPPGPPGPP"),
    ],
)
def test_a_hub_model_fills_adapts_and_reloads(name, template, answer, tmp_path):
    from transformers import AutoConfig

    try:
        AutoConfig.from_pretrained(name)
    except OSError:
        pytest.skip(f"{name} cannot be fetched")
    base = gtl.load(name, "cpu")
    base.length = sum(len(base.codec.encode(part.rstrip())) for part in template.split("[MASK]")) + 1
    filled = base.infill(4, template, seed=0, temperature=0.3)
    assert any(answer in text for text in filled), filled
    z = torch.tensor([[base.denoiser.mask_id, 9]])
    with frozen(base.denoiser):
        logits = Prediction(base.denoiser, z).logits(torch.tensor([0]), torch.tensor([0]))
        assert torch.allclose(logits[0, :20], base.denoiser(z)[0, 0, :20], atol=1e-3)
    base.length = 4
    head = with_head(base, hold_out(base.codec.windows(filled, 4)), Training(2, 2, validation_batches=1), 0)[0]
    head.save(tmp_path)
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 4e6
    assert json.loads((tmp_path / "gtl.json").read_text())["model"]["base"]["name"] == name
    assert gtl.load(tmp_path, "cpu").generate(2, seed=0) == head.generate(2, seed=0)


@pytest.mark.parametrize("kind", ["MDLM", "LLaDA", "Dream"])
def test_remote_code_runs_only_when_asked_and_by_its_convention(
    kind, masked_lm_folder, documents, tmp_path, monkeypatch, capsys
):
    folder, witness = tmp_path / kind, tmp_path / "ran"
    shutil.copytree(masked_lm_folder, folder)
    monkeypatch.setenv("GTL_TEST_WITNESS", str(witness))
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    for name in [name for name in sys.modules if name.startswith("transformers_modules")]:
        monkeypatch.delitem(sys.modules, name)
    (folder / "own.py").write_text(
        Path(__file__).with_name("remote_model.py").read_text().replace("KIND", kind.lower())
    )
    auto = {"AutoConfig": "own.Config", "AutoModelForMaskedLM" if kind == "MDLM" else "AutoModel": f"own.{kind}"}
    config = dict(model_type=kind.lower(), vocab_size=24, auto_map=auto)
    if kind == "MDLM":  # its tokenizer has no mask token, and its config names none
        settings = json.loads((folder / "tokenizer_config.json").read_text())
        (folder / "tokenizer_config.json").write_text(json.dumps(settings | {"mask_token": None}))
    (folder / "config.json").write_text(json.dumps(config | ({} if kind == "MDLM" else {"mask_token_id": 23})))
    save_file({"embedding.weight": torch.eye(24)}, folder / "model.safetensors")

    for refused in (lambda: gtl.load(folder), lambda: gtl.pretrain(documents[0], init=folder)):
        with pytest.raises(ValueError, match="trust_remote_code"):
            refused()
    assert not witness.exists()
    base = gtl.load(folder, "cpu", length=6, trust_remote_code=True)
    assert witness.exists() and base.denoiser.mask_id == 23 and not base.report.notes
    assert (gtl.sample(base.denoiser, 4, 6, seed=0)[:, 1:] == torch.arange(6, 11)).all()
    model = gtl.adapt(base, documents[1], steps=5)
    model.save(tmp_path / "guided")
    with pytest.raises(ValueError, match="trust_remote_code"):
        gtl.load(tmp_path / "guided")
    assert gtl.load(tmp_path / "guided", "cpu", trust_remote_code=True).generate(4, seed=0) == model.generate(4, seed=0)

    for command in (
        ["pretrain", "--init", folder],
        ["adapt", "--method", "finetune", folder],
    ):  # before any data is read
        assert main([*map(str, command), "missing.txt", "--trust-remote-code", "--out", str(tmp_path / "tuned")]) == 1
        assert "cannot save" in capsys.readouterr().err


class Mine(nn.Module):
    def __init__(self, chain):
        super().__init__()
        self.inner = ExactDenoiser(chain)

    def forward(self, tokens):
        return self.inner(tokens), "something else"


def test_any_module_is_wrapped_adapted_and_saved(chain_data, tmp_path):
    source, target = paper_pair()
    model = gtl.adapt(gtl.wrap(Mine(source), mask_id=5, length=12), chain_data[1], steps=150)
    assert transition_kl(target, model.generate(500, seed=0)) < 0.05
    model.save(tmp_path)
    again = gtl.load(tmp_path, base=gtl.wrap(Mine(source), 5, 12))
    assert torch.equal(again.generate(8, seed=0), model.generate(8, seed=0))
    with pytest.raises(FileNotFoundError, match="wrapped module"):
        gtl.load(tmp_path)
    with pytest.raises(ValueError, match="wrong base"):
        gtl.load(tmp_path, base=gtl.wrap(Mine(target), 5, 12))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((nn.Embedding(5, 5), 5, 4), "mask id 5"),
        ((nn.Identity(), 1, 4), "shape"),
        ((nn.Embedding(6, 5), 5, 4, None, "x"), "convention"),
    ],
)
def test_a_bad_wrap_is_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        gtl.wrap(*arguments)

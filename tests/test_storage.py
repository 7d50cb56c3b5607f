"""Saved models: round trips, damage, interrupted saves, and the format fixture."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch

import gtl
from gtl.parts import Prediction

FIXTURES = Path(__file__).parent / "fixtures"


def same(a, b):
    a, b = (model.generate(8, seed=0) for model in (a, b))
    return torch.equal(a, b) if isinstance(a, torch.Tensor) else a == b


@pytest.mark.parametrize("method", ["onepass", "classifier", "finetune"])
@pytest.mark.parametrize("kind", ["tensors", "text", "hub"])
def test_round_trip(kind, method, base, chain_data, text_base, documents, masked_lm_folder, tmp_path):
    start, (source, target) = (base, chain_data) if kind == "tensors" else (text_base, documents)
    if kind == "hub":
        start = gtl.pretrain(source, init=masked_lm_folder, length=8, steps=2)
    model = gtl.adapt(start, target, source, method, steps=10, planner=True, top_n=4, gamma=1.5)
    model.save(tmp_path / "model")
    state, loaded = torch.get_rng_state(), gtl.load(tmp_path / "model", "cpu")
    assert same(model, loaded) and loaded.report == model.report and torch.equal(state, torch.get_rng_state())
    assert {file.suffix for file in (tmp_path / "model").iterdir()} == {".json", ".safetensors"}
    assert str(masked_lm_folder) not in (tmp_path / "model" / "gtl.json").read_text()


@pytest.mark.parametrize(("version", "name"), [(1, "onepass"), (1, "classifier"), (2, "onepass"), (3, "onepass")])
def test_each_format_still_opens_and_computes_the_same(version, name):
    model, expected = (
        gtl.load(FIXTURES / f"format-{version}" / name, "cpu"),
        json.loads((FIXTURES / f"format-{version}.json").read_text())[name],
    )
    z = torch.tensor(expected["tokens"])
    where = (z == model.denoiser.mask_id).nonzero(as_tuple=True)
    guided = model.guidance(Prediction(model.denoiser, z), *where, torch.tensor([[model.guidance.gamma]]))
    assert guided.softmax(-1).amax(-1).tolist() == pytest.approx(expected["best"], abs=1e-4)
    assert model.planner(z)[0].tolist() == pytest.approx(expected["planner"], abs=1e-4)
    assert model.report.method == name and len(model.generate(2, seed=0)) == 2


@pytest.mark.parametrize("victim", ["gtl.json", "denoiser-*", "tokenizer-*"])
@pytest.mark.parametrize("damage", ["delete", "truncate", "flip"])
def test_damage_is_named(text_base, tmp_path, victim, damage):
    text_base.save(tmp_path)
    (file,) = tmp_path.glob(victim)
    raw = file.read_bytes()
    if damage == "delete":
        file.unlink()
    else:
        file.write_bytes(raw[: len(raw) // 2] if damage == "truncate" else raw[:-1] + bytes([raw[-1] ^ 1]))
    with pytest.raises((ValueError, OSError), match=file.name):
        gtl.load(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format_version": 3', '"format_version": 99', "upgrade"),
        ('"width": 32', '"width": 64', "damaged"),
        ('"length"', '"x"', "damaged"),
    ],
)
def test_an_edited_manifest_is_named(base, tmp_path, old, new, cause):
    base.save(tmp_path)
    (tmp_path / "gtl.json").write_text((tmp_path / "gtl.json").read_text().replace(old, new))
    with pytest.raises(ValueError, match=cause):
        gtl.load(tmp_path)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        gtl.load(tmp_path / "nowhere")


@pytest.mark.parametrize("renames", [0, 1, 2])
def test_an_interrupted_save_keeps_the_earlier_model(base, text_base, tmp_path, monkeypatch, renames):
    base.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    allowed, replace = [None] * renames, os.replace
    with monkeypatch.context() as patch, pytest.raises(IndexError):
        patch.setattr(os, "replace", lambda *paths: allowed.pop() or replace(*paths))
        text_base.save(tmp_path)
    assert same(base, gtl.load(tmp_path, "cpu"))
    text_base.save(tmp_path)
    assert same(text_base, gtl.load(tmp_path, "cpu"))
    assert sorted(f.name.split("-")[0] for f in tmp_path.iterdir()) == [
        "denoiser",
        "gtl.json",
        "notes.txt",
        "tokenizer",
    ]


def test_an_unrelated_folder_is_refused(base, tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(FileExistsError, match="other files"):
        base.save(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.fixture
def pair(text_base, documents, tmp_path):
    """A saved base, and a guided model that refers to it."""
    text_base.save(tmp_path / "old" / "base")
    model = gtl.adapt(gtl.load(tmp_path / "old" / "base", "cpu"), documents[1], steps=5)
    model.save(tmp_path / "old" / "guided")
    return model


def test_guidance_refers_to_its_base_and_either_can_move(pair, tmp_path):
    assert sorted(f.name.split("-")[0] for f in (tmp_path / "old" / "guided").iterdir()) == ["gtl.json", "guidance"]
    shutil.copytree(tmp_path / "old" / "guided", tmp_path / "alone")
    assert same(pair, gtl.load(tmp_path / "alone", "cpu"))
    (tmp_path / "old").rename(tmp_path / "new")
    assert same(pair, gtl.load(tmp_path / "new" / "guided", "cpu"))
    with pytest.raises(FileNotFoundError, match="needs its base"):
        gtl.load(tmp_path / "alone")
    assert same(pair, gtl.load(tmp_path / "alone", "cpu", base=tmp_path / "new" / "base"))


def test_the_wrong_base_is_named(pair, documents, tmp_path):
    other = gtl.pretrain(documents[0], gtl.load(tmp_path / "old" / "base"), steps=5, lr=1e-2, device="cpu")
    other.denoiser.positions.data[0, 0] += 1e-3
    for base in (other, tmp_path / "old" / "guided"):
        with pytest.raises(ValueError, match="wrong base"):
            gtl.load(tmp_path / "old" / "guided", base=base)
    other.save(tmp_path / "old" / "base")
    with pytest.raises(ValueError, match=r"wrong base.*fingerprint"):
        gtl.load(tmp_path / "old" / "guided")


@pytest.mark.parametrize("case", ["asked", "over the base", "base deleted", "base changed"])
def test_the_base_is_copied_when_a_reference_would_not_do(pair, tmp_path, case):
    folder = tmp_path / "old" / "base" if case == "over the base" else tmp_path / "copy"
    if case == "base deleted":
        shutil.rmtree(tmp_path / "old")
    if case == "base changed":
        pair.denoiser.positions.data += 0.1
    pair.save(folder, with_base=case == "asked")
    assert list(folder.glob("denoiser-*")) and same(pair, gtl.load(folder, "cpu"))

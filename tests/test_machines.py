"""Killed runs, and several processes."""

import os
import signal
import socket
import subprocess
import sys

import pytest
import torch

import gtl
from gtl import runtime
from gtl.cli import main


def weights(model):
    parts = filter(None, (model.denoiser, model.guidance, model.planner))
    return torch.cat([weight.detach().flatten() for part in parts for weight in part.parameters()])


@pytest.fixture
def every_step(monkeypatch):
    """Checkpoint at every step. Returns the steps taken so far, and a way to make the run die at one."""
    taken, deaths, save = [], set(), runtime.Checkpointed.checkpoint

    def checkpoint(self, run, name):
        taken.append(run.step)
        if len(taken) in deaths:
            raise KeyboardInterrupt
        self.due = 0
        save(self, run, name)

    monkeypatch.setattr(runtime.Checkpointed, "checkpoint", checkpoint)
    return taken, deaths


@pytest.mark.parametrize("method", ["pretrain", "onepass", "paper", "finetune"])
def test_an_interrupted_run_resumes_to_the_same_weights(
    method, every_step, text_base, masked_lm_folder, documents, tmp_path
):
    def job(**options):
        if method == "pretrain":  # RoBERTa has dropout
            return gtl.pretrain(documents[0], masked_lm_folder, 8, 24, lr=1e-2, device="cpu", **options)
        sizes = dict(steps=6 if method == "paper" else 24, top_n=4, batch_size=8, planner=method == "paper")
        return gtl.adapt(text_base, documents[1], documents[0], method, **sizes, **options)

    (taken, deaths), unbroken = every_step, job()
    deaths.update([4, 17, 22])
    for _ in deaths:
        with pytest.raises(KeyboardInterrupt):
            job(checkpoint=tmp_path)
    resumed = job(checkpoint=tmp_path)
    assert torch.equal(weights(resumed), weights(unbroken)) and resumed.report == unbroken.report
    assert len(taken) == (30 if method == "paper" else 24) + 3  # only the interrupted steps were taken twice
    resumed.save(tmp_path)
    assert not list(tmp_path.glob("checkpoint-*"))


def test_another_job_or_a_damaged_checkpoint_starts_afresh(every_step, chain_data, tmp_path):
    def job(data, **options):
        return weights(gtl.pretrain(data, steps=5, device="cpu", **options))

    job(chain_data[0], checkpoint=tmp_path)
    (file,) = tmp_path.iterdir()
    assert torch.equal(job(chain_data[1], checkpoint=tmp_path), job(chain_data[1]))
    file.write_bytes(file.read_bytes()[:100])
    with pytest.warns(UserWarning, match="damaged"):
        assert torch.equal(job(chain_data[0], checkpoint=tmp_path), job(chain_data[0]))
    with pytest.raises(ValueError, match="seed"):
        job(chain_data[0], checkpoint=tmp_path, seed=None)


KILLED = """
import os, sys, torch
from gtl import cli, runtime
save, calls, checkpoint = torch.save, [], runtime.Checkpointed.checkpoint

def dying(state, file):
    save(state, file)
    calls.append(1)
    if len(calls) == 7:
        file.truncate(1000)
        os.kill(os.getpid(), 9)

torch.set_num_threads(1)
torch.save = dying
runtime.Checkpointed.checkpoint = lambda self, *rest: vars(self).update(due=0) or checkpoint(self, *rest)
cli.main(sys.argv[1:])
"""


def test_a_kill_in_mid_save_loses_neither_the_old_model_nor_the_run(every_step, base, documents, tmp_path):
    (tmp_path / "source.txt").write_text("\n".join(documents[0]))
    base.save(tmp_path / "out")
    command = [
        "pretrain",
        str(tmp_path / "source.txt"),
        "--out",
        str(tmp_path / "out"),
        "--steps=15",
        "--width=16",
        "--device=cpu",
    ]
    assert subprocess.run([sys.executable, "-c", KILLED, *command]).returncode == -signal.SIGKILL
    assert torch.equal(weights(gtl.load(tmp_path / "out", "cpu")), weights(base))
    assert main(command) == 0 and every_step[0] == list(range(7, 16))
    unbroken = gtl.pretrain(documents[0], steps=15, width=16, device="cpu")
    assert torch.equal(weights(gtl.load(tmp_path / "out", "cpu")), weights(unbroken))


def test_a_loss_that_turns_nan_stops_at_once(base, chain_data):
    calls = []

    def failing(tokens):
        calls.append(1)
        return base.denoiser(tokens) * (torch.nan if len(calls) > 25 else 1)

    module = torch.nn.Module()
    module.inner, module.forward = base.denoiser, failing
    with pytest.raises(FloatingPointError, match="NaN"):
        gtl.adapt(gtl.wrap(module, 5, 12), chain_data[1], cache_mb=0)
    assert len(calls) == 26


SHARED = """
import os, torch, gtl
from gtl import cli, runtime
from gtl.oracles import paper_pair
rank, (source, target) = int(os.environ["RANK"]), paper_pair()
runtime.CHECKPOINT_SECONDS = 0
base = gtl.pretrain(source.sample(500, 8, 0), steps=20, checkpoint=f"checkpoints-{rank}")
again = gtl.pretrain(source.sample(500, 8, 0), steps=20, checkpoint=f"checkpoints-{rank}")
model = gtl.adapt(base, target.sample(100, 8, 0), steps=20, seed=None)
model.save(f"model-{rank}")
flat = lambda part: torch.cat([weight.detach().flatten() for weight in part.parameters()])
found = dict(base=flat(base.denoiser), again=flat(again.denoiser), head=flat(model.guidance))
torch.save(found | dict(own=model.generate(9, seed=0), all=model.generate(9, seed=0, gather=True)), f"{rank}.pt")
runtime.from_all(None)
cli.main(["sample", "model-0", "-n", "5"])
torch.distributed.destroy_process_group()
"""


def test_two_processes_agree_on_weights_differ_in_samples_and_write_once(tmp_path):
    from gtl.oracles import paper_pair

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    (tmp_path / "job.py").write_text(SHARED)
    launch = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port} job.py"
    env = os.environ | {
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),
    }
    printed = subprocess.check_output([sys.executable, *launch.split()], cwd=tmp_path, env=env, text=True, timeout=300)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    assert all(torch.equal(first[name], second[name]) for name in ("base", "again", "head", "all"))
    assert torch.equal(first["base"], first["again"])
    assert not torch.equal(first["own"], second["own"]) and first["all"].shape == (9, 8)
    assert not torch.equal(first["all"][:4], first["all"][5:])
    alone = gtl.pretrain(paper_pair()[0].sample(500, 8, 0), steps=20, device="cpu")
    assert not torch.allclose(first["base"], weights(alone), atol=1e-4)  # the second process saw other batches
    assert sorted(path.name for path in tmp_path.iterdir() if path.is_dir()) == ["checkpoints-0", "model-0"]
    assert sum(len(line.split()) == 8 and line[0].isdigit() for line in printed.splitlines()) == 5


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_text_resumes_and_infills_on_cuda(every_step, documents, tmp_path):
    base, (taken, deaths) = (
        gtl.pretrain(documents[0], length=12, steps=150, width=32, depth=1, device="cuda"),
        every_step,
    )
    deaths.add(3)
    with pytest.raises(KeyboardInterrupt):
        gtl.adapt(base, documents[1], steps=100, checkpoint=tmp_path)
    model = gtl.adapt(base, documents[1], steps=100, checkpoint=tmp_path)
    assert taken[3] == taken[2] and "moon" in " ".join(model.infill(30, "The [MASK][MASK][MASK][MASK] sees", seed=0))

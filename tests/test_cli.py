"""The command line, and the quick size of every study."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

import gtl
from gtl.cli import main
from gtl.runs import record


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(capsys, command):
    assert main(command.split()) == 0
    return capsys.readouterr().out


def test_the_whole_job_on_text(capsys):
    run(capsys, "corpus sotu --out data --n-target 30")
    run(capsys, "pretrain data/source.txt --out base --steps 5 --width 16 --depth 1 --length 8 --vocab-size 300")
    assert "held-out" in run(
        capsys, "adapt base data/target.txt --source data/source.txt --method classifier --top-n 8 --steps 5 --out new"
    )
    expected = [" ".join(text.split()) for text in gtl.load("new").generate(3, prompt="We", gamma=2, seed=1)]
    assert run(capsys, "sample new -n 3 --prompt We --gamma 2 --seed 1").split("\n")[:-1] == expected


def test_the_whole_job_on_ids(capsys, chain_data):
    np.save("source.npy", chain_data[0].numpy())
    run(capsys, "pretrain source.npy --out base --steps 5")
    run(capsys, "adapt base source.npy --out new --steps 5")
    rows = [
        [int(word) for word in line.split()] for line in run(capsys, "sample new -n 2 --prompt 4 --seed 0").splitlines()
    ]
    assert rows == gtl.load("new").generate(2, prompt=[4], seed=0).tolist()
    assert re.fullmatch(r"(4 \d \d 1\n){2}", run(capsys, "sample new -n 2 --template 4[MASK][MASK]1"))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("sample ./nowhere", "nowhere"),
        ("sample base --prompt 1 --template 1", "not both"),
        ("bench markov --preset t4", "does not apply"),
        ("bench language --quick --only seed=9", "no run matches"),
        ("sample base --gamma -1", "gamma"),
        ("sample base --gamma nan", "gamma"),
        ("sample base --device tpu", "device"),
        ("pretrain empty.txt --out new", "empty"),
        ("pretrain absent.txt --out new", "absent.txt"),
        ("pretrain big.npy --out empty.txt", "in the way"),
        ("pretrain big.npy --init . --out new", "masked language model"),
        ("adapt base big.npy --out new", "out of range"),
        ("adapt base big.npy --out base", "base is kept"),
        ("corpus arxiv --file absent.jsonl --out data", "absent.jsonl"),
        ("bench markov --out empty.txt", "not a gtl results file"),
    ],
)
def test_errors_are_one_line(capsys, base, tmp_path, command, cause):
    base.save("base")
    (tmp_path / "empty.txt").touch()
    np.save("big.npy", np.full((4, 12), 9))
    assert main(command.split()) == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("gtl: error:") and cause in last


def test_the_demo(capsys, tmp_path):
    lines = run(capsys, "demo --quick").splitlines()
    source, _, _, onepass = (float(line.split()[-1]) for line in lines[1:5])
    assert onepass < source / 4 and (tmp_path / "gtl-demo.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "metric"), [("markov", "kls"), ("overlap", "distance_after"), ("cost", "passes"), ("language", "moves")]
)
def test_a_study_runs_and_resumes(capsys, tmp_path, name, metric):
    run(capsys, f"bench {name} --quick --out rows.json")
    saved = json.loads((tmp_path / "rows.json").read_text())
    assert set(saved) == {"command", "hardware", "rows"}
    assert all({"method", "seed", "n_target"} <= set(row) for row in saved["rows"])
    *others, last = saved["rows"]
    others[0]["marker"] = "not measured again"
    (tmp_path / "rows.json").write_text(json.dumps(saved | {"rows": others}))
    run(capsys, f"bench {name} --quick --out rows.json")
    resumed = json.loads((tmp_path / "rows.json").read_text())["rows"]
    assert resumed[:-1] == others and resumed[-1][metric] == last[metric]


def test_results_of_another_command_are_kept():
    record("rows.json", "one", [({"seed": 0}, lambda: {"kl": 1.0})])
    with pytest.raises(ValueError, match="`one`"):
        record("rows.json", "two", [])


def test_importing_gtl_is_light():
    code = "import sys, gtl; print(*{'transformers', 'datasets', 'matplotlib', 'sklearn'} & set(sys.modules))"
    assert not subprocess.check_output([sys.executable, "-c", code]).strip()

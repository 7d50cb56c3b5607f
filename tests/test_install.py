"""The package as a newcomer gets it: installed outside the checkout, by a notebook's first cell or by pip."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run(*command, cwd, **env):
    return subprocess.check_output(command, cwd=cwd, env=os.environ | {"OMP_NUM_THREADS": "1"} | env, text=True)


@pytest.fixture
def clone(tmp_path):
    """The files that a build needs, as a git repository."""
    clone = tmp_path / "clone"
    for name in ("gtl", "nbs/results"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "settings.ini", "MANIFEST.in", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    for command in ("init -q", "add .", "-c user.name=test -c user.email=test@localhost commit -qm test"):
        run("git", *command.split(), cwd=clone)
    return clone


@pytest.fixture
def scripts(tmp_path):
    """The scripts folder of a new environment that has this one's libraries, but not gtl."""
    venv.create(tmp_path / "env")
    packages = sysconfig.get_path("purelib", vars={"base": tmp_path / "env"})
    libraries = tmp_path / "libraries"
    libraries.mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "gtl" not in entry.name:
            (libraries / entry.name).symlink_to(entry)
    Path(packages, "libraries.pth").write_text(str(libraries))
    return tmp_path / "env" / "bin"


OFFLINE = {
    "PIP_NO_INDEX": "1",
    "PIP_NO_BUILD_ISOLATION": "0",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}  # pip reads 0 as "no isolation"


def test_the_readme_example_and_the_demo_run_from_a_wheel(clone, scripts, tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, cwd=clone)  # by way of the sdist
    run(scripts / "python", "-m", "pip", "install", *tmp_path.glob("*.whl"), cwd=tmp_path, **OFFLINE)
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    check = """
from gtl.oracles import transition_kl
assert transition_kl(target, gtl.load("models/chain").generate(500, seed=0)) < 0.05
print(gtl.__file__)
"""
    printed = run(scripts / "python", "-c", example + check, cwd=tmp_path)
    assert "held-out loss after" in printed and str(tmp_path / "env") in printed
    assert "guided (onepass)" in run(scripts / "gtl", "demo", "--quick", cwd=tmp_path)


def test_a_notebook_installs_the_package_from_a_git_url_and_runs_alone(clone, scripts, tmp_path):
    cells = json.loads((ROOT / "nbs/3_studies/43_markov.ipynb").read_bytes())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    (tmp_path / "alone.py").write_text(code + "\nimport gtl\nprint(gtl.__file__, len(rows))", encoding="utf-8")
    printed = run(
        scripts / "python", "alone.py", cwd=tmp_path, GTL_SOURCE=f"git+{clone.as_uri()}", MPLBACKEND="agg", **OFFLINE
    )
    file, rows = printed.split()[-2:]
    assert file.startswith(str(tmp_path / "env")) and int(rows) > 100

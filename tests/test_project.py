"""The notebooks are the source of the package."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_exports_are_current(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    (tmp_path / "gtl").mkdir()
    for name in ("pyproject.toml", "settings.ini", "gtl/__init__.py"):
        shutil.copy(ROOT / name, tmp_path / name)
    subprocess.run([Path(sys.executable).with_name("nbdev-export")], cwd=tmp_path, check=True)
    fresh, committed = ({f.name: f.read_bytes() for f in (root / "gtl").glob("*.py")} for root in (tmp_path, ROOT))
    stale = sorted(name for name in fresh | committed if fresh.get(name) != committed.get(name))
    assert not stale, "run `make export`, and delete any module that has no notebook"


def test_notebooks_import_only_from_earlier_ones():
    known = set()
    for path in sorted((ROOT / "nbs").rglob("[0-9]*.ipynb")):
        if ".ipynb_checkpoints" not in path.parts:
            cells = json.loads(path.read_bytes())["cells"]
            code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
            assert set(re.findall(r"from gtl\.(\w+) import", code)) <= known, path.name
            known |= set(re.findall(r"#\| default_exp (\w+)", code))
    assert "cli" in known

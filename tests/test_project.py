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
    for path in notebooks():
        if path.name != "index.ipynb":
            cells = json.loads(path.read_bytes())["cells"]
            code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
            assert set(re.findall(r"from gtl\.(\w+) import", code)) <= known, path.name
            known |= set(re.findall(r"#\| default_exp (\w+)", code))
    assert "cli" in known


def notebooks():
    return [path for path in sorted((ROOT / "nbs").rglob("*.ipynb")) if ".ipynb_checkpoints" not in path.parts]


def test_each_notebook_starts_with_the_current_install_cell(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    shutil.copy(ROOT / "settings.ini", tmp_path)
    subprocess.run([sys.executable, tmp_path / "nbs" / "_install_cell.py"], check=True)
    for path in notebooks():
        saved, fresh = (json.loads(file.read_bytes()) for file in (path, tmp_path / path.relative_to(ROOT)))
        assert saved["cells"][1]["source"] == fresh["cells"][1]["source"], f"{path.name}: run `make export`"
        assert "pip" in "".join(saved["cells"][1]["source"]) and saved["metadata"]["accelerator"] == "GPU"


def test_links_lead_somewhere_and_the_index_names_every_notebook():
    for path in [*notebooks(), *ROOT.glob("*.md")]:
        text = path.read_text(encoding="utf-8")
        if path.suffix == ".ipynb":
            text = "\n".join("".join(c["source"]) for c in json.loads(text)["cells"] if c["cell_type"] == "markdown")
        linked = {(path.parent / link).resolve() for link in re.findall(r"\]\(([\w./-]+)\)", text)}
        assert all(file.exists() for file in linked), path.name
        if path.name == "index.ipynb":
            assert linked | {path.resolve()} >= {notebook.resolve() for notebook in notebooks()}


def test_the_title_cell_holds_nothing_that_the_site_would_drop():
    for path in notebooks():
        assert re.fullmatch(r"# .+\n\n> .+", "".join(json.loads(path.read_bytes())["cells"][0]["source"])), path.name

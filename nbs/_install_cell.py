"""Give every notebook its first code cell, which installs the package from settings.ini's `git_url`."""

import json
from configparser import ConfigParser, SectionProxy
from pathlib import Path

CELL = """\
#| hide
# Installs gtl where it is missing, as on Colab. GTL_SOURCE may name a clone, a wheel or a git+ URL.
import importlib.util
import os
import subprocess
import sys

if not importlib.util.find_spec("gtl"):
    where = os.environ.get("GTL_SOURCE", "{url}")
    assert where, "gtl has no public URL yet: run `%env GTL_SOURCE=path/to/your/clone` first"
    where = where if "://" in where else os.path.abspath(where)  # pip would look up a bare name on PyPI
    subprocess.check_call([sys.executable, "-m", "pip", "install", "--quiet", where])
    importlib.invalidate_caches()"""
STUDIES = """
if not importlib.util.find_spec("peft") or not importlib.util.find_spec("mauve"):
    subprocess.check_call([sys.executable, "-m", "pip", "install", "--quiet", {names}])
    importlib.invalidate_caches()"""


def stamp(path: Path, settings: SectionProxy) -> None:
    """Put the cell below the notebook's title, and ask Colab for a GPU."""
    notebook = json.loads(path.read_text(encoding="utf-8"))
    title, *cells = (cell for cell in notebook["cells"] if cell.get("id") != "install")
    text = "".join("".join(cell["source"]) for cell in cells)
    url, names = settings["git_url"], json.dumps(settings["study_requirements"].split())[1:-1]
    studies = STUDIES.format(names=names) if "from peft " in text or "from mauve " in text else ""
    source = (CELL.format(url=url and f"git+{url}") + studies).splitlines(keepends=True)
    install = dict(cell_type="code", execution_count=None, id="install", metadata={}, outputs=[], source=source)
    notebook["cells"] = [title, install, *cells]
    notebook["metadata"] |= {"accelerator": "GPU", "colab": {"gpuType": "T4"}}
    path.write_text(json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    folder, parser = Path(__file__).parent, ConfigParser()
    parser.read(folder.parent / "settings.ini", encoding="utf-8")
    for notebook in [*folder.glob("*.ipynb"), *folder.glob("[0-9]*/*.ipynb")]:
        stamp(notebook, parser["DEFAULT"])

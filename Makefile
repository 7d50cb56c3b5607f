PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo lab export docs test

setup: .venv/.ready

.venv/.ready: settings.ini constraints.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e ".[dev]"
	touch $@

demo: setup
	$(BIN)/gtl demo

lab: setup
	$(BIN)/jupyter lab nbs/index.ipynb

export: setup
	$(BIN)/python nbs/_install_cell.py
	$(BIN)/ruff format .
	$(BIN)/nbdev-clean
	$(BIN)/nbdev-export

docs: setup
	@command -v quarto >/dev/null || { echo "make docs needs Quarto: conda install -c conda-forge quarto"; exit 1; }
	$(BIN)/nbdev-test --save nbs/5_reference.ipynb
	PATH="$(CURDIR)/$(BIN):$$PATH" nbdev-docs

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile
	GTL_QUICK=1 OMP_NUM_THREADS=1 $(BIN)/nbdev-test --n-workers 2 --timing

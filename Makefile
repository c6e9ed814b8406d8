# Each target sets up what it needs in .venv, so a fresh clone needs only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oracles benchmark clean

demo: .venv/.installed
	$(BIN)/python examples/demo.py

test: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -q -n auto

# pyasc pins NumPy below 2, so the oracles get an environment of their own.
test-oracles: .venv-oracles/.installed
	.venv-oracles/bin/pytest -q -n auto -m oracle tests/oracles

benchmark: .venv/.installed
	for benchmark in benchmarks/*.py; do $(BIN)/python $$benchmark || exit; done

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv-oracles/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-oracles
	.venv-oracles/bin/pip install --quiet --editable '.[cluster,search]' pyasc==1.1.1 torch==2.13.0 playwright pytest pytest-xdist
	touch $@

clean:
	rm -rf .venv .venv-oracles out build *.egg-info

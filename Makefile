# Each target sets up what it needs in .venv, so a fresh clone needs only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oracles benchmark gallery clean

demo: .venv/.installed
	$(BIN)/python examples/demo.py

test: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -q -n auto

# pyasc pins NumPy below 2, so the oracles get an environment of their own.
test-oracles: .venv/.installed-dev .venv-oracles/.installed
	$(BIN)/pytest -q -n auto -m slow
	.venv-oracles/bin/pytest -q -n auto -m oracle tests/oracles

benchmark: .venv/.installed .venv-oracles/.installed .venv-peers/.installed
	for benchmark in $(filter-out %/html_report.py,$(wildcard benchmarks/*.py)); do $(BIN)/python $$benchmark || exit; done
	.venv-oracles/bin/python benchmarks/html_report.py

gallery: .venv/.installed
	$(BIN)/python traces/draw.py

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv-oracles/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-oracles
	.venv-oracles/bin/pip install --quiet --editable '.[cluster,search]' pyasc==1.1.1 torch==2.13.0 mypy playwright pytest pytest-xdist
	touch $@

.venv-peers/.installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet torch==2.13.0 triton jax
	touch $@

clean:
	rm -rf .venv .venv-oracles .venv-peers out build *.egg-info

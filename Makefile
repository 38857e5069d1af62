PYTHON ?= python3
BIN := .venv/bin
SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))
NEEDED := forecastlab needs Python 3.11, 3.12 or 3.13.
CHECK_VENV = @$(BIN)/python -c '$(SUPPORTED)' || { echo '$(NEEDED) .venv has another: remove it.' >&2; exit 1; }
# Each core has a worker, so BLAS and LightGBM get one thread.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal

TESTS ?= not slow and not long

.PHONY: run test test-slow check docs install

run: .venv/installed
	$(BIN)/python -m forecastlab sweep=quickstart

test: .venv/installed-dev
	$(PYTEST) -m '$(TESTS)'

test-slow: .venv/installed-dev
	$(PYTEST) -m 'slow or long'

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Two pages are generated from the code. A broken link fails the build.
docs: .venv/installed-dev
	$(BIN)/python docs/generate.py
	$(BIN)/zensical build --clean --strict

install: .venv/installed

# Nothing is made by a Python that cannot install the package, and half an environment is not left behind.
$(BIN)/python:
	@$(PYTHON) -c '$(SUPPORTED)' || { echo '$(NEEDED) Name one, as in: make PYTHON=python3.13' >&2; exit 1; }
	@test -e .venv && ours=false || ours=true; $(PYTHON) -m venv .venv || { ! $$ours || rm -rf .venv; exit 1; }

.venv/installed: pyproject.toml | $(BIN)/python
	$(CHECK_VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(CHECK_VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch .venv/installed $@

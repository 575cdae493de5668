PYTHON ?= python3
BIN := .venv/bin
PORT ?= 8000

.PHONY: demo test lint faults bench install

demo: .venv/installed
	@$(BIN)/verdict demo --port $(PORT)

install: .venv/installed

test: .venv/installed-for-tests
	$(BIN)/pytest -n 2 -q

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

faults: .venv/installed-for-tests
	VERDICT_FAULTS=long $(BIN)/pytest -n 2 -q tests/faults tests/deploy

bench: .venv/installed-for-tests
	$(BIN)/python -m tests.benchmarks $(PARTS)

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON=")'
	@echo "Installing into .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@$(BIN)/python -m compileall -q api ledger projections sheets
	@touch $@

.venv/installed-for-tests: .venv/installed
	@$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[test]'
	@touch $@

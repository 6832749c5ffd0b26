PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup

.PHONY: install run lint test test-cluster bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Clawplane needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	@touch $@

run: install
	@exec $(BIN)/clawplane up $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Tests cannot reach the network, so the OpenClaw releases that they run are fetched first.
test: install
	$(BIN)/clawplane runtime install
	$(PYTEST) -m 'not slow' $(ARGS)

test-cluster: install
	$(BIN)/python -m tests.support.releases
	$(PYTEST) -m slow $(ARGS)

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

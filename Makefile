PYTHON ?= python3
BIN := .venv/bin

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

# The tests cannot reach the network, so both OpenClaw releases that they run are fetched first.
test: install
	$(BIN)/python -m tests.support.releases
	$(BIN)/pytest --numprocesses 2 --dist loadgroup $(ARGS)

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

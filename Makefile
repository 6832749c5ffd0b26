PYTHON ?= python3
BIN := .venv/bin
# Many tests wait more than they work, so it takes three processes to keep two cores busy.
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadgroup
CLUSTER := tests/support/cluster

# It lifts the tests' network fence, so only $(CLUSTER)/run may set it.
unexport TEST_KUBECONFIG
# The install compiles nothing, so with this set each process would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install run generate lint fetch test test-slow test-cluster cluster-up retest-cluster cluster-down chaos bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Clawplane needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	@touch $@

run: install
	@exec $(BIN)/clawplane up $(ARGS)

# What follows from the operator's models. A test fails if either is stale.
generate: install
	$(BIN)/clawplane operator crds >charts/clawplane-operator/files/crds.yaml
	$(BIN)/python -m clawplane.operator.reference >docs/operator-fields.md

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/shellcheck .ci/run $(CLUSTER)/* $$(find src -name '*.sh')

# Tests cannot reach the network, so the OpenClaw releases that they run are fetched first.
test: install
	$(BIN)/clawplane runtime install
	$(PYTEST) -m 'not slow and not cluster' $(ARGS)

# What the slow tests and the cluster tests need as well.
fetch: install
	$(BIN)/python -m tests.support.releases
	$(BIN)/python -m tests.support.programs

test-slow: fetch
	$(PYTEST) -m slow $(ARGS)

# ARGS may select cluster tests alone. USE_KUBECONFIG=1 starts no cluster, and uses the one that KUBECONFIG names.
test-cluster: fetch
	$(CLUSTER)/run --slow $(if $(filter 1,$(USE_KUBECONFIG)),kubeconfig,fresh) $(ARGS)

# To work on the cluster tests: start the cluster once, then run them as often as needed.
cluster-up: install
	$(CLUSTER)/cluster up
	$(CLUSTER)/images

retest-cluster: install
	$(BIN)/python -m tests.support.programs
	$(CLUSTER)/run $(if $(filter 1,$(USE_KUBECONFIG)),kubeconfig,running) $(ARGS)

cluster-down:
	$(CLUSTER)/cluster down

chaos: install
	$(BIN)/clawplane runtime install
	$(BIN)/python -m tests.chaos $(ARGS)

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

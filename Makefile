PYTHON ?= python3
BIN := .venv/bin
CLIENTS := .venv/clients
TRAINER := .venv/trainer
PLAIN := .venv/plain
# The tests of one file may share a sandbox, so they stay in one process.
# By default the files with the fewest tests would go last, and those are the slowest.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-full test-together test-alone test-beside test-long test-frameworks test-nodes lint soak bench chart reference

demo: .venv/sandbox.installed
	$(BIN)/gangline run examples/first-job.yaml

test: lint $(CLIENTS)/installed
	$(PYTEST) -m 'not full'

test-full: test-together test-long
	$(MAKE) --jobs=2 test-alone test-beside

# These wait for part of their time, on real timeouts.
test-together: .venv/test.installed $(CLIENTS)/installed $(TRAINER)/installed
	$(PYTEST) --numprocesses 3 -m 'full and not long and not frameworks and load_sensitive and no_ray'

# Ray gives up on a node that starts slowly, so two such tests must not share two cores.
test-alone: .venv/test.installed $(CLIENTS)/installed
	$(BIN)/pytest -m 'full and not frameworks and load_sensitive and not no_ray'

# Ray's tests leave nearly half the machine idle, which is room for one process that bears load.
test-beside: .venv/test.installed $(CLIENTS)/installed
	$(BIN)/pytest -p no:cacheprovider -m 'full and not long and not frameworks and not load_sensitive'

test-long: .venv/test.installed
	$(BIN)/pytest -p no:cacheprovider -m long

test-frameworks: .venv/frameworks.installed
	$(BIN)/pytest -m frameworks

test-nodes: .venv/test.installed
	$(BIN)/python -m tests.nodes

soak: .venv/test.installed
	$(BIN)/python -m tests.faults 10000
	$(BIN)/python -m tests.faults.fleet 300

bench: .venv/test.installed
	$(BIN)/python -m benchmarks.cluster
	$(BIN)/python -m benchmarks.job_set

chart: .venv/test.installed
	$(BIN)/python -m charts.generate

reference: .venv/test.installed
	$(BIN)/python -m docs.generate

lint: .venv/test.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/sandbox.installed: pyproject.toml | $(BIN)/pip
	@echo "Installing Gangline and Ray into .venv; this happens once."
	$(BIN)/pip install --quiet --editable '.[sandbox]'
	$(BIN)/python -m compileall -q src
	@touch $@

.venv/test.installed: .venv/sandbox.installed $(PLAIN)/installed
	$(BIN)/pip install --quiet --editable '.[sandbox,serve,test]'
	@touch $@

.venv/frameworks.installed: .venv/test.installed
	$(BIN)/pip install --quiet --editable '.[sandbox,serve,test,frameworks]'
	@touch $@

# Tests and benchmarks run the controller as its image has it, with no extra.
$(PLAIN)/installed: pyproject.toml | $(BIN)/pip
	$(PYTHON) -m venv $(PLAIN)
	$(PLAIN)/bin/pip install --quiet --editable .
	@touch $@

# Other projects' clients pin their own Ray and kubernetes, so the tests run them in a Python of their own.
$(CLIENTS)/installed: Makefile | $(BIN)/pip
	$(PYTHON) -m venv $(CLIENTS)
	$(CLIENTS)/bin/pip install --quiet codeflare-sdk==0.40.1 kubeflow-training==1.9.4
	@touch $@

# Kubeflow's two SDKs both install the package `kubeflow`.
$(TRAINER)/installed: Makefile | $(BIN)/pip
	$(PYTHON) -m venv $(TRAINER)
	$(TRAINER)/bin/pip install --quiet kubeflow==0.5.0
	@touch $@

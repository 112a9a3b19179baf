PYTHON ?= python3
BIN := .venv/bin
OLDER_RAY := 2.60.1
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

.PHONY: install demo generate test-fast test test-slow test-older-ray test-gpu lint benchmarks benchmarks-tune benchmarks-train benchmarks-scale benchmarks-large benchmarks-mine benchmarks-forecast

install: .venv/installed

demo: .venv/installed
	$(BIN)/distsec demo

# Rewrites docs/options.md and distsec/__init__.pyi from the commands' declarations.
generate: .venv/installed-dev
	$(BIN)/python -m docs.generate

test-fast: .venv/installed-dev
	$(PYTEST) -m 'not (integration or slow or cluster or gpu)'

test: .venv/installed-dev
	$(PYTEST) -m 'not (slow or cluster)'

test-slow: .venv/installed-dev
	$(PYTEST) -m 'slow and not cluster'
	$(BIN)/python -m pytest -m cluster

# The older of the two supported versions of Ray goes in front of the installed one.
test-older-ray: .venv/installed-dev .venv/ray-$(OLDER_RAY)
	PYTHONPATH=$(CURDIR)/.venv/ray-$(OLDER_RAY) $(BIN)/python -c 'import ray; assert ray.__version__ == "$(OLDER_RAY)"'
	PYTHONPATH=$(CURDIR)/.venv/ray-$(OLDER_RAY) $(BIN)/python -m pytest -m smoke tests/cluster tests/serving

# Fails, rather than skips, where there is no GPU. The benchmark comes last, since it may miss a target.
test-gpu: .venv/installed-dev
	$(BIN)/python -c 'import sys, torch; sys.exit(not torch.cuda.is_available() and "No CUDA device.")'
	$(BIN)/python -m pytest -m gpu tests/methods/deep
	$(BIN)/distsec scale jobs/scale-gpu.yaml --nodes 1 --steps 5 --repeats 1 --out runs/scale-gpu --overwrite
	$(BIN)/python -m benchmarks.private_step --gpu

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make benchmarks DATA=path/to/UNSW_NB15_testing-set.csv
benchmarks: .venv/installed-dev
	$(BIN)/python -m benchmarks.grading
	$(BIN)/python -m benchmarks.main_job $(DATA)
	$(BIN)/python -m benchmarks.serving runs/main-job/seed-0 $(DATA)
	$(BIN)/python -m benchmarks.streaming runs/main-job/seed-0 $(DATA)

# make benchmarks-tune DATA=path/to/UNSW_NB15_testing-set.csv RELEASE=path/to/checkout
benchmarks-tune: .venv/installed-dev
	$(BIN)/python -m benchmarks.searchers
	$(BIN)/python -m benchmarks.tuning $(DATA) --release $(RELEASE)

# make benchmarks-train DATA=path/to/UNSW_NB15_testing-set.csv MNIST=path/to/mnist.npz
benchmarks-train: .venv/installed-dev
	$(BIN)/python -m benchmarks.private_step
	$(BIN)/python -m benchmarks.private_training $(DATA) $(MNIST)

# make benchmarks-scale DATA=path/to/UNSW_NB15_testing-set.csv
benchmarks-scale: .venv/installed-dev
	$(BIN)/python -m benchmarks.scaling $(DATA)
	$(BIN)/python -m benchmarks.communication
	$(BIN)/python -m benchmarks.cost_model

# make benchmarks-large DATA=path/to/UNSW_NB15_testing-set.csv KDD=path/to/kddcup.data_10_percent.gz RELEASE=path/to/checkout
benchmarks-large: .venv/installed-dev
	$(BIN)/python -m benchmarks.spreading $(DATA) $(KDD) $(RELEASE)

# make benchmarks-mine GRAPHS=path/to/graphs
benchmarks-mine: .venv/installed-dev
	$(BIN)/python -m benchmarks.mining $(GRAPHS)
	$(BIN)/python -m benchmarks.private_mining $(GRAPHS)/NCI1

# make benchmarks-forecast LOGS='path/to/conn.log.labeled ...'
benchmarks-forecast: .venv/installed-dev
	$(BIN)/python -m benchmarks.forecasting $(LOGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "distsec needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	@touch $@ .venv/installed

.venv/ray-$(OLDER_RAY): | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-deps --target $@ ray==$(OLDER_RAY)

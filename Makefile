PYTHON ?= python3
BIN := .venv/bin
# The pins were made on Python 3.11. A later one may have no wheels for them, so it gets the newest releases.
PINS := $(shell $(PYTHON) -c 'import sys; sys.version_info[:2] == (3, 11) and print("--constraint constraints.txt")')
# uv installs several times as fast as pip, but does not read pip's settings.
INDEX = $(or $(PIP_INDEX_URL),$(shell $(PYTHON) -m pip config get global.index-url 2>/dev/null))
GET_UV := install --quiet --disable-pip-version-check 'uv>=0.14,<0.15'
UV = $(BIN)/uv pip install --quiet --system-certs $(addprefix --default-index ,$(INDEX))
INSTALL = @$(UV) --python $(BIN)/python $(PINS)
# uv compiles nothing, so modules are cached at first import. Without that, each new process would take seconds to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick test-long lint bench dashboards pins

demo: .venv/installed
	$(BIN)/stream-rating demo

# Three processes on two cores, since the Kafka tests mostly wait.
test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 3 --dist worksteal

test-quick: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not slow and not long"

test-long: .venv/installed-dev
	$(BIN)/pytest --long -m long

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Quix Streams pins other versions of some libraries, so it gets an environment of its own.
bench: .venv/installed-dev
	$(INSTALL) riix==0.0.6
	$(PYTHON) -m venv --without-pip .venv/quix
	@$(UV) --python .venv/quix/bin/python quixstreams==3.28.1
	QUIX_PYTHON=$(CURDIR)/.venv/quix/bin/python $(BIN)/python -m benchmarks $(ONLY)

dashboards: .venv/installed-dev
	$(BIN)/python deploy/grafana/dashboards.py deploy/grafana/dashboards

# After changing a dependency: resolves them all afresh.
pins:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

# Debian's Python may have no pip. Where it has, using that saves several seconds.
$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("This needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv --without-pip .venv
	@$(PYTHON) -m pip --python $(BIN)/python $(GET_UV) 2>/dev/null || ($(BIN)/python -m ensurepip && $(BIN)/python -m pip $(GET_UV))
	$(INSTALL) pip

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	@echo Installing into .venv.
	$(INSTALL) --editable '.[plots,peers]'
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/uv
	@echo Installing into .venv, with the tools for development.
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/installed

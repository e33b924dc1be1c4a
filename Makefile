PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
RUN := PATH="$(BIN):$$PATH"
# Little of what is installed is ever imported, so Python compiles it on first use, if it may keep the result.
PIP_INSTALL := .venv/bin/python -m pip install --quiet -c constraints.txt $(if $(PYTHONDONTWRITEBYTECODE),,--no-compile)

.PHONY: install demo serve test lint pytest redis test-tools

install: .venv/with-tests redis test-tools

demo: .venv/installed redis
	@$(RUN) noisecert demo

serve: .venv/installed redis
	@$(RUN) noisecert serve $(ARGS)

test: install
	@$(MAKE) --no-print-directory --jobs 2 lint pytest

lint: .venv/with-tests
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) lint-imports
	$(RUN) mypy

pytest: install
	$(RUN) OMP_NUM_THREADS=1 pytest -n auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder $(ARGS)

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | .venv/bin/pip
	$(PIP_INSTALL) -e .
	@touch $@

.venv/with-tests: pyproject.toml constraints.txt | .venv/bin/pip
	$(PIP_INSTALL) -e ".[dev]"
	@touch .venv/installed $@

redis: | .venv/bin/pip
	@$(RUN) scripts/install-redis "$(CURDIR)/.redis" "$(BIN)"

test-tools: | .venv/bin/pip
	@$(RUN) scripts/install-test-tools "$(CURDIR)/.tools" "$(BIN)"

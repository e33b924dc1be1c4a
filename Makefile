PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
RUN := PATH="$(BIN):$$PATH"

.PHONY: install demo serve test redis

install: .venv/with-tests redis
	@$(RUN) scripts/install-test-tools "$(CURDIR)/.tools" "$(BIN)"

demo: .venv/installed redis
	@$(RUN) noisecert demo

serve: .venv/installed redis
	@$(RUN) noisecert serve $(ARGS)

# Files run in their own order: the default, most tests first, leaves the few slow ones for the end.
test: install
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports
	$(RUN) OMP_NUM_THREADS=1 pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet -c constraints.txt torch
	.venv/bin/python -m pip install --quiet -c constraints.txt -e .
	@touch $@

.venv/with-tests: .venv/installed
	.venv/bin/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	@touch $@

redis: .venv/installed
	@$(RUN) scripts/install-redis "$(CURDIR)/.redis" "$(BIN)"

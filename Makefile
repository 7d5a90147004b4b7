PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint format lock

demo: $(INSTALLED)
	$(BIN)/kgweave demo

# Two processes share the cores, so idle threads must not spin.
test: lint
	GOMP_SPINCOUNT=0 $(BIN)/pytest -q -n 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

# Keeps the versions in .venv where pyproject.toml allows them. To move one, pip install it first.
lock: | $(BIN)/pip
	test -f $(INSTALLED) || $(BIN)/pip install --quiet -r requirements.lock
	$(BIN)/pip install --quiet -e ".[dev]"
	$(BIN)/python tools/lock.py

$(INSTALLED): pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet -r requirements.lock -e ".[dev]"
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "kgweave needs Python 3.11 or later. Name one: make PYTHON=python3.11" >&2; exit 1; }
	$(PYTHON) -m venv .venv

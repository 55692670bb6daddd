# Every target sets up what it needs, in .venv. None touches your real home's mail or client settings.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench soak clients

demo: $(VENV)/.installed
	@sh config/demo.sh "$(abspath $(BIN))"

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n 3 $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

bench: $(VENV)/.dev
	$(BIN)/python -m tests.bench $(ARGS)

soak: $(VENV)/.dev
	$(BIN)/python -m pip install --quiet atheris
	ATM_TEST_SOAK=1 $(BIN)/python -m pytest tests/proof $(ARGS)

# The real agent clients that the tests drive, at the versions that docs/agents.md names.
clients:
	npm install --prefix .clients --cache .clients/cache --no-audit --no-fund --no-package-lock --ignore-scripts \
		@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e '.[dev]'
	@touch $@

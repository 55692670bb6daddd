# Every target sets up what it needs, in .venv, and writes nothing in your home.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-cache-dir --no-compile --disable-pip-version-check
NPM_INSTALL := npm install --cache .clients/cache --no-audit --no-fund --no-package-lock
# Only what is imported gets compiled, so Python must be free to keep the result.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-clients lint bench soak clients

demo: $(VENV)/.installed
	@sh config/demo.sh "$(abspath $(BIN))"

# More workers than cores, because many tests wait.
test: $(VENV)/.test
	$(BIN)/python -m pytest -n 5 --dist worksteal -m 'not real_clients and not slow' $(ARGS)

test-slow: $(VENV)/.dev
	$(BIN)/python -m pytest -n 5 --dist worksteal -m 'slow and not real_clients' $(ARGS)

test-clients: $(VENV)/.dev
	$(BIN)/python -m pytest -n 3 -m real_clients $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/mypy --strict --platform win32 --cache-dir .mypy_cache/win32

bench: $(VENV)/.dev
	$(BIN)/python -m tests.bench $(ARGS)

# The tests again in their long forms, and with a new process for every command.
soak: $(VENV)/.dev
	$(INSTALL) atheris
	ATM_TEST_SOAK=1 ATM_TEST_COLD=1 $(BIN)/python -m pytest -m 'not real_clients' $(ARGS)

# The real agent clients that the tests drive, at the versions that docs/clients.md names, and a Node new enough for them.
clients:
	$(NPM_INSTALL) --prefix .clients/node node@22.23.3
	$(NPM_INSTALL) --prefix .clients --ignore-scripts \
		@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 \
		@earendil-works/pi-coding-agent@1.10.0 opencode-ai@1.19.5 @github/copilot@1.0.102 \
		@moonshot-ai/kimi-code@2.1.0
	$(NPM_INSTALL) --prefix .clients/old --ignore-scripts @openai/codex@0.144.0

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "atm needs Python 3.11 or later. Name one, as in: make $(MAKECMDGOALS) PYTHON=python3.12"; exit 1; }
	@$(PYTHON) -c 'import ensurepip, venv' 2>/dev/null || { \
		echo "$(PYTHON) cannot make a virtual environment. On Debian or Ubuntu: sudo apt install python3-venv"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

# Collecting the tests once compiles them, or else every worker would.
$(VENV)/.test: pyproject.toml | $(BIN)/python
	$(INSTALL) -e '.[test]'
	@$(BIN)/python -m pytest --collect-only >/dev/null || true
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.test

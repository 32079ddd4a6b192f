# Each target installs its own prerequisites. ONNX Runtime has no build for Python 3.15 yet.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: chat test installs lint studio neo4j neo4j-stop packs peers constraints

chat: $(VENV)/.user ## Chat in the terminal; pass options as ARGS="--pack maslow"
	@$(BIN)/sova chat $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup $(ARGS)

installs: $(VENV)/.dev ## Install from a wheel and from git, with each extra and the lowest versions
	$(BIN)/pytest tests/installs.py

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

studio: $(VENV)/.dev
	LANGGRAPH_CLI_NO_ANALYTICS=1 LANGGRAPH_NO_VERSION_CHECK=true LANGSMITH_TRACING=false \
		$(BIN)/langgraph dev --host 127.0.0.1 --no-reload $(ARGS)

neo4j:
	@scripts/neo4j/server start

neo4j-stop:
	@scripts/neo4j/server stop

packs: $(VENV)/.user ## Rebuild the built-in packs from seeds/
	for seed in seeds/*.yaml; do \
		$(BIN)/sova build $$seed --out sova_agent/packs/$$(basename $$seed .yaml) || exit; done

peers: $(VENV)/.dev ## Compare with the alternatives. Paths in ARGS are relative to evals/
	cd evals && $(abspath $(BIN))/python -m peers $(ARGS)

constraints: $(VENV)/.dev ## Pin what is installed
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

# The target name has the version, so that an environment of another Python is recreated.
$(BIN)/python$(PYTHON_VERSION):
	@$(PYTHON) -V 2>/dev/null | grep -qF 'Python $(PYTHON_VERSION).' || { echo \
		"SoVA needs Python $(PYTHON_VERSION). Install it, or name it: make PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv --clear $(VENV)

$(VENV)/.user: pyproject.toml constraints.txt | $(BIN)/python$(PYTHON_VERSION)
	@echo "Installing SoVA into $(VENV). This takes a minute or two, once." >&2
	@$(INSTALL) -e '.[local]'
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python$(PYTHON_VERSION)
	$(INSTALL) -e '.[local,loaders,evals]' --group dev
	@touch $@ $(VENV)/.user

# Each target sets up what it needs in .venv. Only Python 3.11 or newer and make are required.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SMOLLM2 := local:HuggingFaceTB/SmolLM2-135M-Instruct
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints constraints.txt

.PHONY: demo test test-real lint pins

demo: $(VENV)/.local
	$(BIN)/think-twice ask "What is 17 times 6?" --model $(SMOLLM2) --max-rounds 4 --max-tokens 300

test: $(VENV)/.dev
	$(BIN)/pytest -q

test-real: $(VENV)/.dev
	$(BIN)/pytest -q -m real

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --group serve --universal \
		--python-version 3.11 --no-header --no-annotate --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/.local: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[local]'
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[local,eval,server]' --group dev --group serve
	touch $@

# Each target sets up what it needs in .venv. Only Python 3.11 or newer and make are required.
PYTHON ?= python3
VENV ?= .venv
PORT ?= 2024
BIN := $(VENV)/bin
SMOLLM2 := local:HuggingFaceTB/SmolLM2-135M-Instruct
SMOLLM3 := local:HuggingFaceTB/SmolLM3-3B
EVERYTHING := --editable '.[local,eval,server,providers]' --group dev --group serve
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraints constraints.txt

.PHONY: demo demo-reasoning serve test test-real test-live test-newest bench deploy-tools lint pins

demo: $(VENV)/.local
	$(BIN)/think-twice ask "What is the capital of France?" --model $(SMOLLM2) --max-tokens 300 \
		--model-option temperature=0

demo-reasoning: $(VENV)/.local
	@echo "This runs SmolLM3-3B, a real reasoning model, in this process. It downloads 6 GB once, takes about \
	a minute and 14 GB of memory to load, and writes about 6 tokens a second on two cores. Ctrl-C stops it."
	@sleep 5
	THINK_TWICE_MODEL=$(SMOLLM3) THINK_TWICE_MODEL_OPTIONS='{"in_situ_quant": "Q4K"}' \
		$(BIN)/python examples/dropped_reasoning.py

serve: $(VENV)/.serve
	@[ -n "$$THINK_TWICE_MODEL" ] || echo "THINK_TWICE_MODEL is not set, so this serves $(SMOLLM2). \
	It shows the loop, but is too small to reason."
	@[ -n "$$THINK_TWICE_MODEL" ] || export THINK_TWICE_MODEL=$(SMOLLM2) \
		THINK_TWICE_MAX_TOKENS=$${THINK_TWICE_MAX_TOKENS:-300}; \
	LANGGRAPH_CLI_NO_ANALYTICS=1 exec $(BIN)/langgraph dev --no-browser --no-reload --n-jobs-per-worker 10 \
		--port $(PORT)

test: $(VENV)/.dev
	$(BIN)/pytest -q --numprocesses auto

test-real: $(VENV)/.dev deploy-tools
	$(BIN)/pytest -q -m real

# On SmolLM3-3B, which needs two idle cores. ONLY=figures makes the live figures instead, in about an hour.
test-live: $(VENV)/.dev
	$(BIN)/pytest -q -s -m live -k "$(or $(ONLY),not figures)"

# The offline tests on the newest versions that pyproject.toml allows, in an environment of their own.
test-newest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-newest
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-newest/bin/python --upgrade $(EVERYTHING)
	.venv-newest/bin/pytest -q --numprocesses auto

bench: $(VENV)/.dev
	$(INSTALL) --no-deps langgraph-reflection==0.0.1
	$(BIN)/python -m benchmarks $(ONLY)

# Aegra needs Python 3.12. It, PostgreSQL, Redis and Compose come from conda-forge, by micromamba.
deploy-tools: .venv-deploy/.done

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

$(VENV)/.serve: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[local,server]' --group serve
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) $(EVERYTHING)
	touch $@

.venv-deploy/.done: pyproject.toml constraints.txt | $(BIN)/uv
	[ -d .venv-deploy ] || micromamba create --yes --quiet --prefix ./.venv-deploy --channel conda-forge \
		python=3.12 postgresql redis-server docker-compose
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-deploy/bin/python --constraints constraints.txt \
		--editable '.[server]' 'aegra-api>=0.11,<0.12'
	touch $@

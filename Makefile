# Each target sets up what it needs in .venv, with uv if it is installed and otherwise with pip.

PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(not 11 <= sys.version_info[1] <= 14)' 2>/dev/null && echo $$python && break; done)
BIN := .venv/bin
# Most tests wait for a daemon rather than compute, so more run at once than there are cores.
WORKERS ?= 5

ifneq ($(shell command -v uv),)
CREATE := uv venv --quiet --allow-existing --python $(PYTHON) .venv
INSTALL := uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt
else
# An older pip writes a `relay` script that imports `re`, which slows every send by half.
CREATE := $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet --upgrade 'pip>=26'
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
endif

.PHONY: demo test test-page test-agents lint faults fuzz bench catalogue picture constraints

demo: .venv/base.installed
	@$(BIN)/relay demo

test: .venv/dev.installed
	$(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal -q -rs -m 'not browser' $(ARGS)

# The page, in a real browser. Needs chromium.
test-page: .venv/dev.installed
	$(BIN)/pytest tests/features/page --numprocesses 2 -q -rs -m browser $(ARGS)

# The real agent programs, against a scripted model. Needs Linux, npm, tmux and iproute2.
test-agents: .venv/dev.installed .venv/agents/package.json
	tests/real_agents/isolated.sh .venv/agents $(BIN)/pytest tests/real_agents --numprocesses 3 -q $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

faults: .venv/dev.installed
	$(BIN)/python -m tests.faults $(ARGS)

fuzz: .venv/dev.installed .venv/fuzz.installed
	$(BIN)/python -m tests.fuzz $(ARGS)

bench: .venv/dev.installed .venv/bench.installed
	$(BIN)/python -m bench $(ARGS)

# Brings the Korean catalogue into line with the source, and lists what is left to translate.
catalogue: .venv/dev.installed
	$(BIN)/python -m tests.catalogue

# The README's conversation. Needs chromium, and fonts for emoji and Korean.
picture: .venv/dev.installed
	$(BIN)/python -m tests.features.conversation.picture docs/chat.png

# Needs uv. With ARGS=--upgrade, it moves every pin to the newest release.
# cryptography has no pin, since no one version suits Intel Macs and the other systems.
constraints:
	uv pip compile --quiet pyproject.toml --all-extras --python-version 3.11 --no-emit-package cryptography \
		--no-header --no-annotate --output-file constraints.txt $(ARGS)

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "relay needs Python 3.11 to 3.14. Name one: make PYTHON=/path/to/python" >&2; exit 1; }
	$(CREATE) || { rm -rf .venv; exit 1; }

.venv/agents/package.json: tests/real_agents/package.json | $(BIN)/python
	mkdir -p $(@D) && cp $< $@
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix $(@D) || { rm $@; exit 1; }

.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.$(if $(filter base,$*),,[$*])'
	@touch $@

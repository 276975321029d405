PYTHON ?= python3
BIN := .venv/bin

.PHONY: example test lint bench docs campaign

example: .venv/installed
	$(BIN)/python examples/map_reduce.py runtime

# The tests start hundreds of processes. Where Python may not write bytecode, each would compile anew.
# Without npm, those that use the TypeScript MCP client are skipped, and without the `temporal`
# program those of queues. The summary gives the reason for each skip.
test: .venv/installed $(if $(shell command -v npm),node_modules/installed)
	$(BIN)/python -m compileall -q runtime
	$(BIN)/pytest -n 4 --dist worksteal -rfEs

lint: .venv/installed node_modules/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	node_modules/.bin/biome check --error-on-warnings
	mkdir -p build && $(BIN)/python tests/ui/feed_types.py > build/feed.d.ts
	node_modules/.bin/tsc

docs: .venv/installed
	$(BIN)/python -m callboard.client.feed.schema docs
	$(BIN)/python scripts/reference.py docs

bench: .venv-bench/installed
	.venv-bench/bin/python -m compileall -q runtime
	.venv-bench/bin/python -m benchmarks

campaign: .venv/installed
	$(BIN)/python -m compileall -q runtime
	$(BIN)/python -m tests.campaign --kills 1000 $(if $(SEED),--seed $(SEED))

# Debian packages `venv`'s copy of pip apart from Python, so a bare system may lack it.
NO_VENV := { echo "Callboard needs Python 3.11+ with venv. On Debian: apt install python3-venv"; exit 1; }

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv || $(NO_VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

node_modules/installed: package.json
	npm install --silent --no-package-lock --no-audit --no-fund
	touch $@

.venv-bench/installed: pyproject.toml
	$(PYTHON) -m venv .venv-bench || $(NO_VENV)
	.venv-bench/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[bench]'
	touch $@

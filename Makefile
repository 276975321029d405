PYTHON ?= python3
BIN := .venv/bin
PYTEST := pytest -n 4 --dist worksteal -rfEs

.PHONY: example test test-slow test-cold test-lowest test-conda test-agents lint bench docs campaign

example: .venv/installed
	$(BIN)/python examples/map_reduce.py runtime

# The tests start hundreds of processes. Where Python may not write bytecode, each would compile anew.
# A test that needs a program which is not here is skipped, and the summary gives the reason.
test: .venv/installed
	$(BIN)/python -m compileall -q runtime
	$(BIN)/$(PYTEST) -m 'not slow'

test-slow: .venv/installed $(if $(shell command -v npm),node_modules/installed)
	$(BIN)/python -m compileall -q runtime
	$(BIN)/$(PYTEST) -m slow

# Programs are otherwise forked from a template, which hides faults in the order of imports.
test-cold: .venv/installed
	$(BIN)/python -m compileall -q runtime
	COLD_STARTS=1 $(BIN)/$(PYTEST) -m 'not slow'
	COLD_STARTS=1 $(BIN)/$(PYTEST) -m slow tests/cli tests/client/test_*.py tests/mcp

test-lowest:
	PYTHON=$(PYTHON) .ci/lowest

# conda-forge's Python is built for an old glibc, so parts of `os` are missing. .ci/run installs it.
test-conda:
	.conda-python/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[mcp]' \
		psutil pytest pytest-timeout pytest-trio pytest-xdist
	.conda-python/bin/$(PYTEST) tests/jobs/test_commands.py tests/jobs/test_surroundings.py \
		tests/jobs/test_processes.py tests/keeper/test_processes.py \
		tests/mcp/test_hooks.py::test_a_team_member_sleeps_until_mail_comes_or_its_host_ends

# Claude Code, Codex and opencode, on mock models. The namespace keeps them from their vendors.
test-agents: .venv/installed .agents/installed
	$(BIN)/python -m compileall -q runtime
	unshare --map-root-user --net $(BIN)/pytest -n 2 --dist worksteal -rfEs --timeout 600 tests/real_agents

lint: .venv/installed node_modules/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	node_modules/.bin/biome check --error-on-warnings
	mkdir -p build && $(BIN)/python tests/ui/feed_types.py > build/feed.d.ts
	node_modules/.bin/tsc

docs: .venv/installed
	$(BIN)/python -m scripts.generate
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

# They need Node 22 or newer. .ci/run installs one in .agents/node.
.agents/installed: tests/real_agents/package.json
	mkdir -p .agents && cp $< .agents
	PATH="$(CURDIR)/.agents/node/bin:$$PATH" npm install --prefix .agents --silent --no-package-lock --no-audit --no-fund
	touch $@

.venv-bench/installed: pyproject.toml
	$(PYTHON) -m venv .venv-bench || $(NO_VENV)
	.venv-bench/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[bench]'
	touch $@

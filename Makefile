# Every target sets up what it needs in .venv and .tools.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable
BENCHMARKS ?= model diagnose video cleaning files node web reports stream
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint faults bench kafka

demo: .venv/installed
	$(BIN)/orchard demo $(ARGS)

test: .venv/installed-dev kafka
	$(BIN)/pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

faults: .venv/installed-dev kafka
	$(BIN)/python -m tests.faults $(ARGS)

bench: .venv/installed-bench kafka
	set -e; for name in $(BENCHMARKS); do echo "== $$name"; $(BIN)/python -m benchmarks.$$name; done

# Without Maven, the tests that need Kafka skip and say how to get it.
kafka: $(if $(shell command -v mvn),.tools/kafka)

.tools/kafka: tests/services/pom.xml
	mvn --quiet --batch-mode --file $<
	@touch $@

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/installed: pyproject.toml | $(BIN)/uv
	@echo "Installing Orchardwatch into .venv"
	$(INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/uv
	$(INSTALL) ".[dev,train]"
	@touch $@

.venv/installed-bench: pyproject.toml | $(BIN)/uv
	$(INSTALL) ".[dev,train,bench]"
	@touch $@

# Every target does its own set-up, in .venv/. Only those that run the lab cluster need root.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.NOTPARALLEL:

PYTHON ?= python3
UV_VERSION := 0.14.0
BIN := .venv/bin
READY := .venv/.synced
export PATH := $(CURDIR)/$(BIN):$(PATH)

# Only the command line can name a cluster: a variable that happens to be in the environment cannot.
given = $(if $(filter command line,$(origin $1)),$($1))
ifeq ($(filter command line,$(origin CONTEXT) $(origin IMAGE)),)
ON_CLUSTER := tests/lab/run on-lab
else
ON_CLUSTER := tests/lab/run on-context '$(call given,CONTEXT)' '$(call given,IMAGE)'
endif

.PHONY: help setup demo test test-quick lint format generate test-cluster test-faults bench
.PHONY: cluster-tools cluster-up cluster-images cluster-down

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-16s%s\n", $$1, $$2}' Makefile

setup: $(READY) ## Install Skerry, every extra and the development tools in .venv/

demo: $(READY) ## Image a simulated sky, and say where the picture is
	@block=$$($(BIN)/skerry run examples/dirty-image.yaml --json) || { echo "$$block" >&2; exit 1; }; \
	$(BIN)/python -c 'import json; print("The picture is", json.loads(input())["products"]["image.dirty"] + "/dirty.png")' <<<"$$block"

test: $(READY) ## Run every test that needs no cluster, with real etcd and Kafka (ARGS go to pytest)
	$(BIN)/pytest --ignore tests/cluster -m "not faults" $(ARGS)

test-quick: $(READY) ## Run the in-process tests that need no service, in about a minute
	$(BIN)/pytest --numprocesses auto --quiet tests/{model,core,scheduling,buffer} tests/simulation/test_histories.py $(ARGS)

lint: $(READY) ## Check style, types, layers, and that generated files are fresh
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m skerry_console.generate --check

format: $(READY) ## Format the code, and fix what can be fixed safely
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

generate: $(READY) ## Write the files that are generated from the source
	$(BIN)/python -m skerry_console.generate
	$(BIN)/python -m benchmarks.plot

test-cluster: $(READY) ## Test on a new lab cluster (as root), or on yours with CONTEXT=name IMAGE=ref
	@# Nothing can be fetched from inside the lab. If this fails, the test that needs it says so.
	-@$(BIN)/python -c 'from tests.services.programs import seaweedfs_program; seaweedfs_program()'
	$(ON_CLUSTER) $(BIN)/pytest tests/cluster -m "not faults" $(ARGS)

test-faults: $(READY) ## Run the slow tests that break things, in the same way
	LAB_RELEASED=0af87bc $(ON_CLUSTER) tests/lab/run faults $(BIN)/pytest -v tests/power tests/cluster $(ARGS)

bench: $(READY) ## Run the benchmarks, in the same way
	$(BIN)/python -m benchmarks.peers
	$(ON_CLUSTER) $(BIN)/python -m benchmarks $(ARGS)

cluster-tools: $(READY) ## Install what the lab cluster needs
	tests/lab/tools

cluster-up: cluster-tools ## Start a lab cluster to work on, replacing any that is running
	tests/lab/cluster up

cluster-images: ## Build the images and load them into the lab cluster
	tests/lab/run images

cluster-down: ## Stop the lab cluster and delete all that it holds
	tests/lab/cluster down

# Debian's Python cannot put pip in a new environment unless python3-venv is installed, but its own pip can stand in.
$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Skerry needs Python 3.11 or newer: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv --without-pip .venv
	if $(BIN)/python -m ensurepip >/dev/null 2>&1; then pip=$(BIN)/python; else pip=$$(PATH=$${PATH#*:} command -v $(PYTHON)); fi; \
	"$$pip" -m pip --python $(BIN)/python install --quiet --disable-pip-version-check uv==$(UV_VERSION)

# --inexact leaves alone what the lock does not name, such as uv itself.
$(READY): pyproject.toml uv.lock | $(BIN)/uv
	UV_PROJECT_ENVIRONMENT=.venv $(BIN)/uv sync --locked --all-extras --inexact --python $(BIN)/python
	@touch $@

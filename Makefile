PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint gpu

demo: .venv/core-installed
	$(BIN)/seesaw demo

# Two processes share the cores, so idle threads must sleep and not spin.
test: .venv/extras-installed
	OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

# Checks every torch method on a GPU against the CPU, and times its epochs beside PyG's.
gpu: .venv/extras-installed
	$(BIN)/pytest tests/test_devices.py -k cuda
	$(BIN)/python -m benchmarks.speed . gpu

lint: .venv/extras-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Seesaw needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/extras-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[benchmarks,cluster,images,serve,sql,text,dev]'
	@touch $@ .venv/core-installed

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OUT ?= out
DATA ?= ../shared

.PHONY: demo test lint benchmark

# Score a drawn slide, or your own: make demo SLIDES="slides/*.svs"
demo: $(VENV)/.product
	$(BIN)/polykaryon $(if $(SLIDES),score $(SLIDES),demo) -o "$(OUT)"

test: $(VENV)/.development
	$(BIN)/pytest

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: $(VENV)/.development
	$(BIN)/pip install --quiet --no-deps --group comparison
	$(BIN)/python -m benchmarks $(DATA)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.development: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --editable ".[train]" --group development
	touch $@

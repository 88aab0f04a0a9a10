PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint

demo: $(BIN)/pytest
	$(BIN)/jaxsaxs demo --out demo --overwrite

test: $(BIN)/pytest
	$(BIN)/pytest

lint: $(BIN)/pytest
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pytest: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint prior

demo: .venv/installed
	$(BIN)/steer demo

test: .venv/installed
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

prior: .venv/installed
	$(BIN)/python -m prior_training

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

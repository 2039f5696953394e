PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/fcg demo

test: .venv/tools
	$(BIN)/pytest -n auto --dist loadfile --no-loadscope-reorder

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/sqlfluff lint --processes 0 models tests/data

bench: .venv/tools
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) --quiet --editable '.[cypher,encryption,postgres,rdf,stream]'
	touch $@

# Spark alone is half a gigabyte, which the demo can do without.
.venv/tools: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) --quiet --editable '.[dev,bench,cypher,encryption,postgres,rdf,spark,stream]'
	touch .venv/installed $@

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --compile
TESTS ?= not upstream
# Paddle's answers, by content: several tests ask the same question.
export XPIR_TEST_CACHE ?= $(CURDIR)/build/test-cache

.PHONY: demo test lint clean

# Opens an example model, optimises it, saves it for Paddle, runs it, and prints another as MLIR.
demo: .venv/core-installed
	$(BIN)/xpir info examples/models/convnet
	$(BIN)/xpir opt examples/models/convnet -O -o build/demo/convnet.json
	$(BIN)/xpir check build/demo/convnet.json
	$(BIN)/xpir run build/demo/convnet.json -i examples/models/convnet/input.npz
	$(BIN)/xpir opt examples/models/mlp

# Tests marked `upstream` need tools that pip does not install; .ci/run sets those up and runs them too.
test: .venv/test-installed
	PATH="$(CURDIR)/$(BIN):$$PATH" pytest -q -n 2 -m "$(TESTS)"
	PATH="$(CURDIR)/$(BIN):$$PATH" lit -sv lit_tests

lint: .venv/test-installed
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/pyright --pythonpath $(BIN)/python

clean:
	rm -rf .venv build

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q xpir
	touch $@

.venv/test-installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable ".[test]"
	$(BIN)/python -m compileall -q xpir
	touch $@ .venv/core-installed

PYTHON ?= python3
JOBS ?= 4
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/ready

.PHONY: demo test lint bench trials picture lock

demo: $(READY)
	$(BIN)/kdtui --demo

test: $(READY)
	$(BIN)/python -m compileall -q kdtui
	$(BIN)/pytest --numprocesses $(JOBS) --dist loadgroup $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

trials: $(READY)
	$(BIN)/python -m tests.trials $(ARGS)

picture: $(READY)
	$(BIN)/python -m tests.support.moving_picture docs/demo.gif

lock:
	uv pip compile --quiet --universal --no-header --no-annotate --extra dev pyproject.toml -o requirements-dev.txt

# An old pip takes twice as long to read the index, and every pip compiles on one core.
$(READY): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --upgrade pip
	$(BIN)/pip install --quiet --no-compile -c requirements-dev.txt -e '.[dev]'
	$(BIN)/python -m compileall -qq -j0 -x '/(mypyc?|pip|setuptools)/' $(VENV)/lib
	touch $@

PYTHON ?= python3
JOBS ?= 4
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test lint bench screenshot lock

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

screenshot: $(READY)
	$(BIN)/python -m tests.support.screenshot docs/screenshot.png

lock:
	uv pip compile --quiet --universal --no-header --no-annotate --extra dev pyproject.toml -o requirements-dev.txt

$(READY): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c requirements-dev.txt -e '.[dev]'
	touch $@

PYTHON ?= python3
BIN := .venv/bin
PACKAGES := cli models posts replay stream transport

# The pinned versions have no wheels for a Python that is newer than they are.
PINS := $(shell $(PYTHON) -c "import sys; print('-c constraints.txt' * (sys.version_info < (3, 15)))")
PIP := $(BIN)/pip install --quiet --disable-pip-version-check $(PINS)

.PHONY: install demo test lint bench

# pip compiles no bytecode for an editable install, and without it each command starts a third slower.
install: .venv/installed
	$(BIN)/python -m compileall -q $(PACKAGES)

.venv/bare: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) -e .
	touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) -e '.[all,dev]'
	touch $@ .venv/bare

demo: .venv/bare
	$(BIN)/tagstream demo

test: install
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder

# mypy does not follow the package-dir mapping, so it reads the source through a folder of links.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typed/tagstream
	for name in $(PACKAGES); do ln -sfn ../../../$$name build/typed/tagstream/$$name; done
	$(BIN)/mypy -p tagstream

bench: install
	$(BIN)/python -m benchmarks

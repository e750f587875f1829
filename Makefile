PYTHON ?= python3
BIN := .venv/bin
PACKAGES := cli models posts replay stream transport

.PHONY: install demo test lint bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@

demo: install
	$(BIN)/tagstream demo

test: install
	$(BIN)/pytest -n 2 --dist loadfile

# mypy does not follow the package-dir mapping, so it reads the source through a folder of links.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typed/tagstream
	for name in $(PACKAGES); do ln -sfn ../../../$$name build/typed/tagstream/$$name; done
	$(BIN)/mypy -p tagstream

bench: install
	$(BIN)/python -m benchmarks

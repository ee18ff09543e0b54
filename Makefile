# Each target sets up what it needs in .venv. Without a GPU, CPU=1 takes torch's much smaller CPU build.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

# Compiling every installed module would take minutes, so Python compiles those that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test lint

setup: $(READY)

$(READY): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(if $(CPU),$(BIN)/pip install -q torch torchvision --index-url https://download.pytorch.org/whl/cpu)
	$(BIN)/pip install -q --no-compile -e ".[train,ray,federate,dev]"
	touch $@

demo: $(READY)
	$(BIN)/python scripts/demo.py $(if $(DATA),"$$DATA")

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadgroup

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
